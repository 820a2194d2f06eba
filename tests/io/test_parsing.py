"""The compiled parser, against Python's `float` and the standard library's CSV."""

import csv
import io
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gradwalk._io.dialect import Dialect
from gradwalk._io.header import Heading
from gradwalk._io.lines import Block
from gradwalk._io.parsing import parse
from gradwalk._io.separators import Separator
from gradwalk._io.table import Wanted


def parsed(text, width, mark=",", decimal=".", **wanted):
    every = frozenset(range(width))
    heading = Heading(list(map(str, range(width))), [*range(width)], width, False, False, 1, every)
    dialect = Dialect(Separator(mark), heading, decimal, frozenset(), every)
    return parse(Block(text.encode(), range(1, 1 + text.count("\n")), True), mark, dialect, Wanted(**wanted))


@pytest.mark.parametrize("form", ["{!r}", "{:.6f}", "{:.18e}", "{:.17g}", "{:+.3E}", "{:.25f}", "{:.15e}"])
def test_numbers_round_as_python_does(rng, form):
    values = rng.normal(size=30_000) * 10.0 ** rng.integers(-30, 15, 30_000)
    cells = [form.format(value) for value in [*values.tolist(), 5e-324, 1.7e308, -0.0]]
    found = parsed("\n".join(cells) + "\n", 1).column(0)
    assert_array_equal(found.view(np.int64), np.array(list(map(float, cells))).view(np.int64))


def test_numbers_next_to_halfway_between_two_floats(rng):
    halves = [(Decimal(value) + Decimal(np.nextafter(value, 1e9))) / 2 for value in rng.uniform(0, 1000, 30_000)]
    cells = [f"{half:.18e}" for half in halves] + ["9007199254740993.0", "9007199254740995.0"]
    assert_array_equal(parsed("\n".join(cells) + "\n", 1).column(0), list(map(float, cells)))


@pytest.mark.parametrize("cell", ["1e", "1e+", "-", "1.2.3", "0x1F", "inf", "1e999", "1 2", "9" * 20, "1_0"])
def test_anything_else_makes_its_column_text(cell):
    chunk = parsed(f"07,1\n{cell},2\n", 2)
    assert (chunk.column(0).to_pylist(), chunk.column(1).tolist()) == (["07", cell], [1, 2])


def test_long_whole_numbers_keep_every_digit():
    assert parsed("9007199254740993\n7\n", 1).column(0).to_pylist() == [2**53 + 1, 7]


def test_a_decimal_comma_between_commas_needs_its_quotes():
    assert parsed('1,5,"2,5"\n', 3, decimal=",").matrix([0, 1, 2]).tolist() == [[1, 5, 2.5]]


@given(
    st.lists(st.lists(st.text('a1,;"\n é', max_size=4).map("x{}".format), min_size=1, max_size=3), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_text_reads_back(rows, mark, end):
    out = io.StringIO()
    csv.writer(out, delimiter=mark, lineterminator=end).writerows(rows)
    chunk = parsed(out.getvalue(), 3, mark, as_text={0, 1, 2})
    found = zip(*(chunk.column(i).to_pylist() for i in range(3)), strict=True)
    assert list(found) == [(*row, "", "")[:3] for row in rows]


@settings(max_examples=500)
@given(st.text('1.e-,"\n\r\t a', max_size=20), st.sampled_from(",\t "), st.integers(1, 3), st.booleans())
def test_any_text_is_parsed_or_handed_back(text, mark, width, empty_rows):
    chunk = parsed(text + "\n", width, mark, empty_rows=empty_rows)
    assert chunk is None or {len(chunk.column(i)) for i in range(width)} == {len(chunk)}

"""The kernel splits cells as the sample's Python does, and numbers are Python's own."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gradwalk as gw
from gradwalk._io.dialect import Dialect
from gradwalk._io.header import Heading
from gradwalk._io.lines import TextBlock
from gradwalk._io.parsing import parse
from gradwalk._io.separators import COMMA
from gradwalk._io.table import Wanted

WIDTH = 31


@given(st.text('a1é ,,""\n', max_size=WIDTH - 1))
def test_cells_are_split_as_in_the_sample(text):
    text, columns = text + "\n", frozenset(range(WIDTH))
    heading = Heading([*map(str, columns)], [*columns], WIDTH, False, False, 1, frozenset())
    block = TextBlock(text.encode(), range(1, 1 + text.count("\n")), True)
    chunk = parse(Dialect(COMMA, heading, None, columns, frozenset(), frozenset()), block, Wanted(empty_rows=True))
    rows = [row for row in COMMA.rows(text) if row.text.strip(" ")]
    assert [*chunk.places.labels] == [row.line for row in rows]
    found = zip(*(chunk.column(i).to_pylist() for i in range(WIDTH)), strict=True)
    assert [*map(list, found)] == [row.cells + [""] * (WIDTH - len(row.cells)) for row in rows]


@pytest.mark.parametrize("form", ["{}", '"{}"', " {} ", '" {}"'])
@pytest.mark.parametrize("mark", ".,")
def test_numbers_are_rounded_correctly(save, rng, form, mark):
    cells = [f"{rng.normal() * 10.0 ** rng.integers(7):.{rng.integers(14)}f}" for _ in range(2000)]
    cells += ["-0.", ".5", "+3", "1e3", "007"]
    content = "".join(f"{form.format(cell.replace('.', mark))};1\n" for cell in cells)
    assert_array_equal(gw.read(save(f"a;b\n{content}"))["a"], [*map(float, cells)])


@pytest.mark.parametrize("last", ["7", "", "NA"])
def test_long_whole_numbers_stay_exact(save, last):
    codes = gw.read(save(f"a,b\n{10**17 + 1},1\n{10**17 + 2},2\n{last},3\n"))["a"]
    assert codes[:2].tolist() == [10**17 + 1, 10**17 + 2]
    assert pd.isna(codes[2]) == (last != "7")


def test_a_dash_that_separates_cells_is_no_minus_sign(save):
    assert_array_equal(gw.read(save("a-b-c\n1--2\n3-4-5\n"), sep="-"), [[1, np.nan, 2], [3, 4, 5]])

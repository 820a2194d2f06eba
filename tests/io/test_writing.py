"""Lines of CSV, against the standard library's reader."""

import csv
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gradwalk._io.arrow import from_texts
from gradwalk._io.writing import csv_cell, csv_lines

CELLS = st.none() | st.text('a1 ,"\n\r\t=+-@é\x1b\x85\u2003', max_size=4)


@given(st.lists(st.tuples(CELLS, st.floats())))
def test_lines_read_back(rows):
    texts, numbers = [text for text, _ in rows], np.array([number for _, number in rows])
    found = list(csv.reader(io.StringIO(csv_lines([from_texts(texts)], [numbers]))))
    assert [text for text, _ in found] == [next(csv.reader([csv_cell(text) + ","]))[0] for text in texts]
    np.testing.assert_array_equal([float(number or "nan") for _, number in found], numbers)


def test_several_numbers_a_line():
    numbers = [np.array([1.5, np.nan]), np.array([-np.inf, 2.0]), np.array([np.inf, np.nan])]
    assert csv_lines([], numbers) == "1.5,-inf,inf\n,2.0,\n"
    assert csv_lines([from_texts(["a", None])], numbers) == "a,1.5,-inf,inf\n,,2.0,\n"


def test_a_lone_missing_value_is_still_a_row():
    assert csv_lines([], [np.array([0.5, np.nan])]) == '0.5\n""\n'


def test_numbers_of_ordinary_size_are_written_as_python_writes_them(rng):
    powers = np.append(10.0 ** np.arange(-3, 10), 2.0 ** np.arange(-12, 33))
    spread = rng.choice([-1, 1], 100_000) * 10 ** rng.uniform(-3.9, 9.9, 100_000)
    values = np.concatenate([spread, spread.round(3), powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)])
    assert csv_lines([], [values]).splitlines() == list(map(repr, values.tolist()))
    small = 10 ** rng.uniform(-7, -3, 10_000)
    assert list(map(float, csv_lines([], [small]).split())) == small.tolist()

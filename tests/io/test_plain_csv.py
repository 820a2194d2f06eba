"""The kernel for plain CSV gives exactly Arrow's columns, or none."""

import pyarrow as pa
import pytest
from pyarrow import csv

from gradwalk._io.plain_csv import plain_columns_of


def test_the_columns_are_arrows(rng):
    def number(most_decimals):
        return f"{rng.normal() * 10 ** rng.integers(7):.{rng.integers(most_decimals + 1)}f}"

    rows = [[number(8), rng.choice(["", "é", " a b"]), number(0), "skipped", "007", "-0."] for _ in range(5000)]
    data = "".join(",".join(row) + "\n" for row in rows).encode()
    types = csv.ConvertOptions(column_types={"b": pa.string()})
    expected = csv.read_csv(pa.py_buffer(data), csv.ReadOptions(column_names=[*"abcdef"]), convert_options=types)
    columns = plain_columns_of(data, (",", "."), 6, {1}, {3})
    assert columns.pop(3).null_count == 5000
    assert pa.table(columns, names=[*"abcef"]).equals(expected.drop_columns("d"))


@pytest.mark.parametrize(
    "line", ["1", "1,2,3", "1,", "", "-,2", ".,2", "1e3,2", "1.2.3,4", " 1,2", '"1",2', "NA,2", "1234567890.123456,2"]
)
def test_anything_else_is_left_to_arrow(line):
    assert plain_columns_of(f"1,2\n{line}\n3,4\n".encode(), (",", "."), 2, set(), set()) is None


def test_a_dash_that_separates_cells_is_no_minus_sign():
    assert plain_columns_of(b"1--2\n", ("-", "."), 2, set(), set()) is None

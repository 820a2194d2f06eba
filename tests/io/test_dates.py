"""Dates are read in the one way that the column allows, or in the way that the user gives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gradwalk._io.arrow import from_texts
from gradwalk._io.clock import parse_clock
from gradwalk._io.dates import DateClues, number_days, number_style, parse_days


def days(*dates):
    return np.array(dates, "datetime64[D]").astype(float)


def read(cells, date_format=None):
    clues = DateClues.of(cells, date_format)
    return parse_days(cells, clues.style("when", date_format))


@pytest.mark.parametrize(
    ("cells", "date_format", "dates"),
    [
        (["2024-01-31", "2024-02-01"], None, ["2024-01-31", "2024-02-01"]),
        (["01/02/2024", "13/02/2024"], None, ["2024-02-01", "2024-02-13"]),
        (["01/01/2024", "02/02/2024"], None, ["2024-01-01", "2024-02-02"]),
        (["1/2/24", "1/13/24"], None, ["2024-01-02", "2024-01-13"]),
        (["31/12/99", "01/01/00"], None, ["1999-12-31", "2000-01-01"]),
        (["15-Jan-24", "3 March 2024"], None, ["2024-01-15", "2024-03-03"]),
        (["24-03-01", "24-03-02"], "%y-%m-%d", ["2024-03-01", "2024-03-02"]),
        (["Dec-99", "Jan-00"], "%b-%y", ["1999-12-01", "2000-01-01"]),
        (["29/02/64", "15/06/73"], "%d/%m/%y", ["1964-02-29", "1973-06-15"]),
        (["1/1/45", "1/1/65", "1/1/85", "1/1/03"], "%d/%m/%y", ["1945", "1965", "1985", "2003"]),
    ],
)
def test_text(cells, date_format, dates):
    assert_array_equal(read(cells, date_format), days(*dates))


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024"],
        ["13/02/2024", "02/13/2024"],
        ["24-03-01", "24-03-02"],
        ["99-03-01", "99-03-02"],
        ["15/06/68", "15/06/69"],
        ["15-Jun-55", "15-Jun-85"],
        ["Jan-20", "Feb-20"],
    ],
)
def test_two_readings_are_refused(cells):
    with pytest.raises(ValueError, match=r"'when'.*date_format"):
        read(cells)


def test_a_bad_format_is_named():
    with pytest.raises(ValueError, match='date_format="%Q"'):
        read(["1", "2"], "%Q")


@pytest.mark.parametrize(
    ("name", "values", "style"),
    [
        ("order_date", [45300, np.nan, 45301.5], "serial"),
        ("OrderDate", [20201231, 20210101], "yyyymmdd"),
        ("birthdate", [19640229], "yyyymmdd"),
        ("date", [20210230], None),
        ("date", [1, 2, 3], None),
        ("sales_to_date", [45300], None),
        ("candidate", [45300], None),
        ("salary", [45300], None),
    ],
)
def test_numbers_are_dates_by_name_and_range(name, values, style):
    assert number_style(name, np.array(values)) == style


def test_numbers():
    assert_array_equal(number_days(np.array([45292]), "serial"), days("2024-01-01"))
    assert_array_equal(number_days(np.array([20240229, 20230229]), "yyyymmdd"), [*days("2024-02-29"), np.nan])
    assert_array_equal(number_days(np.array([1022024, np.nan]), "%d%m%Y"), [*days("2024-02-01"), np.nan])
    assert_array_equal(parse_days(["45292", "2024-01-02"], "serial"), days("2024-01-01", "2024-01-02"))


@pytest.mark.parametrize("style", [None, "%d/%m/%Y"])
def test_no_date_depends_on_the_day_that_it_is_read(style):
    cells = ["01:00:00.000000", "10:30+0100", "3 May 10:30:00.123456", "now", "today"]
    assert np.isnan(parse_days(cells, style)).all()


def test_an_arrow_column_is_read_as_its_cells_are():
    cells = ["2024-01-31 12:00:00", " 2024-01-31", "NA", "", None, "31 Jan 2024", "2024-01-31T13:00+01:00"]
    days = 19753 + np.array([0.5, 0, np.nan, np.nan, np.nan, 0, 0.5])
    np.testing.assert_array_equal(parse_days(from_texts(cells), None), days)
    np.testing.assert_allclose(parse_clock(from_texts(cells), None, ""), days + np.eye(7)[6] / 24, rtol=1e-15)

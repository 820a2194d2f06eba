"""Generated tables, written as other programs export them. They are long enough to be read in bulk."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradwalk as gw

AMOUNTS = 1000.25 + 98_765 * np.arange(120)


def table(name, cells, sep=";"):
    return f"x{sep}{name}{sep}y\n" + "".join(f"{i % 7}{sep}{cell}{sep}{i}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize("group", [" ", "\xa0", "\u202f", "'", "’"])
@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("unit", ["", "\xa0€"])
def test_any_gap_between_thousands(save, group, mark, unit):
    cells = [f"{value:_.2f}{unit}".replace(".", mark).replace("_", group) for value in AMOUNTS]
    assert_array_equal(gw.read(save(table("cost", cells)))["cost"], AMOUNTS)


@pytest.mark.parametrize("unit", [" deg C", " years old", " per month", " km per hour", " square feet", "‰", '"'])
def test_longer_units(unit):
    model = gw.fit({"size": [f"{i}{unit}" for i in range(120)], "y": 2.0 * np.arange(120)})
    assert_allclose(model.weights, [2])


@pytest.mark.parametrize("dash", "—‑")
def test_any_dash_is_a_minus(save, dash):
    assert_array_equal(gw.read(save(table("change", [f"{dash}{value}" for value in AMOUNTS])))["change"], -AMOUNTS)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("sold", [f"20140{1 + i % 3}13T000000" for i in range(30)]),
        ("end_date", [0, 99991231, *range(20240101, 20240129)]),
        ("CUSTOMERID", range(500, 530)),
    ],
)
@pytest.mark.filterwarnings("ignore:left out 'end_date'")
def test_dates_and_ids_are_left_out(save, name, cells):
    assert gw.fit(save(table(name, cells))).left_out.keys() == {name}


@pytest.mark.parametrize("top", ["a,b,c\n-,,-", ",a,b\n-,-,-"])
def test_dashes_alone_may_be_units_or_data(save, top):
    with pytest.raises(ValueError, match=r"line 2.*dash"):
        gw.fit(save(top + "\n1,2,3\n2,5,4\n3,1,9\n4,4,4\n"))


@pytest.mark.parametrize("rows", ["1.0,2,3\n2.0,5,4\n3.0,1,9\n", "1,2,3\n2,5,4\n3,1,9\n```\n"])
def test_an_index_is_no_feature(save, rows):
    assert list(gw.read(save(",a,b\n" + rows))) == ["a", "b"]


def test_a_sheet_has_one_decimal_mark(tmp_path):
    path, saved = tmp_path / "text.xlsx", tmp_path / "model.json"
    pd.DataFrame({"a": ["1.200", "2.400", "5.100"], "b": ["1.200,5", "2.400,5", "5.100,5"]}).to_excel(path, index=False)
    model = gw.fit(path)
    assert_allclose([*model.weights, model.bias], [1, 0.5])
    model.save(saved)
    as_version_1 = json.loads(saved.read_text())
    as_version_1["recipe"]["rules"] |= {"whole_percent": True, "decimal": None}
    saved.write_text(json.dumps(as_version_1))
    assert_allclose(gw.load(saved).predict(path), [1.7, 2.9, 5.6])


@pytest.mark.parametrize("cells", [(2019, 2020, 2021), (2021, 1999, 2005), (34, 34, 51), (0, 0, 1), (1, 2, 1)])
def test_years_or_repeats_under_a_blank_name_are_data(save, cells):
    path = save(",a,b\n" + "".join(f"{cell},{i},{i * i}\n" for i, cell in enumerate(cells)))
    assert gw.read(path)["x1"].tolist() == [*cells]


@pytest.mark.parametrize(
    ("cells", "noted"), [("01234", False), ("12345", False), ("73095", True), ("01201", True), ("vwxyz", True)]
)
def test_the_summary_tells_of_an_index_that_could_be_data(save, cells, noted):
    model = gw.fit(save(",a,b\n" + "".join(f"{cell},{i},{i * i}\n" for i, cell in enumerate(cells))))
    assert model.features == ("a",)
    assert ("first column" in str(model)) == noted

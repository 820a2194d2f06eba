"""New rows are matched to a recipe, one matrix row for each; and recipes survive being saved."""

import copy
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from prepared import dense, prepare

from gradwalk import read
from gradwalk._columns.new_rows import new_blocks
from gradwalk._columns.recipe import Recipe
from gradwalk._columns.recipe_file import decode_recipe, encode_recipe

TRAINING = {"size": [1, 2, 3, 4], "price": [5, 6, 7, 8], "city": ["Oslo", "New York"] * 2}


@pytest.fixture
def recipe():
    return prepare(TRAINING, "price", missing=-1).recipe


@pytest.fixture
def encoded(tmp_path):
    def encoded(recipe, table, **options):
        if isinstance(table, str):
            (tmp_path / "new.csv").write_text(table, "utf-8")
            table = tmp_path / "new.csv"
        (only,) = new_blocks(recipe, table, **options)
        return replace(only, X=dense(only.X) * only.usable[:, None])

    return encoded


@pytest.mark.parametrize(
    ("table", "y"),
    [
        ("size,city\n3,Oslo\n", None),
        ("CITY ;extra;Size;extra\n oslo;x;3;y", None),
        ("size,price,city\n3,9,Oslo\n", [9]),
        ("size,price,city\n3,to be seen,Oslo\n", [np.nan]),
        ("size,price,city\n3,inf,Oslo\n", [np.nan]),
        ("3,9,Oslo\n", [9]),
        ("3,,Oslo\n", [np.nan]),
        ("3 Oslo\n", None),
        ({"size": 3, "city": "Oslo"}, None),
        (pd.DataFrame([[3, "Oslo"]]), None),
    ],
)
def test_one_row(recipe, encoded, table, y):
    result = encoded(recipe, table)
    assert_array_equal(result.X, [[3, 1]])
    assert_array_equal(result.y, y)
    assert result.usable.all()
    assert not result.problems


def test_unusable_rows_keep_their_place(recipe, encoded):
    table = "id,size,city\n007,1,Oslo\n1.50,,Oslo\n\nNA,2,Rome\n,,\n,-1,Oslo\n9,4,New York\n,,\n"
    result = encoded(recipe, table, keep=["ID"])
    assert_array_equal(result.X, [[1, 1], [0, 0], [0, 0], [0, 0], [0, 0], [4, 0]])
    assert result.usable.tolist() == [True, False, False, False, False, True]
    assert result.problems == {
        "a missing value in 'size'": 3,
        "a missing value in 'city'": 1,
        "an unseen category in 'city'": 1,
    }
    assert [cell or "" for cell in result.kept["ID"].to_pylist()] == ["007", "1.50", "NA", "", "", "9"]


@pytest.mark.parametrize(
    ("column", "table", "values"),
    [
        ([1, 2, 3, 4], "20", [20]),
        ([1, 2, 3, 4], "a\n20\n\n30\n", [20, 0, 30]),
        ([1, 2, 3, 4], "a\n1,5\n2,5\n", [1.5, 2.5]),
        ([1, 2, 3, 4], "a\n", []),
        ([1, 2, 3, 4], pd.Series([7, 8]), [7, 8]),
        (["New York", "Bern"] * 2, "New York\n", [1]),
        (["New York", "Bern"] * 2, "a\nNew York\nBern\n", [1, 0]),
        ([True, False] * 2, "a\nTRUE\n", [1]),
    ],
)
def test_one_column(encoded, column, table, values):
    assert_array_equal(encoded(prepare({"a": column, "y": range(4)}).recipe, table).X.ravel(), values)


def test_levels_that_look_like_numbers(encoded):
    recipe = prepare({"zip": ["007", "12", "x"], "y": range(3)}, categorical="zip").recipe
    assert recipe.features == ("zip=12", "zip=x")
    for table in ("zip\n12\n007\n", {"zip": [12.0, 7.0]}):
        result = encoded(recipe, table)
        assert_array_equal(result.X, [[1, 0], [0, 0]])
        assert result.usable.all()


def test_the_order_of_dates_is_remembered(encoded):
    recipe = prepare({"day": ["13/01/1970", "01/01/1970"], "y": [1, 2]}, features="day").recipe
    assert_array_equal(encoded(recipe, "day\n01/02/1970\n").X, [[31]])
    with pytest.raises(ValueError, match=r"line 2.*not a day-first date"):
        encoded(recipe, "day\n01/13/1970\n")


def test_no_header_and_the_target_first(tmp_path, encoded):
    (tmp_path / "old.csv").write_text("1,2,3\n4,5,7\n")
    recipe = prepare(tmp_path / "old.csv", "x1").recipe
    assert_array_equal(encoded(recipe, "8,9\n").X, [[8, 9]])
    assert_array_equal(encoded(recipe, read(tmp_path / "new.csv")).X, [[8, 9]])


def test_a_model_of_bare_arrays_matches_by_position(encoded):
    recipe = Recipe.plain(["x1", "x2"], "y")
    for table in ("a,b\n1,2\n", "1,2\n", "x2,x1\n2,1\n", {"p": 1, "q": 2}):
        assert_array_equal(encoded(recipe, table).X, [[1, 2]])
    with pytest.raises(ValueError, match="needs 'x1', 'x2'"):
        encoded(recipe, "a,b,c\n1,2,3\n")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("size,town\n1,Oslo\n", {}, "needs 'city'.*'size', 'town'"),
        ("1,2,3,4\n", {}, "3 columns.*it has 4"),
        ("size,city\n1,Oslo\nbig,Oslo\n", {}, "line 3, column 'size': 'big'"),
        ("size,city\nbig,Oslo\n", {}, "line 2, column 'size': 'big'"),
        ("size,Size ,city\n1,2,Oslo\n", {"keep": ["SIZE"]}, "both named"),
        ("size,city\n1,Oslo\n", {"y": "price"}, "no column 'price'"),
        ("size,city\n1,Oslo\n", {"y": "city"}, "'Oslo' is not a finite number"),
    ],
)
def test_refusal(recipe, encoded, table, options, message):
    with pytest.raises(ValueError, match=message):
        encoded(recipe, table, **options)


def test_a_long_file_streams_in_order(tmp_path):
    (tmp_path / "long.csv").write_text("".join(f"{i}\n" for i in range(1_000_000)))
    parts = list(new_blocks(Recipe.plain(["x1"], "y"), tmp_path / "long.csv"))
    assert len(parts) > 1
    assert_array_equal(np.concatenate([part.X for part in parts]).ravel(), np.arange(1_000_000))


def test_recipe_round_trip(recipe):
    assert decode_recipe(json.loads(json.dumps(encode_recipe(recipe)))) == recipe
    assert pickle.loads(pickle.dumps(recipe)) == recipe


@pytest.mark.parametrize("wrong", [[[]], {"a": 1}, 10**400, float("nan")], ids=["list", "dict", "huge", "nan"])
def test_any_wrong_value_in_a_saved_recipe_is_refused(recipe, wrong):
    def places(node, path=()):
        yield path
        if isinstance(node, dict | list):
            for step in node if isinstance(node, dict) else range(len(node)):
                yield from places(node[step], (*path, step))

    for *steps, last in places(saved := encode_recipe(recipe), (0,)):
        node = root = [copy.deepcopy(saved)]
        for step in steps:
            node = node[step]
        node[last] = wrong
        with pytest.raises(ValueError, match=r"malformed|is missing, or is not|too large"):
            decode_recipe(root[0])

"""Labels reach the blocks as the same codes from every source, and rows know their numbers."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gradwalk as gw
from gradwalk._columns import design
from gradwalk._io import csv
from gradwalk._rows.question import Question
from gradwalk._sources.data import open_data


class Rows(Question):
    def answer(self, block):
        return [(block.first + np.arange(len(block.y)), block.y, *block.labels.values())]

    def merge(self, left, right):
        return left + right


def rows_of(data):
    return [np.concatenate(column) for column in zip(*data.source.reduce(Rows()), strict=True)]


@pytest.fixture
def frame(rng):
    firm, town = rng.integers(5, 15, 900), rng.choice(["b", "a", "c"], 900)
    return pd.DataFrame({"x": rng.random(900), "firm": firm, "town": town, "y": np.arange(900.0)})


@pytest.mark.parametrize("source", ["frame", "beside", "file", "dask", "dask beside", "array", "dask array"])
def test_every_source_gives_the_same_codes(source, frame, tmp_path):
    frame.to_csv(tmp_path / "table.csv", index=False)
    lazy, names, values = dd.from_pandas(frame, 4), ["firm", "town"], (frame.firm, frame.town)
    X, y, cluster = {
        "frame": (frame, "y", names),
        "beside": (frame[["x"]], frame.y, frame[names]),
        "file": (tmp_path / "table.csv", None, names),
        "dask": (lazy, "y", names),
        "dask beside": (lazy[["x", "y"]], "y", (lazy.firm, frame.town.to_numpy())),
        "array": (frame.x.to_numpy(), frame.y, values),
        "dask array": (da.from_array(frame.x.to_numpy(), 200), frame.y.to_numpy(), values),
    }[source]
    with open_data(X, y, {"cluster": cluster}) as data:
        assert data.source.columns == 1
        assert (data.labels["cluster"].tolist(), data.labels["cluster2"].tolist()) == ([*range(5, 15)], [*"abc"])
        _, _, firm, town = rows_of(data)
    assert_array_equal(data.labels["cluster"][firm], frame.firm)
    assert_array_equal(data.labels["cluster2"][town], frame.town)


@pytest.mark.parametrize("as_file", [False, True])
def test_rows_are_numbered_among_those_that_are_used(as_file, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(design, "PART_CELLS", 100)
    monkeypatch.setattr(csv, "FIRST_READ", 2000)
    monkeypatch.setattr(csv, "BLOCK_BYTES", 2000)
    frame = frame.assign(town=frame.town.where(frame.y % 7 > 0), x=frame.x.where(frame.town != "b"))
    frame.to_csv(tmp_path / "table.csv", index=False)
    with pytest.warns(gw.DataWarning, match="'town'"):
        data = open_data(tmp_path / "table.csv" if as_file else frame, "y", {"groups": "town"})
    numbers, y, _ = rows_of(data)
    assert len(data.source.parts) > 1
    assert_array_equal(y, frame.dropna().y)
    assert_array_equal(numbers, np.arange(len(y)))
    assert data.labels["groups"].tolist() == ["a", "c"]


@pytest.mark.parametrize(
    ("options", "width"),
    [({}, 3), ({"features": "firm"}, 1), ({"categorical": "firm"}, 12), ({"formula": "y ~ . + C(firm)"}, 12)],
)
def test_a_label_is_a_feature_only_where_it_is_named(options, width, frame):
    assert open_data(frame, "y", {"by": "firm", **options}).source.columns == width


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, np.nan, 2], "missing value at row 1"),
        (["a", "b", None], "row 2"),
        ("firm", "not a table"),
        ([1] * 4, "3 rows"),
    ],
)
def test_bad_labels_beside_an_array(labels, message):
    with pytest.raises(ValueError, match=message):
        open_data([1, 2, 3], [1, 2, 4], {"groups": labels})


def test_three_names_of_clusters_are_refused_as_such():
    table = pd.DataFrame(np.arange(60.0).reshape(12, 5) ** 2 % 7, columns=[*"abcxy"])
    with pytest.raises(ValueError, match="one column or two, not 3"):
        gw.fit(table, formula="y ~ x", cluster=["a", "b", "c"])

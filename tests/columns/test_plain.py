"""Frames of plain numbers, which stand in one matrix, against the same columns taken one by one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import line

import gradwalk as gw

FRAMES = {
    "one block": lambda frame: frame,
    "in row order": lambda frame: pd.DataFrame(np.ascontiguousarray(frame), columns=frame.columns, copy=False),
    "float32": lambda frame: frame.astype(np.float32),
    "integers": lambda frame: frame.astype(int),
    "mixed": lambda frame: frame.astype({"a": int, "b": np.float32, "c": bool}),
    "nullable": lambda frame: frame.astype("Float64"),
    "with row names": lambda frame: frame.rename(columns={"a": "Unnamed: 0"}),
    "with a gap": lambda frame: frame.mask(frame > 98),
}


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize(("y", "weight"), [("d", None), ("b", None), ("a", "d"), ("outside", "outside")])
def test_a_frame_of_numbers_gives_what_it_does_beside_text(kind, y, weight, rng):
    frame = FRAMES[kind](pd.DataFrame(rng.uniform(0, 100, (200, 4)), columns=[*"abcd"]))
    y = rng.random(200) if y == "outside" else frame.columns["abcd".index(y)]
    weight = pd.Series(rng.integers(0, 4, 200)) if weight == "outside" else weight
    named = frame.assign(name=[f"row {i}" for i in range(200)])
    quick, slow = gw.fit(frame, y, sample_weight=weight), gw.fit(named, y, sample_weight=weight, drop="name")
    assert_allclose(line(quick), line(slow), rtol=1e-11)
    for fact in ("features", "target", "rows", "rows_dropped", "left_out"):
        assert getattr(quick, fact) == getattr(slow, fact)
    for table in frame, frame.iloc[:, ::-1], frame[[*quick.features]]:
        assert_allclose(quick.predict(table), slow.predict(named), rtol=1e-10)
    assert quick.score(frame, y) == pytest.approx(slow.score(named, y))


def test_a_frame_read_with_no_header_goes_by_position(tmp_path):
    model = gw.fit(pd.DataFrame({"x2": [1.0, 2, 4, 3], "x1": [0.0, 1, 0, 5], "y": [1.0, 2, 4, 3]}))
    (path := tmp_path / "new.csv").write_text("10,0\n20,1\n30,5\n")
    with pytest.warns(gw.DataWarning, match="'x2' is far outside"):
        assert_allclose(model.predict(gw.read(path)), [10, 20, 30])


def test_a_column_with_no_name_is_ignored_in_predicting():
    model = gw.fit(pd.DataFrame({"a": [1.0, 2, 4], "b": [0.0, 1, 0], "y": [1.0, 2, 4]}), features="a")
    assert_allclose(model.predict(pd.DataFrame([[0.0, 7]], columns=pd.Index([pd.NA, "a"], object))), [7])


@pytest.mark.parametrize("first", [[True, False, True], [1.0, 0, 1]])
def test_loss_reads_a_frame_of_numbers_as_fit_does(first):
    frame, y = pd.DataFrame({0: first, 1: [1.0, 2, 4], 2: [1.0, 2, 3]}), np.array([1.0, 2, 3])
    assert gw.loss(frame, 2, [1, 1]) == pytest.approx(5 / 3)
    assert gw.loss(frame.rename(columns={2: "Unnamed: 0"}), y, [1, 1]) == pytest.approx(5 / 3)
    with pytest.raises(ValueError, match="missing values, in 'a'"):
        gw.loss(frame.assign(a=[1, np.nan, 2]), y, [1, 1, 1, 1])


@pytest.mark.parametrize("rows", [5, 3000])
def test_a_frame_of_numbers_is_predicted_by_name_however_its_columns_stand(rng, rows):
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=[*"abcy"])
    model = gw.fit(frame, drop="a")
    expected = frame[["b", "c"]].to_numpy() @ model.weights + model.bias
    for names in ("bc", "abcy", "cb", "bac"):
        np.testing.assert_allclose(model.predict(frame[[*names]]), expected)
    np.testing.assert_allclose(model.predict(frame.assign(a="text", c=frame.c.astype(str))), expected)
    with pytest.warns(gw.DataWarning, match="missing value in 'c'"):
        assert np.isnan(model.predict(frame.assign(c=frame.c.shift()))).tolist() == [True] + [False] * (rows - 1)
    with pytest.raises(ValueError, match="both named 'b'"):
        model.predict(frame[[*"bcb"]])

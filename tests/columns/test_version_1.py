"""Models that release 0.1.0 saved predict as it did. It was trained on generated rows with every kind of column."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw

FOLDER = Path(__file__).parents[1] / "fixtures" / "version-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_the_same_predictions_from_the_same_file(name, saved_again, tmp_path):
    model, expected = gw.load(FOLDER / f"{name}.json"), EXPECTED[name]
    if saved_again:
        model.save(tmp_path / "again.json")
        model = gw.load(tmp_path / "again.json")
    assert list(model.features) == expected["features"]
    assert_allclose(model.predict(FOLDER / "rows.csv"), np.array(expected["predictions"], float), rtol=1e-9)


def test_the_same_intervals():
    high = gw.load(FOLDER / "no-bias.json").predict_interval(FOLDER / "rows.csv")[1]
    assert_allclose(high, np.array(EXPECTED["no-bias"]["high"], float), rtol=1e-9)


def test_a_percentage_stays_whole():
    model = gw.load(FOLDER / "no-bias.json")
    assert model.predict({"town": "rye", "rate": "30%"}) == pytest.approx(model.predict({"town": "Rye", "rate": 30}))

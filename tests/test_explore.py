import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gradwalk as gw


class Explorer:
    """The widget's controls by their descriptions, and what it shows."""

    def __init__(self, *data, **options):
        *rows, self.verdict, self.picture = gw.explore(*data, **options).children
        self.controls = {control.description: control for row in rows for control in row.children}

    def set(self, description, value):
        self.controls[description].value = value
        return self.verdict.value


def test_each_control_moves_the_prediction_and_the_picture(root):
    path = root / "data" / "pizzeria.txt"
    explorer = Explorer(path, lr=0.001)
    explorer.set("Reservations", 20)
    settings = {"iterations": 1000, "lr": 0.001, "fit_bias": True}
    changes = [("iterations", "iterations", 50), ("learning rate", "lr", 0.004), ("bias", "fit_bias", False)]
    for description, option, value in changes:
        settings[option] = value
        before = bytes(explorer.picture.value)
        walk = gw.reference.train(*gw.read(path).to_numpy().T.tolist(), **settings)
        expected = f"Predicted Pizzas: {20 * walk.weights[0] + walk.bias:.6g}<"
        assert expected in explorer.set(description, value)
        assert bytes(explorer.picture.value) != before


def test_a_diverging_rate_shows_the_limit_and_can_be_undone():
    explorer = Explorer([1, 2, 3], [2, 4, 6], fit_bias=False)
    before = bytes(explorer.picture.value)
    assert f"below {3 / 14:.5g}" in explorer.set("learning rate", 1)  # 1 / mean(x²)
    assert bytes(explorer.picture.value) != before
    assert "Predicted y: 4<" in explorer.set("learning rate", 0.1)


def test_categories_and_awkward_names():
    table = pd.DataFrame({"<i>$": [0, 1, 0, 1], "kind": list("ppqq"), "<b>": [1, 3, 11, 13]})
    explorer = Explorer(table)
    explorer.set("&lt;i&gt;<span>&#36;</span>", 2)
    assert "Predicted &lt;b&gt;: 15<" in explorer.set("kind", "q")


def test_a_bad_value_is_a_message():
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=3), "y": [1, 2, 4]})
    explorer = Explorer(table, features="day")
    assert explorer.controls["day"].value == "2024-01-02"
    assert "not a date" in explorer.set("day", "soon")
    assert "a missing value" in explorer.set("day", "")


def test_wide_data_gets_a_bounded_number_of_boxes(rng):
    explorer = Explorer(rng.normal(size=(50, 100)), np.ones(50))
    assert "x24" in explorer.controls
    assert "x25" not in explorer.controls
    assert "Predicted y" in explorer.verdict.value


@pytest.mark.parametrize("options", [{"lr": 0}, {"iterations": -1}, {"drop": "a"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gw.explore([1, 2], [3, 4], **options)


@pytest.mark.parametrize("absent", ["ipywidgets", "matplotlib"])
def test_without_the_extra_it_imports_and_says_what_to_install(absent):
    script = f"import sys; sys.modules[{absent!r}] = None; from gradwalk import *; explore([1], [2])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[notebook]"' in result.stderr.splitlines()[-1]

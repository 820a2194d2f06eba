import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gradwalk as gw
from gradwalk._explore.view import View


class Explorer:
    """The widget's controls by their descriptions, and what it shows."""

    def __init__(self, *data, **options):
        *rows, self.verdict, self.pictures = gw.explore(*data, **options).children
        self.controls = {control.description: control for row in rows for control in row.children}
        self.beside = {row.children[0].description: row.children[1:] for row in rows}

    @property
    def picture(self):
        return self.pictures.children[0]

    def type(self, slider, text):
        """Returns what the slider's box then shows, and any complaint."""
        box, complaint = self.beside[slider]
        box.value = text
        return box.value, complaint.value

    def set(self, description, value):
        self.controls[description].value = value
        return self.verdict.value


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes nearly all the time."""
    monkeypatch.setattr(View, "_draw", lambda *_: None)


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
    assert f"limit {3 / 14:.5g}" in explorer.set("learning rate", 1)  # 1 / mean(x²)
    assert bytes(explorer.picture.value) != before
    assert "Predicted y: 4<" in explorer.set("learning rate", 0.1)


def test_the_optimizer_the_batch_size_and_scaling_reach_the_descent(undrawn, root):
    table = gw.read(root / "data" / "pizzeria.txt")
    explorer = Explorer(table, iterations=50, lr=0.001)
    explorer.set("Reservations", 20)
    settings = {"iterations": 50, "lr": 0.001}
    changes = [
        ("optimizer", "momentum 0.9", {"optimizer": gw.Momentum()}),
        ("standardize", True, {"standardize": True}),
        ("batch size", 4, {"batch_size": 4}),
        ("automatic rate", True, {"lr": None}),
        ("optimizer", "Adam", {"optimizer": gw.Adam()}),
    ]
    for description, value, change in changes:
        settings |= change
        model, verdict = gw.train(table, **settings), explorer.set(description, value)
        assert f"Predicted Pizzas: {model.predict(20):.6g}<" in verdict
        assert f"fit predicts {gw.fit(table).predict(20):.6g}," in verdict
        assert explorer.controls["learning rate"].value == pytest.approx(model.lr)
    explorer.set("learning rate", 0.01)
    assert not explorer.controls["automatic rate"].value


@pytest.mark.parametrize("text", ["20,000", "20000", "20 000", " 2e4 ", "20_000", "20,000.0", "20.000"])
def test_iterations_are_read_as_people_type_them(undrawn, text):
    explorer = Explorer([1, 2, 3], [2, 4, 7])
    assert explorer.type("iterations", text) == (text, "")  # an answer would overwrite any new typing
    assert "20,000 iterations" in explorer.verdict.value


@pytest.mark.parametrize(("text", "shown"), [("0,001", "0.001"), (".0123", "0.0123"), ("1e-12", "1e-12")])
def test_a_typed_rate_is_used_exactly_even_beyond_the_slider(undrawn, text, shown):
    explorer = Explorer([1, 2, 3], [2, 4, 7])
    assert explorer.type("learning rate", text) == (text, "")
    assert f"rate {shown}" in explorer.verdict.value


@pytest.mark.parametrize("text", ["many", "", "0", "nan", "2,000,000", "1,2,3", "12,5"])
def test_a_bad_number_changes_nothing_and_says_why(undrawn, text):
    explorer = Explorer([1, 2, 3], [2, 4, 7])
    assert "it stays at 1,000" in explorer.type("iterations", text)[1]
    assert "1,000 iterations" in explorer.verdict.value


def test_a_run_that_would_freeze_the_notebook_is_not_started(rng):
    explorer = Explorer(rng.normal(size=20_000), rng.normal(size=20_000), iterations=1_000_000, batch_size=10_000)
    assert "too long" in explorer.verdict.value


@pytest.mark.parametrize("formula", ["log(y) ~ poly(x, 2)", "y ~ 0 + x:kind", "y ~ log(x) + kind"])
def test_a_formula_is_explored_in_the_tables_own_columns(rng, formula):
    table = pd.DataFrame({"x": rng.uniform(10, 30, 60), "kind": list("pq") * 30, "y": rng.uniform(1, 2, 60)})
    explorer = Explorer(table, formula=formula, standardize=True)
    assert explorer.controls["x"].value == str(round(table["x"].mean()))
    explorer.set("x", 12)
    (bias,) = (control for description, control in explorer.controls.items() if description.startswith("bias"))
    assert (bias.value, bias.disabled) == ("0 +" not in formula, "kind" not in formula or "0 +" in formula)
    for fit_bias in (bias.value,) if bias.disabled else (False, True):
        model = gw.train(table, formula=formula, standardize=True, fit_bias=fit_bias)
        assert f"Predicted y: {model.predict({'x': 12, 'kind': 'p'}):.6g}<" in explorer.set(bias.description, fit_bias)


@pytest.mark.parametrize(
    ("text", "value"),
    [("12,5", 12.5), ("-12.5", -12.5), ("1.234,5", 1234.5), ("1,234.5", 1234.5), ("0,125", 0.125), ("1.000.000", 1e6)],
)
def test_a_value_to_predict_for_is_read_as_meant(undrawn, text, value):
    verdict = Explorer([1, 2, 3], [1, 2, 3], fit_bias=False).set("x1", text)
    assert f"Predicted y: {value:,.6g}<" in verdict
    assert "read as" not in verdict


def test_a_doubtful_value_is_remarked_on_and_a_bad_one_refused(undrawn):
    explorer = Explorer([1, 2, 3], [1, 2, 3], fit_bias=False)
    assert "1,250 is read as 1250." in explorer.set("x1", "1,250")
    assert "20.000 is read as 20." in explorer.set("x1", "20.000")
    assert "No prediction: for x1, &#x27;1,2,3&#x27; is not a number" in explorer.set("x1", "1,2,3")


def test_the_advice_names_the_controls(undrawn, root):
    explorer = Explorer(root / "data" / "pizzeria.txt", optimizer=gw.Adam(), batch_size=8, standardize=True, lr=0.001)
    assert "raise the rate: try “learning rate” at 0." in explorer.verdict.value
    explorer.set("optimizer", "plain")
    explorer.set("standardize", False)
    assert "“standardize” ticked and “automatic rate” ticked" in explorer.set("learning rate", 1)


def test_it_says_that_it_is_working_and_a_failed_drawing_leaves_no_pictures(monkeypatch):
    explorer = Explorer([1, 2, 3], [2, 4, 7])
    status, seen = explorer.beside["optimizer"][-1], []

    def fail(_):
        seen.append(status.value)
        raise OverflowError("too large")

    with monkeypatch.context() as patch:
        patch.setattr("gradwalk._explore.view.arrange", fail)
        assert "could not be drawn: too large" in explorer.set("iterations", 5)
    assert (explorer.pictures.children, seen, status.value) == ((), ["Working…"], "")
    explorer.set("iterations", 6)
    assert len(explorer.pictures.children) == 3


def test_a_wide_table_starts_at_a_typical_row_and_says_what_has_no_box(undrawn, rng):
    numbers = pd.DataFrame(rng.normal(size=(200, 24))).add_prefix("n")
    kinds = pd.DataFrame({"kind": ["a", "b", "b", "c"] * 50, "id": np.arange(200)})
    table = kinds.join(numbers).assign(roof=["flat", "tile", "tile", "tile"] * 50, y=rng.normal(size=200))
    explorer = Explorer(table)
    assert explorer.controls["kind"].value == "b"
    note = explorer.beside[""][-1].value
    assert "roof = tile." in note
    assert "Left out of the model: id (" in note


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


@pytest.mark.parametrize(
    "options", [{"lr": 0}, {"iterations": -1}, {"drop": "a"}, {"batch_size": 0}, {"optimizer": "adam"}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gw.explore([1, 2], [3, 4], **options)


@pytest.mark.parametrize("absent", ["ipywidgets", "matplotlib"])
def test_without_the_extra_it_imports_and_says_what_to_install(absent):
    script = f"import sys; sys.modules[{absent!r}] = None; from gradwalk import *; explore([1], [2])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[notebook]"' in result.stderr.splitlines()[-1]


def test_a_formula_with_no_column_is_refused():
    with pytest.raises(ValueError, match="needs a column"):
        gw.explore({"x": [1, 2, 3], "y": [2, 4, 7]}, formula="y ~ 1")

"""Saved models of every format version predict as they did, and damage to one never gives a stray error.

Release 0.1.0 wrote those of version 1, and fixtures/make.py the later ones. All were trained on generated rows.
"""

import json
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw

FOLDERS = [Path(__file__).parents[1] / "fixtures" / f"version-{version}" for version in (1, 2, 3)]
EXPECTED = {
    folder / f"{name}.json": {"rows": folder / "rows.csv"} | expected
    for folder in FOLDERS
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items()
}
DAMAGES = 60  # tried on each file
CODE = "__import__('pathlib').Path('ran').touch()"
JUNK = [None, True, 0, -1, 1, 2.5, 1e300, 10**400, "", "%", "log", CODE, [], [0], [CODE], [[1, 2]], [{}], {}]

each_file = pytest.mark.parametrize("path", EXPECTED, ids=lambda path: f"{path.parent.name}/{path.stem}")
pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")


def places(node):
    """Each container in a document, with each of its keys; of a list, only the ends."""
    if isinstance(node, dict | list) and node:
        for key in list(node) if isinstance(node, dict) else sorted({0, len(node) - 1}):
            yield node, key
            yield from places(node[key])


@pytest.mark.parametrize("saved_again", [False, True])
@each_file
def test_the_same_results_from_the_same_file(path, saved_again, tmp_path):
    model, expected = gw.load(path), EXPECTED[path]
    if saved_again:
        model.save(tmp_path / "again.json")
        model = gw.load(tmp_path / "again.json")
    assert list(model.features) == expected["features"]
    assert_allclose(model.predict(expected["rows"]), np.array(expected["predictions"], float), rtol=1e-9)
    if "high" in expected:
        assert_allclose(model.predict_interval(expected["rows"])[1], np.array(expected["high"], float), rtol=1e-9)
    if "std_errors" in expected:
        assert_allclose(model.coefficients().std_error, np.array(expected["std_errors"], float), rtol=1e-9)


def test_the_models_of_groups_predict_as_they_did():
    predicted = gw.load(FOLDERS[2] / "groups.json").predict(FOLDERS[2] / "rows.csv")
    assert_allclose(predicted, json.loads((FOLDERS[2] / "groups-expected.json").read_text("utf-8")), rtol=1e-9)


def test_a_percentage_stays_whole_in_version_1():
    model = gw.load(FOLDERS[0] / "no-bias.json")
    assert model.predict({"town": "rye", "rate": "30%"}) == pytest.approx(model.predict({"town": "Rye", "rate": 30}))


def test_the_files_of_version_2_hold_every_kind_of_column_term_and_part():
    documents = [json.loads(path.read_text("utf-8")) for path in EXPECTED if path.parent == FOLDERS[1]]
    inputs = [each for document in documents for each in document["recipe"]["inputs"]]
    factors = [factor for document in documents for term in document["recipe"]["terms"] for factor in term]
    assert {key for each in inputs for key in each if each[key]} >= {"unit", "fill", "exact", "merged", "shares"}
    assert {each.get("style") for each in inputs} >= {"day-first", "month-first", "serial", "yyyymmdd"}
    assert {key for factor in factors for key in factor} >= {"full", "indicator", "knots", "centres"}
    functions = {"log", "log1p", "sqrt"}
    assert {name for factor in factors for name in factor.get("transforms", ())} == functions
    assert {name for document in documents for name in document["recipe"]["target_transforms"]} == {
        "log",
        "log1p",
        "sqrt",
    }


def use(model, rows):
    """A ValueError is a clean refusal. Any other error fails the test."""
    for method in (model.summary, model.coefficients, model.covariance, model.anova, model.vif, model.importance):
        with suppress(ValueError):
            method()
    for method in (model.predict, model.predict_interval):
        with suppress(ValueError):
            method(rows)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@each_file
def test_a_damaged_file_is_refused_or_works_and_is_never_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, refusals = random.Random(path.stem), []
    for _ in range(DAMAGES):
        document = json.loads(path.read_text("utf-8"))
        node, key = rng.choice(list(places(document)))
        node[key] = rng.choice(JUNK)
        if rng.random() < 0.2:
            del node[key]
        Path("damaged.json").write_text(json.dumps(document))
        try:
            model = gw.load("damaged.json")
        except ValueError as error:
            refusals.append(str(error))
        else:
            use(model, EXPECTED[path]["rows"])
    assert refusals
    assert all(refusal.startswith("'damaged.json' ") for refusal in refusals)
    assert not Path("ran").exists()


@pytest.mark.parametrize("options", [{}, {"errors": "HC1"}, {"cluster": "firm"}])
@pytest.mark.parametrize("formula", ["y ~ z | firm[t]", "y ~ z | firm[t, u]", "y ~ z + poly(t, 2)*C(firm)"])
def test_slopes_by_level_survive_saving(formula, options, rng, tmp_path):
    table = {name: rng.normal(size=1500) for name in "yztu"} | {"firm": np.arange(1500) % 150}
    model = gw.fit(table, formula=formula, **options)
    model.save(tmp_path / "model.json")
    loaded = gw.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary()
    assert loaded.coefficients().equals(model.coefficients())


def test_levels_nested_in_the_clusters_do_not_widen_an_interval_of_version_2(tmp_path):
    path = FOLDERS[1] / "large-category.json"
    document = json.loads(path.read_text("utf-8"))
    document["uncertainty"]["sandwich"]["nested"] = document["uncertainty"]["absorbed"]
    (tmp_path / "nested.json").write_text(json.dumps(document), "utf-8")
    _, high = gw.load(tmp_path / "nested.json").predict_interval(EXPECTED[path]["rows"])
    assert_allclose(high, np.array(EXPECTED[path]["high"], float), rtol=1e-9)

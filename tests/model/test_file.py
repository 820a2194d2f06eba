import errno
import gzip
import io
import json
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import noisy

import gradwalk as gw

NEW = pd.DataFrame({"price": [3.5, 7], "region": ["south", "NA"], "opened": ["2024-03-01", "2021-07-09"], "flat": 1})


@pytest.fixture(scope="module")
def version_1(root):
    return root / "tests/fixtures/model-v1.json"


def test_version_1_opens_whole(version_1):
    """The fixture was fitted to generated data. It is never to be written again."""
    model = gw.load(version_1)
    assert model.features == ("price", "region=north", "region=south", "opened", "flat")
    assert (model.target, model.rows, model.rows_dropped, model.converged) == ("sales", 23, 1, True)
    assert_allclose(model.predict(NEW), [40.86935581043429, 29.533431044803194], rtol=1e-13)
    assert_allclose(model.predict_interval(NEW)[1], [43.36032944426406, 31.68540295484993], rtol=1e-11)
    assert "Constant, so given weight 0: flat" in model.summary()


def test_version_1_is_saved_again_as_version_3(version_1, tmp_path):
    old = gw.load(version_1)
    old.save(tmp_path / "new.json")
    new = gw.load(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_text())["version"] == 3
    assert (new.summary(), new.solver) == (old.summary(), None)
    assert np.array_equal(new.predict_interval(NEW), old.predict_interval(NEW))


@pytest.mark.filterwarnings("ignore:.*never varied")
@pytest.mark.parametrize(
    "make",
    [
        gw.fit,
        gw.train,
        gw.hill_climb,
        lambda X, y: gw.fit(X, y, loss="huber", l1=0.1),
        lambda X, y: gw.fit(X, y, loss=gw.Quantile(np.float32(0.25)), fit_bias=False),
        lambda X, y: gw.fit(X[:, [0, 0, 1]], y),
        lambda X, y: gw.fit(X * 0, y),
    ],
)
def test_every_bit_comes_back(make, tmp_path, rng):
    X, y = noisy(rng, 30, 3)
    model = make(X, y)
    model.save(tmp_path / "model.json")
    loaded = gw.load(tmp_path / "model.json")
    assert (loaded.summary(), loaded.objective, loaded.lr) == (model.summary(), model.objective, model.lr)
    assert loaded.solver == model.solver
    assert loaded.coefficients().equals(model.coefficients())
    assert np.array_equal(loaded.predict(X), model.predict(X))
    if "low" in model.coefficients():
        assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X), equal_nan=True)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(version_1, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    old = '{"format": "gradwalk model"}'
    (tmp_path / "model.json").write_text(old)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        gw.load(version_1).save(tmp_path / "model.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.json", old)]


def test_save_never_overwrites_the_training_file(tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n1,2\n2,5\n3,6\n")
    with pytest.raises(ValueError, match="input file"):
        gw.fit(path).save(path)
    assert path.read_text().startswith("x,y")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:300], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[" * 100_000, "not a gradwalk model"),
        (lambda text: "{}", "not a gradwalk model"),
        (lambda text: text.replace('"version": 1', '"version": 4'), "newer gradwalk"),
        (lambda text: text.replace('"version": 1', '"version": 0'), "version is unknown"),
        (lambda text: text.replace('"weights": [', '"weights": [1, '), "'weights' is missing, or is not a list of 5"),
        (lambda text: text.replace('"bias": ', '"bias": NaN, "was": '), "'bias'"),
    ],
)
def test_a_bad_file_says_what_is_wrong(spoil, message, version_1, tmp_path):
    (tmp_path / "bad.json").write_text(spoil(version_1.read_text()))
    with pytest.raises(ValueError, match=message):
        gw.load(tmp_path / "bad.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.json", "wb") as stream:
        stream.truncate(1100 << 20)
    with pytest.raises(ValueError, match="limit of 1024 MiB"):
        gw.load(tmp_path / "huge.json")


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning", "ignore::RuntimeWarning")
@given(st.lists(st.tuples(st.integers(0, 10**6), JUNK, st.booleans()), min_size=8, max_size=8))
def test_any_damage_gives_a_working_model_or_a_clear_error(version_1, tmp_path, damage):
    for where, junk, remove in damage:
        document = json.loads(version_1.read_text())
        everywhere = list(places(document))
        node, key = everywhere[where % len(everywhere)]
        node[key] = junk
        if remove:
            del node[key]
        (tmp_path / "fuzzed.json").write_text(json.dumps(document))
        try:
            model = gw.load(tmp_path / "fuzzed.json")
            outcome = len(model.predict(NEW)) == 2 and model.summary()
        except ValueError as error:
            outcome = str(error)
        assert outcome


@pytest.fixture(scope="module", params=[{"errors": "HC3"}, {"cluster": "store"}])
def version_2(request, tmp_path_factory):
    """With every part of the errors: a sandwich, a span and a large category."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"store": [f"s{j % 100}" for j in range(400)], "a": rng.random(400), "flat": 1})
    path = tmp_path_factory.mktemp("saved") / "model.json"
    gw.fit(rows.assign(y=rng.random(400)), categorical=["store"], **request.param).save(path)
    return path.read_text(), rows[:3]


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("junk", [None, 0, -1, 1e300, "x", [], [[1, 2]], [[0, 1], [1, 2]], {}])
def test_damage_to_any_part_of_the_errors_is_survived_or_named(junk, version_2, tmp_path):
    text, rows = version_2
    parts = {key: json.loads(text)[key] for key in ("coefficient_covariance", "span", "inflation", "absorbed")}
    for node, key in [place for place in places(parts) if isinstance(place[1], str)]:
        node[key], original = junk, node[key]
        (tmp_path / "fuzzed.json").write_text(json.dumps(json.loads(text) | parts))
        node[key] = original
        try:
            model = gw.load(tmp_path / "fuzzed.json")
            outcome = model.summary(), model.covariance(), model.anova(), model.predict_interval(rows), model.vif()
        except ValueError as error:
            outcome = str(error)
        assert outcome


@pytest.fixture
def towns(rng):
    table = pd.DataFrame({"area": rng.random(60), "town": ["Ely", "Café", 'a"b\x1b'] * 20, "town=Ely": rng.random(60)})
    return table.assign(price=rng.random(60))


def test_each_weight_is_beside_its_name_on_a_line_of_its_own(towns, tmp_path):
    model = gw.fit(towns)
    model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text("utf-8")
    lines = [line.strip(" ,") for line in text.splitlines()]
    for name, weight in zip(["area", "town=Café", "town=Ely", "town=Ely (2)"], model.weights.tolist(), strict=True):
        assert f'"{name}": {weight}' in lines
    assert {f'"gradwalk": "{gw.__version__}"', f'"bias": {model.bias}'} <= set(lines)

    document = json.loads(text)
    assert np.array_equal(gw.load(io.StringIO(json.dumps(document, sort_keys=True))).weights, model.weights)
    del document["weights"]["area"]
    with pytest.raises(ValueError, match="the weight 'area' is missing"):
        gw.load(io.StringIO(json.dumps(document)))


def test_a_large_category_stays_compact(rng):
    table = pd.DataFrame({"x": rng.random(24_000), "shop": np.arange(24_000) // 2, "y": rng.random(24_000)})
    (model := gw.fit(table, categorical="shop")).save(stream := io.StringIO())
    assert list(json.loads(stream.getvalue())["weights"]) == ["x", "shop"]
    assert np.array_equal(gw.load(io.StringIO(stream.getvalue())).weights, model.weights)


@pytest.mark.parametrize(
    "opened",
    [
        lambda path, mode: open(path, mode + "b"),  # noqa: SIM115
        lambda path, mode: open(path, mode, encoding="ascii"),  # noqa: SIM115
        lambda path, mode: gzip.open(path, mode + "b"),  # noqa: SIM115
        lambda path, mode: gzip.open(path, mode + "t"),  # noqa: SIM115
    ],
)
def test_file_objects_are_written_read_and_left_open(towns, opened, tmp_path):
    model = gw.fit(towns)
    with opened(tmp_path / "model", "w") as stream:
        model.save(stream)
        assert not stream.closed
    with opened(tmp_path / "model", "r") as stream:
        assert gw.load(stream).summary() == model.summary()
        assert not stream.closed


def test_what_is_neither_a_path_nor_a_file_is_refused(towns):
    for call in (gw.load, gw.fit(towns).save):
        with pytest.raises(TypeError, match="a path, or a file object"):
            call(None)

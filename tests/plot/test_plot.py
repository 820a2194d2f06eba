import os
import subprocess
import sys
from io import BytesIO

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from drawn import labels, line, points
from matplotlib.figure import Figure
from scipy import sparse

import gradwalk as gw
from gradwalk.plot import _sample


@pytest.mark.parametrize("bias", [0, 7])
def test_the_loss_curve_frames_its_minimum(ax, pizzeria, bias):
    x, y = pizzeria.to_numpy().T
    assert gw.plot.loss_curve(pizzeria, bias=bias, ax=ax) is ax
    weights, losses = line(ax, "loss").T
    best = x @ (y - bias) / (x @ x)
    np.testing.assert_allclose(losses, [np.mean((x * w + bias - y) ** 2) for w in weights])
    np.testing.assert_allclose(line(ax, "minimum"), [[best, np.mean((x * best + bias - y) ** 2)]])
    assert weights[0] < 0 < best < weights[-1]
    assert ax.get_xlabel() == "weight of Reservations"


def test_the_published_pizza_minimum(ax, datasets):
    gw.plot.loss_curve(datasets / "perrotta" / "pizza.txt", None, np.linspace(-1, 4, 200), ax=ax)
    assert list(labels(ax)) == ["weight 1.84\nloss 69.1"]


def test_a_minimum_beyond_the_candidates_is_not_claimed(ax):
    gw.plot.loss_curve([1, 2], [2, 4], [5, 3, 4], ax=ax)
    np.testing.assert_allclose(line(ax, "lowest in this range"), [[3, 2.5]])


def test_the_loss_curve_takes_an_objective(ax):
    gw.plot.loss_curve([1, 1, 1], [1, 2, 9], loss=gw.Quantile(0.5), sample_weight=[1, 1, 5], ax=ax)
    np.testing.assert_allclose(line(ax, "minimum"), [[9, 15 / 14]], rtol=1e-5)


def test_a_long_history_is_thinned_to_true_points(ax, pizzeria):
    model = gw.train(pizzeria, iterations=5_000_000, lr=1e-5)
    steps, losses = line(gw.plot.history(model, ax=ax), "from 828 to 21.6 in 5,000,000 steps").T
    assert len(steps) < 2100
    assert (steps[0], steps[-1]) == (0, 5_000_000)
    np.testing.assert_array_equal(losses, np.append(model.history, model.loss)[steps.astype(int)])
    assert (ax.get_xscale(), ax.get_yscale()) == ("symlog", "log")


@pytest.mark.parametrize(("lr", "iterations"), [(0.005, 10_000), (0.005, 3), (1e200, 9), (1, 0)])
def test_the_history_of_a_divergence(ax, pizzeria, lr, iterations):
    with pytest.raises(gw.DivergenceError) as caught:
        gw.train(pizzeria, iterations=iterations, lr=lr)
    gw.plot.history(caught.value, ax=ax).figure.savefig(BytesIO())
    losses = line(ax, f"rate {lr:g} is above the stable limit, 0.0046056")[:, 1]
    np.testing.assert_array_equal(losses, [loss for loss in caught.value.history if loss < 1e100])


def test_the_descent_shows_the_walk_and_the_optimum(ax, pizzeria):
    model = gw.train(pizzeria, iterations=20_000, lr=0.001)
    gw.plot.descent(model, pizzeria, ax=ax)
    best = np.polyfit(*pizzeria.to_numpy().T, 1)
    np.testing.assert_array_equal(line(ax, "walk: 20,000 steps"), model.path)
    np.testing.assert_allclose(line(ax, "optimum"), [best])
    np.testing.assert_allclose(line(ax, "fit: 2 steps"), [[0, 0], best, best])
    for steps in (1, 10, 1000):
        then = gw.train(pizzeria, iterations=steps, lr=0.001)
        np.testing.assert_allclose(labels(ax)[f"step {steps:,}"], then.path[-1], rtol=0.01 * (steps > 48) + 1e-9)


@pytest.mark.parametrize("options", [{}, {"loss": gw.Huber(2), "l1": 0.5}, {"l2": 3}])
@pytest.mark.parametrize("ones", [False, True])
def test_each_contour_has_one_loss(ax, pizzeria, options, ones):
    x, y = pizzeria.to_numpy().T
    X = np.column_stack([x, np.ones(len(x))]) if ones else x
    gw.plot.descent(gw.train(X, y, fit_bias=not ones, **options), X, y, ax=ax)
    for contour in ax.collections[1].get_paths():
        losses = [
            gw.reference.loss(X.tolist(), y.tolist(), *(([a, b], 0) if ones else ([a], b)), **options)
            for a, b in contour.vertices[::25].tolist()
        ]
        np.testing.assert_allclose(losses, losses[0], rtol=0.01)


@pytest.mark.parametrize("options", [{}, {"l2": 1, "standardize": True}])
def test_a_bias_alone_descends_along_its_own_axis(ax, pizzeria, tmp_path, options):
    model = gw.train(pizzeria, formula="Pizzas ~ 1", lr=0.05, iterations=40, **options)
    gw.plot.descent(model, pizzeria, ax=ax)
    np.testing.assert_array_equal(line(ax, "walk")[:, 1], model.path[:, 0])
    np.testing.assert_allclose(line(ax, "optimum"), [[0, pizzeria["Pizzas"].mean()]])
    assert ax.get_ylabel() == "bias"
    gw.plot.save_panels(tmp_path / "panels.png", model, pizzeria)


def test_without_a_bias_the_optimum_is_on_the_axis(ax, pizzeria):
    x, y = pizzeria.to_numpy().T
    gw.plot.descent(gw.train(pizzeria, fit_bias=False), pizzeria, ax=ax)
    np.testing.assert_allclose(line(ax, "optimum at bias 0"), [[x @ y / (x @ x), 0]])
    assert ax.get_ylim()[1] > np.polyfit(x, y, 1)[1]


@pytest.mark.parametrize("by_name", [False, True])
def test_the_descent_uses_sample_weights(ax, pizzeria, rng, by_name):
    s = rng.uniform(0.1, 3, len(pizzeria))
    if by_name:
        table = pizzeria.assign(s=s)
        gw.plot.descent(gw.train(table, "Pizzas", sample_weight="s"), table, ax=ax)
    else:
        gw.plot.descent(gw.train(pizzeria, sample_weight=s), pizzeria, sample_weight=s, ax=ax)
    np.testing.assert_allclose(line(ax, "optimum"), [np.polyfit(*pizzeria.to_numpy().T, 1, w=np.sqrt(s))])


FORMS = {
    "lists": lambda table: (table["Reservations"].tolist(), table["Pizzas"].tolist()),
    "series": lambda table: (table["Reservations"], table["Pizzas"]),
    "frame": lambda table: (table[["Pizzas", "Reservations"]],),
    "frame and array": lambda table: (table[["Reservations"]], table["Pizzas"].to_numpy()),
    "another target": lambda table: (table.rename(columns={"Pizzas": "sold"}), "sold"),
    "sparse": lambda table: (sparse.csr_array(table[["Reservations"]].to_numpy()), table["Pizzas"]),
    "dask frame": lambda table: (dd.from_pandas(table, npartitions=3),),
    "dask arrays": lambda table: tuple(da.from_array(column, 7) for column in table.to_numpy().T),
}


@pytest.mark.parametrize("form", FORMS)
def test_predictions_show_the_rows_the_line_and_the_band(ax, pizzeria, form):
    model = gw.fit(pizzeria)
    gw.plot.predictions(model, *FORMS[form](pizzeria), ax=ax)
    np.testing.assert_array_equal(points(ax), pizzeria)
    x, y = line(ax, "the line").T
    np.testing.assert_allclose(y, np.polyval(np.polyfit(*pizzeria.to_numpy().T, 1), x))
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((model.predict_interval(1)[0], model.predict_interval(25)[1]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Reservations", "Pizzas")


def test_several_features_and_unusable_rows(rng):
    table = pd.DataFrame({"a": rng.normal(size=40), "kind": list("pq") * 20, "y": rng.normal(size=40)})
    model = gw.fit(table)
    y, predicted = table["y"].to_numpy()[2:].copy(), model.predict(table)[2:]
    table.loc[0, "kind"], table.loc[1, "y"] = "unseen", np.nan
    expected = {gw.plot.predictions: (y, predicted), gw.plot.residuals: (predicted, y - predicted)}
    for plot, columns in expected.items():
        with pytest.warns(gw.DataWarning, match="unseen"):
            ax = plot(model, table, ax=Figure().add_subplot())
        np.testing.assert_allclose(points(ax), np.column_stack(columns))


def test_names_are_plain_text(ax):
    table = pd.DataFrame({r"$\nope$": ["$a^$", "$b_$"] * 3, "$ per $": [1, 5, 2, 6, 3, 7]})
    gw.plot.predictions(gw.fit(table), table, ax=ax).figure.savefig(BytesIO())  # a formula would not parse
    assert (ax.get_xlabel(), ax.get_ylabel()) == tuple(table.columns)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["$a^$", "$b_$"]


def test_a_date_is_shown_as_one(ax):
    table = pd.DataFrame({"day": pd.date_range("2001-01-01", periods=5, freq="YS"), "y": [1, 3, 2, 5, 4]})
    gw.plot.predictions(gw.fit(table, features="day"), table, ax=ax)
    assert "2003" in [tick.get_text() for tick in ax.get_xticklabels()]


@pytest.mark.parametrize("in_file", [False, True])
def test_many_rows_give_an_even_and_repeatable_sample(tmp_path, monkeypatch, in_file):
    monkeypatch.setattr(_sample, "MOST_ROWS", 20_000)
    x = np.arange(400_000)
    data = (x, x % 7)
    if in_file:
        pd.DataFrame({"x1": x, "y": x % 7}).to_csv(tmp_path / "rows.csv", index=False)
        data = (gw.scan(tmp_path / "rows.csv"),)
    model = gw.fit(x, x % 7)
    first, second = (gw.plot.predictions(model, *data, ax=Figure().add_subplot()) for _ in range(2))
    assert "10,000 of 400,000 rows" in first.get_xlabel()
    np.testing.assert_array_equal(points(first), points(second))
    np.testing.assert_array_equal(points(first)[:, 0] % 7, points(first)[:, 1])
    np.testing.assert_allclose(np.histogram(points(first)[:, 0], 10)[0], 1000, rtol=0.15)
    assert len(_sample.as_seen_by(model, *(*data, None)[:2]).y) == 20_000


MODELS = {
    "no steps": lambda x, y: (gw.train(x, y, iterations=0), x, y),
    "quantile": lambda x, y: (gw.fit(x, y, loss=gw.Quantile(0.9), fit_bias=False), x, y),
    "huber": lambda x, y: (gw.fit(x, y, loss="huber", l1=0.1), x, y),
    "climb": lambda x, y: (gw.hill_climb(x, y), x, y),
    "exact": lambda x, y: (gw.train(x, 2 * x, iterations=200, fit_bias=False), x, 2 * x),
    "all zero": lambda x, y: (gw.fit(0 * x, 0 * y), 0 * x, 0 * y),
    "one row": lambda x, y: (gw.fit(x[:1], y[:1]), x[:1], y[:1]),
    "far from zero": lambda x, y: (gw.fit(x + 1e9, y), x + 1e9, y),
    "sparse": lambda x, y: (gw.fit(X := sparse.diags_array(x).tocsr(), y, l2=1), X, y),
}


@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", MODELS)
def test_panels_for_any_model(tmp_path, pizzeria, kind):
    gw.plot.save_panels(tmp_path / "panels.svg", *MODELS[kind](*pizzeria.to_numpy(float).T))
    image = (tmp_path / "panels.svg").read_text("utf-8")
    titles = ["Residuals", "Loss by iteration", "The descent", "Normal Q–Q", "Coefficients", "Importance", "Influence"]
    expected = titles[:3] if kind in ("no steps", "climb", "exact") else ["Residuals", "Normal Q–Q", "Coefficients"]
    expected += {"sparse": ["Importance"], "far from zero": ["Influence"]}.get(kind, [])
    assert [title for title in titles if f"<!-- {title}" in image] == expected


def test_panels_do_not_repeat_the_warning_about_gaps(tmp_path):
    table = pd.DataFrame({"x": [1, 2, 3, np.nan], "y": [2, 3, 5, 7]})
    with pytest.warns(gw.DataWarning):
        model = gw.fit(table, sample_weight=[1, 2, 1, 2])
    gw.plot.save_panels(tmp_path / "panels.svg", model, table)


def test_a_loaded_model_has_no_walk_to_show(tmp_path, pizzeria):
    gw.train(pizzeria).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    for plot, data in ((gw.plot.history, ()), (gw.plot.descent, (pizzeria,))):
        with pytest.raises(ValueError, match="train it again"):
            plot(model, *data)
    gw.plot.save_panels(tmp_path / "panels.PDF", model, pizzeria)
    assert (tmp_path / "panels.PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, table: gw.plot.image_format("plot.jpg"), r"\.png, \.svg or \.pdf"),
        (lambda model, table: gw.plot.loss_curve(np.eye(2), [1, 2]), "exactly one feature"),
        (lambda model, table: gw.plot.loss_curve(table, candidates=[]), "candidates is empty"),
        (lambda model, table: gw.plot.descent(gw.fit(np.eye(2), [1, 2]), np.eye(2), [1, 2]), "has 3"),
        (lambda model, table: gw.plot.residuals(model, np.eye(2), [1, 2]), "2 feature"),
        (lambda model, table: gw.plot.residuals(model, [1, 2], [1, np.nan]), "NaN at row 1"),
        (lambda model, table: gw.plot.residuals(model, [1, 2]), "give y"),
        (lambda model, table: gw.plot.residuals(model, table, [1, 2]), "lengths differ"),
        (lambda model, table: gw.plot.residuals(model, table, np.ones(31)), "lengths differ"),
        (lambda model, table: gw.plot.residuals(model, table[["Reservations"]]), "Pizzas"),
        (lambda model, table: gw.plot.residuals(model, table.assign(Pizzas=np.nan)), "nothing to plot"),
    ],
)
def test_bad_input(pizzeria, call, message):
    with pytest.raises(ValueError, match=message):
        call(gw.fit(pizzeria), pizzeria)


def test_pyplot_loads_only_for_a_figure_of_its_own(tmp_path, root):
    script = """if True:
        import sys, gradwalk as gw
        data, image = sys.argv[1:]
        gw.plot.save_panels(image, gw.fit(data), data)
        assert "matplotlib.pyplot" not in sys.modules
        assert gw.plot.loss_curve(data).figure.number == 1
    """
    command = [sys.executable, "-c", script, root / "data" / "pizzeria.txt", tmp_path / "panels.png"]
    subprocess.run(command, check=True, env=os.environ | {"MPLBACKEND": "agg"})
    assert (tmp_path / "panels.png").read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "gradwalk.plot")
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[plot\]"'):
        import gradwalk.plot  # noqa: F401


def test_a_curve_and_both_bands_go_beyond_the_rows_as_far_as_its_domain_does(ax, rng):
    x = np.linspace(0.1, 10, 20)
    table = {"x": x, "y": np.log(x) + rng.normal(size=20)}
    model = gw.fit(table, formula="y ~ poly(log(x), 9)")
    gw.plot.predictions(model, table, ax=ax)
    grid = line(ax, "the curve")[:, 0]
    assert (grid.min(), grid.max() > 10.5) == (0.1, True)
    for band, kind in zip(ax.collections[1:], ["observation", "mean"], strict=True):
        assert band.get_paths()[0].vertices[:, 1].max() == model.predict_interval({"x": grid}, kind=kind)[1].max()
    assert np.ptp(ax.get_ylim()) <= 2.001 * np.ptp(table["y"])

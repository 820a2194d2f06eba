"""Several descents on one plot, their minimum, their validation loss, and those that diverge."""

from io import BytesIO

import numpy as np
import pytest
from drawn import illegible, labels, legend, line, new_axes
from matplotlib import style
from matplotlib.colors import to_rgb

import gradwalk as gw

RATES = (0.0001, 0.0003, 0.001, 0.003, 0.0045)


def outcome(*data, **options):
    try:
        return gw.train(*data, **options)
    except gw.DivergenceError as error:
        return error


@pytest.fixture(params=["history", "descent"])
def plot(request, pizzeria):
    data = (pizzeria,) if request.param == "descent" else ()
    return lambda runs, **options: getattr(gw.plot, request.param)(runs, *data, **options)


@pytest.mark.parametrize("one_by_one", [False, True])
def test_each_run_has_its_own_colour_and_label(plot, ax, pizzeria, one_by_one):
    runs = [gw.train(pizzeria, iterations=200, lr=lr) for lr in RATES]
    for given in runs if one_by_one else [runs]:
        plot(given, ax=ax)
    assert legend(ax)[:5] == [f"rate {lr}" for lr in RATES]
    assert len(set(legend(ax))) == len(legend(ax))
    assert len({each.get_color() for each in ax.lines if each.get_label().startswith("rate")}) == 5
    assert len(ax.collections) <= 2  # the contours are drawn once
    for lr, run in zip(RATES, runs, strict=True):
        assert line(ax, f"rate {lr}")[-1, 1] in (run.loss, run.bias)
    assert illegible(ax) == []


def test_labels_come_from_the_user_first_and_stay_text(plot, pizzeria):
    slow, fast = (gw.train(pizzeria, lr=lr) for lr in (0.0001, 0.001))
    ax = plot({r"$\nope$": slow, "_hidden": fast, 0.1 + 0.2: fast}, ax=new_axes())
    ax.figure.savefig(BytesIO())
    assert [text.strip() for text in legend(ax)[:3]] == [r"$\nope$", "_hidden", "0.3"]
    assert legend(plot([slow, fast], label=["a", "b"], ax=new_axes()))[:2] == ["a", "b"]

    ax = plot(slow, label="mine", ax=new_axes())
    assert legend(plot(fast, ax=ax))[:2] == ["mine", "rate 0.001"]
    ax.lines[1].set_label("set by hand")
    assert legend(plot(fast, label="third", ax=ax))[:3] == ["mine", "set by hand", "third"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {"optimizer": gw.Adam()}, ["plain", "Adam"]),
        ({"batch_size": 4}, {"batch_size": 8, "standardize": True}, ["batches of 4", "batches of 8, standardized"]),
        ({"iterations": 5}, {"iterations": 50}, ["5 steps", "50 steps"]),
        ({}, {}, ["model 1", "model 2"]),
    ],
)
def test_default_labels_say_what_differs(plot, ax, pizzeria, first, second, expected):
    runs = [gw.train(pizzeria, lr=0.001, **options) for options in (first, second)]
    assert legend(plot(runs, ax=ax))[:2] == expected


def test_a_blow_up_leaves_the_stable_runs_readable(plot, ax, pizzeria):
    plot([outcome(pizzeria, lr=lr) for lr in (0.001, 0.005, 1e200)], ax=ax).figure.savefig(BytesIO())
    assert legend(ax)[:3] == ["rate 0.001", "rate 0.005 (diverges)", "rate 1e+200 (diverges)"]
    assert ax.get_ylim()[1] < 100 * line(ax, "rate 0.001")[:, 1].max()


@pytest.mark.parametrize("options", [{"lr": 0.005}, {"lr": 0.1}, {"lr": 0.01, "batch_size": 2}])
def test_the_descent_of_a_blow_up_frames_its_first_swing(ax, pizzeria, options):
    error = outcome(pizzeria, **options)
    gw.plot.descent(error, pizzeria, ax=ax)
    path = line(ax, "rate")
    np.testing.assert_array_equal(path[:2], error.path[:2])
    assert ax.get_xlim()[0] < path[1, 0] < ax.get_xlim()[1] < 1000
    assert "start" in labels(ax)


def test_a_zigzag_never_pauses(ax, pizzeria):
    gw.plot.descent(gw.train(pizzeria, iterations=5000, lr=0.00457), pizzeria, ax=ax)
    swings = np.diff(line(ax, "walk")[:, 0])
    wide = np.abs(swings) > 0.2
    assert wide.sum() > 100
    assert (swings[wide][1:] * swings[wide][:-1] < 0).all()
    assert not wide[wide.argmin() :].any()


def test_the_history_marks_the_minimum_that_the_walk_missed(ax, pizzeria):
    gw.plot.history(gw.train(pizzeria, iterations=20, lr=0.001), ax=ax)
    x, y = pizzeria.to_numpy().T
    least = np.mean((np.polyval(np.polyfit(x, y, 1), x) - y) ** 2)
    np.testing.assert_allclose(line(ax, "minimum: 21.6")[:, 1], least)
    assert ax.get_ylim()[0] < least


def test_an_unknown_minimum_is_not_claimed(ax, pizzeria):
    gw.plot.history(gw.train(pizzeria, iterations=20, loss=gw.Huber(1)), ax=ax)
    assert not any("minimum" in text for text in legend(ax))


def test_the_history_shows_validation_loss_and_its_lowest(ax, rng):
    X = rng.normal(size=(60, 40))
    model = gw.train(X, X[:, 0] + rng.normal(size=60), iterations=500, validation=0.25)
    gw.plot.history(model, ax=ax)
    curve = np.column_stack([model.validation_steps, model.validation_history])
    np.testing.assert_array_equal(line(ax, "validation loss"), curve)
    np.testing.assert_array_equal(line(ax, "its lowest"), curve[[model.validation_history.argmin()]])
    assert ax.get_ylim()[1] > model.validation_history.max()


def test_mini_batches_are_drawn_faintly_under_their_average(ax, pizzeria):
    model = gw.train(pizzeria, batch_size=1, epochs=50, standardize=True)
    gw.plot.history(model, ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata()[:-1], model.history)
    np.testing.assert_allclose(line(ax, "from")[-5:, 1], model.loss, rtol=0.25)


def test_contours_follow_a_standardized_penalty(ax, pizzeria):
    x, y = pizzeria.to_numpy().T
    model = gw.train(pizzeria, l2=1, standardize=True)
    gw.plot.descent(model, pizzeria, ax=ax)
    np.testing.assert_allclose(line(ax, "optimum"), model.path[-1:], rtol=1e-6)
    for contour in ax.collections[1].get_paths():
        losses = [np.mean((w * x + b - y) ** 2) + (w * x.std()) ** 2 for w, b in contour.vertices[::25]]
        np.testing.assert_allclose(losses, losses[0], rtol=0.01)


def test_bad_runs_are_refused(plot, pizzeria):
    model = gw.train(pizzeria)
    for runs, options, message in [
        ([], {}, "there are 0"),
        ([model] * 31, {}, "1 to 30"),
        ([model] * 2, {"label": "a"}, "1 text"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot(runs, **options)
    with pytest.raises(TypeError, match="not a str"):
        plot("model.json")


def test_the_references_blow_up_has_a_history_but_no_path(ax):
    with pytest.raises(gw.DivergenceError) as caught:
        gw.reference.train([1, 2], [2, 4], lr=1)
    assert line(gw.plot.history(caught.value, ax=ax), "rate 1")[0, 1] == 10
    with pytest.raises(ValueError, match="holds no path"):
        gw.plot.descent(caught.value, [1, 2], [2, 4])


@pytest.mark.parametrize("start", [None, ([1.0], 2.0)])
def test_with_batches_the_legend_starts_from_the_loss_of_all_the_rows(ax, pizzeria, start):
    gw.plot.history(gw.train(pizzeria, batch_size=2, start=start), ax=ax)
    first = gw.train(pizzeria, iterations=1, start=start).history[0]
    assert any(text.startswith(f"from {first:,.0f} to") for text in legend(ax))


def test_the_optimum_names_its_coordinates(ax):
    x = np.arange(10.0)
    y = 135 * x + 71_270
    gw.plot.descent(gw.train(x, y), x, y, ax=ax)
    assert "weight 135\nbias 71,270" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("name", ["descent", "history", "loss_curve", "predictions", "residuals", "qq", "influence"])
def test_lines_and_labels_show_under_the_dark_style(pizzeria, name):
    walk, best = gw.train(pizzeria), gw.fit(pizzeria)
    data = {"descent": (walk, pizzeria), "history": (walk,), "loss_curve": (pizzeria,)}.get(name, (best, pizzeria))
    with style.context("dark_background"):
        ax = getattr(gw.plot, name)(*data, ax=new_axes())
    lines = [each.get_color() for each in ax.lines if each.get_linestyle() != "None" and len(each.get_xdata()) > 1]
    leaders = [text.arrow_patch.get_edgecolor() for text in ax.texts if text.arrow_patch]
    assert min(sum(to_rgb(colour)) for colour in [*lines, *leaders, *(text.get_color() for text in ax.texts)]) > 1

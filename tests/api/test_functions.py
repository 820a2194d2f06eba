from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import LOSSES, noisy
from scipy import sparse

import gradwalk as gw


@pytest.mark.parametrize("module", [gw, gw.reference])
def test_one_example_gives_a_float(module):
    assert module.predict(20, 1.5, 2) == 32
    assert module.predict([1, 2], [3, 4]) == 11
    assert list(module.predict([1, 2], [3])) == [3, 6]
    assert list(module.predict([[1, 2]], [3, 4])) == [11]
    assert type(module.predict([1, 2], [3, 4])) is float


@pytest.mark.parametrize("module", [gw, gw.reference])
def test_a_column_of_targets_never_broadcasts(module):
    assert module.loss([1, 2, 3], [[2], [4], [7]], 2) == pytest.approx(1 / 3)


def test_integers_never_overflow():
    big = np.array([4_000_000_000, 5_000_000_000])
    assert gw.loss(big, -big, 1) == pytest.approx(8.2e19)
    assert gw.loss(np.uint8([200]), np.uint8([255]), 1) == 55**2
    assert gw.loss([10**30], [Decimal(0)], 1) == pytest.approx(1e60)


def test_tables_serve_too():
    frame = pd.DataFrame({"x": [1, 2, 3], "s": [1, 1, 2], "y": [2, 4, 7]})
    assert gw.loss(frame, "y", 2, sample_weight="s") == 0.5
    assert gw.loss(frame[["x"]], frame.y, 2) == gw.loss(frame.x, frame.y, 2) == pytest.approx(1 / 3)
    with pytest.raises(ValueError, match="'x'"):
        gw.loss(frame.assign(x=[1, np.nan, 3])[["x", "y"]], "y", 2)


@pytest.mark.parametrize("loss", LOSSES)
def test_loss_curve_is_the_loss_at_each_candidate(loss, rng):
    X, y = noisy(rng, 50, 1)
    options, candidates = {"loss": loss, "l1": 0.1, "l2": 0.2, "sample_weight": y**2}, np.linspace(-3, 3, 13)
    expected = [gw.reference.loss(X, y, w, 1.5, **options) for w in candidates]
    assert_allclose(gw.loss_curve(X, y, candidates, 1.5, **options), expected, rtol=1e-12)


def test_loss_curve_keeps_its_digits_at_the_bottom():
    x = np.arange(1e6, 1e6 + 9)
    assert_allclose(gw.loss_curve(x, 2 * x, [2, 2 + 2**-30]), [0, np.mean(x**2) * 2**-60], rtol=1e-6, atol=1e-18)


def test_published_losses(datasets):
    x, y = gw.read(datasets / "perrotta/pizza.txt").to_numpy().T
    curve = gw.loss_curve(x, y, np.linspace(-1, 4, 501))
    assert (curve.argmin(), curve.min()) == (284, pytest.approx(69.1239466667))
    x, y = gw.read(datasets / "ng/ex1data1.txt").to_numpy().T
    assert gw.loss(x, y, 0, 0, loss="half_squared") == pytest.approx(32.072733877455676, rel=1e-13)
    assert gw.loss(x, y, 2, -1, loss="half_squared") == pytest.approx(54.24245508201238, rel=1e-13)


CALLS = {
    "loss": lambda X, y, **options: gw.loss(X, y, [0, 0], **options),
    "train": gw.train,
    "fit": gw.fit,
    "quantile": lambda X, y, **options: gw.fit(X, y, **{"loss": gw.Quantile(0.5)} | options),
}
X, Y = [[1, 2], [3, 4], [5, 7]], [1, 2, 3]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[1, 2], [3, np.nan], [5, 6]], Y, {}, "X has NaN at row 1, column 1"),
        (np.array([[1, 2], [3, 4], [-np.inf, 6]]), np.ones(3), {}, "X has infinity at row 2, column 0"),
        (sparse.csr_array([[1, 0], [0, 0], [0, np.nan]]), Y, {}, "X has NaN at row 2, column 1"),
        (X, [1, np.nan, 3], {}, "y has NaN at row 1"),
        (np.empty((0, 2)), np.empty(0), {}, "no rows"),
        (np.empty((3, 0)), Y, {}, "no columns"),
        (X, [1, 2], {}, "X has 3 rows, but y has 2"),
        ([[1, 2], [3], [4, 5]], Y, {}, "ragged: row 1 has length 1"),
        ([[1, 2], [3, "4"], [5, 6]], Y, {}, "the text '4' at row 1, column 1"),
        ([[1, 2], [3, None], [5, 6]], Y, {}, "None at row 1, column 1"),
        (np.array(X) * 1j, Y, {}, "complex"),
        (np.array(X, "M8[D]"), np.ones(3), {}, "dates"),
        (np.ma.masked_equal(X, 4), Y, {}, "masked value at row 1, column 1"),
        (np.ones((3, 2, 2)), Y, {}, "dimensions"),
        (X, X, {}, "single column"),
        (X, None, {}, "give y"),
        (np.array(X) * 1e200, np.array(Y) * 1e200, {"loss": "squared"}, "too large"),
        (X, Y, {"sample_weight": [1, -1, 1]}, "negative value -1 at row 1"),
        (X, Y, {"sample_weight": [1, np.inf, 1]}, "infinity at row 1"),
        (X, Y, {"sample_weight": [0, 0, 0]}, "zero for every row"),
        (X, Y, {"sample_weight": [1, 1]}, "sample_weight has 2"),
        (X, Y, {"sample_weight": X}, "single column"),
        (X, Y, {"l1": -1}, "l1 must be 0 or more"),
        (X, Y, {"l2": np.nan}, "l2 must be"),
        (X, Y, {"loss": "absolute"}, "loss must be"),
    ],
)
def test_bad_input_names_its_cause(call, X, y, options, message):
    with pytest.raises(ValueError, match=message):
        CALLS[call](X, y, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gw.train(X, Y, lr=0), "learning rate, must be positive"),
        (lambda: gw.train(X, Y, iterations=-1), "iterations must be a whole number"),
        (lambda: gw.train(X, Y, iterations=10**12), "from 0 to 1,000,000,000"),
        (lambda: gw.train(X, Y, start=([1], 0)), "2 feature"),
        (lambda: gw.train(X, Y, start=([1, 1], 1), fit_bias=False), "holds the bias at zero"),
        (lambda: gw.train(X, Y, loss="huber"), "in fit alone"),
        (lambda: gw.train(X, Y, loss=gw.Quantile(0.5)), "give lr"),
        (lambda: gw.hill_climb(X, Y, step=-1), "step must be positive"),
        (lambda: gw.fit(X, Y, drop=["x1"]), "X is not one"),
        (lambda: gw.fit(np.array(X) * 1e-200, Y), "column 0 of X are too small"),
        (lambda: gw.loss(X, Y, [1, np.nan]), "weights must be finite"),
        (lambda: gw.loss(X, Y, [1, 2, 3]), "2 feature"),
        (lambda: gw.loss_curve(X, Y, [1]), "exactly one feature"),
        (lambda: gw.predict([[1, np.nan]], [0, 0]), "NaN at row 0, column 1"),
        (lambda: gw.fit([-1e-170, 0, 1e-170], Y), "too small"),
        (lambda: gw.fit(X, Y, sample_weight=[1e-305] * 3), "sample weights are too small"),
        (lambda: gw.fit(X, Y, l1=10**400), "finite"),
        (lambda: gw.fit(X, Y, loss=gw.Huber(1), start=([1e200] * 2, 0)), "too large"),
        (lambda: gw.loss_curve(Y, Y, [1e200]), "too large"),
        (lambda: gw.gradient(np.array(X) * 1e200, np.array(Y) * 1e150, [0, 0]), "too large"),
        (lambda: gw.predict(sparse.csr_array([[1.0, 0]]), [1, np.nan]), "weights must be finite"),
        (lambda: gw.fit(X, Y).score(X, [1, np.nan, 3]), "y must be finite, but entry 1"),
        (lambda: gw.Quantile(1), "between 0 and 1"),
        (lambda: gw.Huber(0), "positive"),
    ],
)
def test_bad_settings_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_misspelt_option_is_a_type_error():
    with pytest.raises(TypeError, match="'L2'"):
        gw.fit(X, Y, L2=1)


@pytest.mark.parametrize("call", CALLS)
def test_the_first_bad_row_is_named_across_blocks(call):
    X = np.ones((400_000, 2))
    X[[250_001, 399_999], 1] = np.nan
    with pytest.raises(ValueError, match="row 250001, column 1"):
        CALLS[call](X, np.ones(len(X)))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, sparse.bsr_array])
@pytest.mark.parametrize(("part", "at", "value"), [("indices", 1, 99), ("indices", 1, -1), ("indptr", 1, 99)])
def test_malformed_sparse_indices_are_refused(form, part, at, value):
    X = form(np.eye(3))
    getattr(X, part)[at] = value
    with pytest.raises(ValueError, match="malformed sparse"):
        gw.loss(X, Y, [1, 1, 1])


def test_malformed_coordinates_are_refused():
    X = sparse.coo_array(np.eye(3))
    X.row[1] = 99
    with pytest.raises(ValueError, match="malformed sparse"):
        gw.loss(X, Y, [1, 1, 1])


def test_repeated_sparse_entries_add_up_and_are_left_as_they_were():
    X = sparse.csr_array(([1.0, 2, 5, 6], [0, 0, 0, 0], [0, 2, 3, 4]), shape=(3, 1))
    assert gw.fit(X, [7, 11, 13]).weights == pytest.approx([2])
    assert X.data.tolist() == [1, 2, 5, 6]


def test_sample_weights_whose_sum_overflows_are_refused():
    with pytest.raises(ValueError, match="too large"):
        gw.loss(np.ones((64, 3)), np.full(64, 1e-3), np.zeros(3), sample_weight=np.full(64, 1e307))


def test_arrays_marked_with_their_byte_order():
    x, y, w, grid = (np.array(each, np.dtype(float).newbyteorder("<")) for each in ([1, 2], [2, 5], [2], [2, 3]))
    assert gw.loss(x, y, w, sample_weight=x) == pytest.approx(2 / 3)
    assert gw.loss_curve(x, y, grid).tolist() == pytest.approx([0.5, 1])
    assert gw.fit(x, y, sample_weight=x, start=(w, 0)).bias == pytest.approx(-1)


@pytest.mark.parametrize("name", gw.__all__)
def test_every_public_name_loads(name):
    assert getattr(gw, name).__name__.rpartition(".")[2] == name

"""A matrix of codes must answer every question as its dummy columns do. So must sums by label, for each storage."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gradwalk as gw
from gradwalk._columns.functions import Distribution, Spline
from gradwalk._objective.losses import SQUARED
from gradwalk._rows.blocks import Block
from gradwalk._rows.coded import BASELINE, Basis, CodedTerm
from gradwalk._rows.labels import MomentsByLabel, label_sums
from gradwalk._rows.line import Line
from gradwalk._rows.moments import MomentsOf, moments
from gradwalk._rows.questions import ExactLossAt, LossAt, Predictions
from gradwalk._rows.term_matrix import TermMatrix
from gradwalk._sources.memory import InMemory


def generated(n, numbers=3):
    rng = np.random.default_rng(n)
    nearly_constant = np.where(rng.random(n) < 0.01, 0, 1)
    columns = [
        rng.normal(size=n) + 1e4,
        CodedTerm(rng.integers(BASELINE, 4, n), 4),
        *rng.normal(size=(numbers - 1, n)),
        CodedTerm(nearly_constant, 2),
        CodedTerm(np.zeros(n, int), 1),
    ]
    return TermMatrix(columns, n), rng.normal(size=n), rng.integers(0, 4, n) / 2


@pytest.mark.parametrize("n", [7, 1000, 70_001])
@pytest.mark.parametrize("weighted", [False, True])
def test_answers_are_those_of_dummy_columns(n, weighted):
    X, y, s = generated(n)
    coded, dense = (InMemory(Block.of(each, y, s if weighted else None)) for each in (X, X.toarray()))
    for full in (False, True):
        ours, theirs = moments(coded, full=full), moments(dense, full=full)
        assert_allclose(ours.mean, theirs.mean, rtol=1e-12, atol=1e-14)
        assert_allclose(ours.covariance, theirs.covariance, atol=1e-13)
        assert ours.x.variance[-1] == 0
    point = Line(np.linspace(-1, 1, X.shape[1] + 1))
    assert_allclose(coded.reduce(LossAt(SQUARED, point)).vector, dense.reduce(LossAt(SQUARED, point)).vector, 1e-11)
    exact = ExactLossAt(SQUARED, point)
    assert_allclose(coded.reduce(exact).sum(axis=0), dense.reduce(exact).sum(axis=0), 1e-14)


def test_fit_train_and_predict():
    X, y, _ = generated(500)
    dense = X.toarray()
    assert_allclose(gw.fit(X, y, l2=0.1).weights, gw.fit(dense, y, l2=0.1).weights, atol=1e-12)
    options = {"iterations": 20, "lr": 1e-9, "loss": gw.Huber(1.0)}
    model = gw.train(X, y, **options)
    assert_allclose(model.weights, gw.train(dense, y, **options).weights, atol=1e-15)
    assert_allclose(gw.predict(X, model.weights, 1.0), dense @ model.weights + 1)


def test_selection_and_conversion():
    X, _, _ = generated(50)
    dense = X.toarray()
    assert_array_equal(X.tocsr().toarray(), dense)
    assert_array_equal(X[[4, 2, 2]].toarray(), dense[[4, 2, 2]])
    assert_array_equal(X[:, [0, 2, 4, 6, 8]].toarray(), dense[:, [0, 2, 4, 6, 8]])
    assert_array_equal(TermMatrix.stack([X[:9], X[np.arange(50) >= 9]]).toarray(), dense)
    assert_array_equal(pickle.loads(pickle.dumps(X)).toarray(), dense)


def test_an_unseen_level_gets_the_average_effect():
    X = TermMatrix(
        [CodedTerm(np.array([0, 2, BASELINE]), 2, bases=(Basis(2, np.array([[0.25, 0.5]])),)), np.ones(3)], 3
    )
    weights = np.array([4.0, 10, 100])
    for predicted in (gw.predict(X, weights, 0.0), X @ weights, X.toarray() @ weights, X.tocsr() @ weights):
        assert_array_equal(predicted, [104, 106, 100])


def test_a_bad_value_is_named_by_its_feature():
    X, y, _ = generated(50)
    X.numbers[5][17] = np.nan
    with pytest.raises(ValueError, match="NaN at row 17, column 5"):
        gw.fit(X, y)


STORAGES = {"coded": lambda X: X, "dense": lambda X: X.toarray(), "sparse": lambda X: sparse.csr_array(X.toarray())}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("n", "numbers", "count"), [(300, 2, 40), (40_000, 3, 9), (20_000, 20, 4)])
def test_sums_by_label(storage, n, numbers, count):
    X, y, s = generated(n, numbers)
    labels = np.random.default_rng(0).integers(-1, count - 1, n).astype(np.int32)  # the last label has no rows
    block = Block.of(STORAGES[storage](X), y, s)
    block.labels = {"group": labels}
    source, z = InMemory(block), np.column_stack([X.toarray(), y])
    origin = z[0, :-1].copy()
    sums = label_sums(block, labels, count, y, origin)
    found = source.reduce(MomentsByLabel("group", count))
    for label in range(count):
        rows = labels == label
        assert_allclose(sums.x[label], y[rows] @ (z[rows, :-1] - origin), atol=1e-7)
        assert_allclose(sums.total[label], y[rows].sum())
        assert (found[label].rows, found[label].counted) == (rows.sum(), (s[rows] > 0).sum())
        if s[rows].any():
            assert_allclose(found[label].mean, np.average(z[rows], 0, s[rows]), 1e-12, 1e-14)
            assert_allclose(found[label].covariance, np.cov(z[rows].T, aweights=s[rows], ddof=0), atol=1e-12)


def crossed_terms(n):
    """A curve, a number by a category, and their product, with the dense features that they stand for."""
    rng = np.random.default_rng(n)
    basis = Basis(0, rng.normal(size=(7, 5)))
    curve = CodedTerm(rng.integers(0, 4, n, np.int32), 5, rng.random((4, n)), (0, 1, 2, 3), (basis,))
    category = CodedTerm(rng.integers(BASELINE, 3, n, np.int32), 3)
    numbers = CodedTerm.of_numbers(rng.normal(size=(2, n)))
    nearly_constant = CodedTerm(np.zeros(n, np.int32), 1, 1e7 + rng.normal(size=(1, n)))
    pairs = [(curve, category), (category, numbers), (numbers, category), (curve, curve.take(np.arange(n)[::-1]))]
    dense = [(slow.toarray()[:, :, None] * fast.toarray()[:, None]).reshape(n, -1) for fast, slow in pairs]
    x = rng.normal(size=n)
    X = TermMatrix([curve, x, *(fast.times(slow) for fast, slow in pairs), nearly_constant], n)
    return (
        X,
        np.column_stack([curve.toarray(), x, *dense, nearly_constant.values[0]]),
        rng.normal(size=n),
        rng.random(n),
    )


@pytest.mark.parametrize("n", [5, 3001])
def test_products_of_terms_answer_as_their_features_do(n):
    X, dense, y, s = crossed_terms(n)
    point, chosen = Line(np.linspace(-1, 1, X.shape[1] + 1)), [1, 5, 6, 8, 22, 23, 40]
    assert_allclose(X.toarray(), dense, atol=1e-13)
    assert_allclose(X.tocsr().toarray(), dense, atol=1e-13)
    assert_allclose(X[:, chosen].toarray(), dense[:, chosen], atol=1e-13)
    assert_allclose(X @ point.weights, dense @ point.weights)
    assert_allclose(gw.predict(X, point.weights), dense @ point.weights)
    ours, theirs = (InMemory(Block.of(each, y, s)) for each in (X, dense))
    for full in (False, True):
        assert_allclose(moments(ours, full=full).covariance, moments(theirs, full=full).covariance, 1e-9, 1e-10)
    for question in (LossAt(SQUARED, point), ExactLossAt(SQUARED, point)):
        found, right = (np.reshape(each.reduce(question), (-1, X.shape[1] + 3)).sum(axis=0) for each in (ours, theirs))
        assert_allclose(found, right, 1e-9)


@pytest.mark.parametrize("pieces", [3, 30])
def test_the_moments_of_splines_with_few_and_many_knots(rng, pieces):
    x, y, s = rng.normal(size=(2, 2501)), rng.normal(size=2501), rng.random(2501)
    X = TermMatrix([Spline.of(Distribution.of(each), pieces).columns(each) for each in x], len(y))
    expected = np.cov(np.column_stack([X.toarray(), y]).T, aweights=s, ddof=0)
    assert_allclose(MomentsOf().answer(Block.of(X, y, s)).covariance, expected, atol=1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_predictions_notice_a_value_out_of_bounds(rng, order, dtype):
    X, w = np.asarray(rng.integers(-3, 4, (30_001, 3)), dtype, order), np.array([1.0, 0, 2])
    question = Predictions(w, 0.5, np.empty(len(X)), np.array([[-3.0, -3, -3], [3, 3, 5]]))
    for row, column, value, within in (0, 2, 5, True), (-1, 1, 4, False), (777, 0, -4, False):
        changed = X.copy("K")
        changed[row, column] = value
        assert InMemory(Block.of(changed)).reduce(question) == within
        assert_array_equal(question.out, changed @ w + 0.5)


def labelled(X, y, s, labels):
    return InMemory(Block.of(X, y, s, labels={"group": labels})).reduce(MomentsByLabel("group", labels.max() + 1))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("columns", [1, 6, 7, 30, 300])
def test_moments_by_label_keep_their_digits_after_a_far_first_row(rng, columns, order):
    z, s, labels = rng.normal(size=(2003, columns + 1)), rng.random(2003), rng.integers(0, 3, 2003, np.int32)
    z += 1e6 * labels[:, None]
    z[0], s[0] = 1e12, 1e-40
    found = labelled(np.asarray(z[:, :-1], order=order), z[:, -1], s, labels)
    for label in range(3):
        rows = labels == label
        assert_allclose(found[label].covariance, np.cov(z[rows].T, aweights=s[rows], ddof=0), atol=1e-12)


@pytest.mark.parametrize("columns", [3, 300])
@pytest.mark.parametrize(
    ("spoilt", "value", "message"),
    [(0, np.nan, "X has NaN at row 77"), (2, -1, "negative value -1 at row 77"), (1, 1e300, "too large")],
)
def test_moments_by_label_name_a_bad_value(rng, columns, spoilt, value, message):
    arrays = rng.normal(size=(200, columns)), rng.normal(size=200), rng.random(200)
    arrays[spoilt][77] = value
    with np.errstate(all="ignore"), pytest.raises(ValueError, match=message):
        labelled(*arrays, np.arange(200, dtype=np.int32) % 2)

"""Every public call through every interface, on shapes from a fresh seed. SEED=n repeats a run."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearnex.linear_model import LinearRegression as Intelex

import gradwalk as gw

from . import features
from .files import output
from .harness import Target, close, geometric_mean, linear_data, normal_equations, race, seconds, shape, show

PREDICT_SCRIPT = """
import sys, json, pandas as pd
model, table = json.load(open(sys.argv[1])), pd.read_csv(sys.argv[2])
predicted = table.iloc[:, :-1] @ list(model["weights"].values()) + model["bias"]
predicted.rename("prediction").to_csv(sys.stdout, index=False)
"""
TINY = 1e-3  # seconds: a peer that is done sooner has spent most of its time on checks and calls
FORMS = {
    "array": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=0)[::2],
    "weighted": lambda X: X,
    "lists": np.ndarray.tolist,
    "frame": lambda X: pd.DataFrame(X).add_prefix("c"),
    "sparse": lambda X: sparse.csr_array(X * (np.abs(X) > 1.5)),
}


def line(fitted):
    ours = isinstance(fitted, gw.Model)
    return np.append(fitted.weights, fitted.bias) if ours else np.append(fitted.coef_, fitted.intercept_)


def plain(X):
    return X if sparse.issparse(X) else np.asarray(X)


def times(X, w):
    return X @ w.astype(X.dtype)


def measured(X, y, w, b, s, gradient=True):
    r = times(X, w)
    r += b - y
    pull = r / len(y) if s is None else r * (s / s.sum())
    return (pull @ r, 2 * (pull @ X), 2 * pull.sum()) if gradient else pull @ r


def walked(X, y, s, iterations=100, lr=0.05):
    """On XᵀX, the fastest way that NumPy has."""
    share = np.full(len(y), 1 / len(y), X.dtype) if s is None else s / s.sum()
    gram = X.T @ X / len(y) if s is None else (X.T * share) @ X
    mean = share @ X
    gram = np.block([[gram.toarray() if sparse.issparse(gram) else gram, mean[:, None]], [mean, 1]])
    pull, theta = np.append((share * y).astype(X.dtype) @ X, share @ y), np.zeros(len(gram))
    for _ in range(iterations):
        theta -= 2 * lr * (gram @ theta - pull)
    return theta


def calls(form, X, y, s):
    """For each call: ours, and its peers."""
    model, known = gw.fit(X, y, sample_weight=s), LinearRegression().fit(X, y, s)
    known.coef_, known.intercept_ = model.weights.astype(known.coef_.dtype), model.bias
    w, b, far = model.weights, model.bias, model.weights + 1
    solvers = {"Ridge": Ridge(alpha=1e-9, tol=1e-9), "LinearRegression": LinearRegression(tol=1e-9)}
    if form not in ("sparse", "weighted"):  # for which it hands over to scikit-learn
        solvers["intelex"] = Intelex()
    fits = {name: lambda solver=solver: line(solver.fit(X, y, s)) for name, solver in solvers.items()}
    if form != "sparse":
        fits["NumPy"] = lambda: np.append(*normal_equations(plain(X), y, s))
    return {
        "fit": (lambda: line(gw.fit(X, y, sample_weight=s)), fits),
        "train": (
            lambda: line(gw.train(X, y, iterations=100, lr=0.05, sample_weight=s)),
            {"NumPy": lambda: walked(plain(X), y, s)},
        ),
        "loss": (
            lambda: gw.loss(X, y, far, b, sample_weight=s),
            {"NumPy": lambda: measured(plain(X), y, far, b, s, gradient=False)},
        ),
        "loss_and_gradient": (
            lambda: gw.loss_and_gradient(X, y, far, b, sample_weight=s),
            {"NumPy": lambda: measured(plain(X), y, far, b, s)},
        ),
        "predict": (lambda: gw.predict(X, w, b), {"NumPy": lambda: times(plain(X), w) + b}),
        "Model.predict": (lambda: model.predict(X), {"scikit-learn": lambda: known.predict(X)}),
        "Model.score": (lambda: model.score(X, y), {"scikit-learn": lambda: known.score(X, y)}),
    }


def in_memory(rng):
    widths = rng.permutation([3, 7, 13, 33, 257] * 4)
    for (form, convert), sizes in zip(FORMS.items(), widths[:16].reshape(8, 2), strict=True):
        for columns, cells in zip(sizes, (10 ** rng.uniform(3.5, 5), 10 ** rng.uniform(6, 7.3)), strict=True):
            rows = int(max(cells / (10 if form == "lists" else 1) / columns, 3 * columns)) | 1
            X, y = linear_data(rows, columns, rng.integers(2**32))
            X, y = convert(X), y.astype(np.float32 if form == "float32" else float)
            s = rng.uniform(0.5, 2, rows) if form == "weighted" else None
            agree = close(1e-2 if form == "float32" else 1e-6)
            for name, (ours, peers) in calls(form, X, y, s).items():
                yield show(race(f"{name}, {form} {shape(rows, columns)}", ours, peers, agree))


def other_calls(rng):
    X, y = linear_data(int(10 ** rng.uniform(3.5, 5)) | 1, 7, rng.integers(2**32))
    model, known = gw.fit(X, y), sm.OLS(y, design := sm.add_constant(X)).fit()
    x, grid, few = X[:, 0].copy(), np.linspace(-2, 2, 101), (X[:51].tolist(), y[:51].tolist())
    for name, ours, peers in (
        (
            "predict_interval",
            lambda: model.predict_interval(X),
            {"statsmodels": lambda: tuple(known.get_prediction(design).conf_int(obs=True).T)},
        ),
        (
            "loss_curve",
            lambda: gw.loss_curve(x, y, grid),
            {"NumPy": lambda: (grid**2 * (x @ x) - 2 * grid * (x @ y) + y @ y) / len(y)},
        ),
    ):
        yield show(race(name, ours, peers, close(1e-6)))
    twin = {"reference": lambda: gw.reference.hill_climb(*few).history}
    show(race("hill_climb (no peer, so not counted)", lambda: gw.hill_climb(*few).history, twin, close(1e-6)))


def on_files(rng, folder):
    path, saved = Path(folder, "table.csv"), Path(folder, "model.json")
    for cells in (10 ** rng.uniform(3, 4), 10 ** rng.uniform(6.3, 6.8)):
        columns = rng.choice([3, 7, 13, 33])
        X, y = linear_data(int(cells / columns) | 1, columns, rng.integers(2**32))
        pd.DataFrame(X).add_prefix("c").assign(y=y).to_csv(path, index=False, float_format="%.5f")
        gw.fit(path).save(saved)

        def script():
            table = pd.read_csv(path)
            return line(Ridge(alpha=1e-9).fit(table.iloc[:, :-1], table.y))

        def numbers(*words):
            return json.loads(b"[%s]" % b",".join(output(*words, saved, path).split()[1:]))

        for name, ours, peer in (
            ("fit", lambda: line(gw.fit(path)), script),
            (
                "gradwalk predict",
                lambda: numbers("-m", "gradwalk", "predict"),
                lambda: numbers("-c", PREDICT_SCRIPT),
            ),
        ):
            yield show(race(f"{name}, file {shape(*X.shape)}", ours, {"pandas": peer}, close(1e-6)))


def tenfold():
    """The most that ten times the rows multiply any call's time by. Both sizes are well beyond the caches."""
    small, large = linear_data(1_500_001, 13), linear_data(15_000_010, 13)
    for name, call in {
        "loss_and_gradient": lambda X, y: gw.loss_and_gradient(X, y, np.ones(13)),
        "train": gw.train,
        "fit": gw.fit,
        "Huber": lambda X, y: gw.fit(X, y, loss="huber"),
        "quantile": lambda X, y: gw.fit(X, y, loss=gw.Quantile(0.3)),
    }.items():
        factor = seconds(lambda call=call: call(*large)) / seconds(lambda call=call: call(*small))
        print(f"  ten times the rows, {name}: {factor:.1f}× the time")
        yield factor


def import_milliseconds():
    code = "import time, numpy; began = time.perf_counter(); import gradwalk; print(time.perf_counter() - began)"
    return 1000 * float(np.median([float(output("-c", code)) for _ in range(9)]))


def summary(races, what, wanted, wanted_of_worst):
    ratios = [result.ratio() for result in races]
    slower = sum(ratio < 1 for ratio in ratios)
    yield Target(f"{len(races)} {what}, geometric mean", "fastest peer of each", geometric_mean(ratios), wanted)
    yield Target(
        f"the worst of them ({slower} below 1×): {races[0].job}", races[0].fastest(), ratios[0], wanted_of_worst
    )


def run():
    seed = int(os.environ.get("SEED") or np.random.default_rng().integers(10**6))
    print(f"  SEED={seed}")
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        races = [*in_memory(rng), *other_calls(rng), *on_files(rng, folder), *map(show, features.races(rng))]
    races = sorted((result for result in races if result.peers), key=lambda result: result.ratio())
    tiny = [result for result in races if min(result.peers.values()) < TINY]
    yield from summary([result for result in races if result not in tiny], "calls on fresh shapes", 3, 1)
    yield from summary(tiny, "more, which the peer does in under 1 ms", None, None)
    yield Target("ten times the rows, worst call", "its own time", max(tenfold()), 13, at_most=True)
    yield Target("`import gradwalk`", "after NumPy", import_milliseconds(), 30, " ms", at_most=True)

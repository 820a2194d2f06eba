"""One epoch of mini-batch descent. gradwalk's time is the whole call: its checks, its history and its final loss."""

from functools import partial

import jax
import numba
import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import SGDRegressor

import gradwalk as gw

from .harness import Target, close, linear_data, race, show

jax.config.update("jax_enable_x64", True)

RATE, ADAM_RATE, ADAM_BATCH = 0.001, 0.001, 32
TORCH_SHARE = 10  # PyTorch is timed on a tenth of the rows. Its cost is the same for each batch


@numba.njit(fastmath=True)
def numba_epoch(X, y, order, lr):
    w, b = np.zeros(X.shape[1]), 0.0
    for i in order:
        r = b - y[i]
        for j in range(len(w)):
            r += X[i, j] * w[j]
        for j in range(len(w)):
            w[j] -= lr * r * X[i, j]
        b -= lr * r
    return w, b


def sklearn_epoch(X, y, lr, shuffle, l2=0.0):
    settings = {"learning_rate": "constant", "eta0": lr, "max_iter": 1, "tol": None, "random_state": 0}
    model = SGDRegressor(penalty="l2" if l2 else None, alpha=2 * l2, shuffle=shuffle, **settings).fit(X, y)
    return model.coef_, model.intercept_[0]


def torch_epoch(X, y):
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    w, b = (torch.zeros(size, dtype=torch.float64, requires_grad=True) for size in (X.shape[1], 1))
    adam = torch.optim.Adam([w, b], ADAM_RATE, fused=True)
    for rows in torch.randperm(len(y)).split(ADAM_BATCH):
        adam.zero_grad()
        torch.nn.functional.mse_loss(torch.addmv(b, X[rows], w), y[rows]).backward()
        adam.step()
    return w.detach().numpy(), b.item()


@jax.jit
def jax_epoch(X, y, batches):
    def update(state, rows):
        theta, mean, square, t = state
        gradient = jax.grad(lambda at: ((X[rows] @ at[:-1] + at[-1] - y[rows]) ** 2).mean())(theta)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        step = mean / (1 - 0.9**t) / (jax.numpy.sqrt(square / (1 - 0.999**t)) + 1e-8)
        return (theta - ADAM_RATE * step, mean, square, t + 1), None

    zeros = jax.numpy.zeros(X.shape[1] + 1)
    return jax.lax.scan(update, (zeros, zeros, zeros, 1.0), batches)[0][0]


def epoch(X, y, **options):
    model = gw.train(X, y, epochs=1, **options)
    return model.weights, model.bias


def sparse_data(rows, columns, entries):
    """So many entries in each row, one from each band of columns."""
    rng, band = np.random.default_rng(0), columns // entries
    indices = (rng.integers(0, band, (rows, entries)) + band * np.arange(entries)).astype(np.int32).ravel()
    ends = entries * np.arange(rows + 1, dtype=np.int32)
    X = sparse.csr_array((rng.standard_normal(len(indices)), indices, ends), shape=(rows, columns))
    return X, X @ rng.standard_normal(columns) + rng.standard_normal(rows)


def single_rows(X, y):
    rng, ours = np.random.default_rng(0), {"batch_size": 1, "lr": RATE, "loss": "half_squared"}
    peers = {
        "SGDRegressor": lambda: sklearn_epoch(X, y, RATE, shuffle=True),
        "Numba": lambda: numba_epoch(X, y, rng.permutation(len(y)), RATE),
    }
    # Each draws its own order, so they agree only to within the noise that the rate leaves.
    result = show(race("1M×20, B = 1, shuffled", lambda: epoch(X, y, **ours), peers, close(0.05)))
    yield Target("an epoch at B = 1, shuffled, 1M×20", "SGDRegressor", result.ratio(["SGDRegressor"]), 5)
    yield Target("an epoch at B = 1, shuffled, 1M×20", "a Numba loop", result.ratio(["Numba"]), 2)

    peers = {"SGDRegressor": lambda: sklearn_epoch(X, y, RATE, shuffle=False)}
    result = show(race("1M×20, B = 1, in order", lambda: epoch(X, y, shuffle=False, **ours), peers, close(1e-9)))
    yield Target("an epoch at B = 1, in order, 1M×20", "SGDRegressor", result.ratio(), 2)


def adam(X, y):
    rng, ours = np.random.default_rng(0), {"batch_size": ADAM_BATCH, "lr": ADAM_RATE, "optimizer": gw.Adam()}
    on_device = jax.device_put((X, y))
    peers = {"JAX scan": lambda: np.asarray(jax_epoch(*on_device, rng.permutation(len(y)).reshape(-1, ADAM_BATCH)))}
    whole = show(race("1M×20, Adam, B = 32", lambda: epoch(X, y, **ours), peers, close(0.05)))
    X, y = X[: len(y) // TORCH_SHARE], y[: len(y) // TORCH_SHARE]
    part = show(
        race("100k×20, Adam, B = 32", lambda: epoch(X, y, **ours), {"PyTorch": lambda: torch_epoch(X, y)}, close(0.05))
    )
    job = "an epoch of Adam at B = 32, 1M×20"
    yield Target(job, "PyTorch, from a tenth of the rows", TORCH_SHARE * part.peers["PyTorch"] / whole.ours, 50)
    yield Target(job, "a jitted JAX scan", whole.ratio(), 2)


def sparse_rows():
    X, y = sparse_data(500_000, 50_000, 20)
    lr = 0.02

    def equally_good(ours, theirs):
        ours, theirs = (gw.loss(X, y, *line) for line in (ours, theirs))
        return abs(ours - theirs) < 0.05 * ours

    for name, shuffle, l2 in (("shuffled", True, 0), ("in order", False, 0), ("shuffled, l2", True, 1e-6)):
        options = {"batch_size": 1, "lr": lr, "loss": "half_squared", "shuffle": shuffle, "l2": l2}
        peers = {"SGDRegressor": partial(sklearn_epoch, X, y, lr, shuffle, l2)}
        result = show(race(f"sparse 500k×50k, {name}", partial(epoch, X, y, **options), peers, equally_good))
        yield Target(f"a sparse epoch, 500k×50k, {name}", "SGDRegressor", result.ratio(), 2)


def run():
    X, y = linear_data(1_000_000, 20)
    yield from single_rows(X, y)
    yield from adam(X, y)
    yield from sparse_rows()

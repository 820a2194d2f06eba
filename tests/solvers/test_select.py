import math

import numpy as np
import pandas as pd
import pytest

import gradwalk as gw
from gradwalk._objective.objective import Objective
from gradwalk._solvers.select import Method, Size, select


def dense(rows, features):
    return Size(rows, features, rows * features)


@pytest.mark.parametrize(
    ("options", "size", "methods"),
    [
        ({}, dense(10_000, 1000), ["direct"]),
        ({"l2": 1}, dense(1000, 20), ["direct"]),
        ({"l2": 1}, Size(math.inf, 1000, math.inf), ["direct"]),
        ({"l2": 1}, dense(60, 1000), ["dual", "direct"]),
        ({"l2": 1}, dense(300, 1000), ["conjugate gradients", "dual", "direct"]),
        ({"l2": 1}, dense(2000, 10_000), ["conjugate gradients", "dual", "conjugate gradients"]),
        ({"l1": 1}, dense(1000, 20), ["coordinate descent"]),
        ({"l1": 1}, dense(100, 2000), ["working set", "coordinate descent"]),
        ({"l1": 1}, Size(10**5, 10**5, 10**6), ["working set"]),
        ({"loss": gw.Huber(1)}, dense(1000, 20), ["Newton"]),
        ({"loss": gw.Huber(1)}, Size(10**5, 10**5, 10**6), ["FISTA"]),
        ({"loss": gw.Quantile(0.5), "l1": 1}, dense(60, 1000), ["interior point", "smoothed Newton"]),
        ({}, Size(10**6, 40_003, 4 * 10**6, (range(3, 40_003),)), ["block elimination"]),
    ],
)
def test_the_methods_in_the_order_they_are_tried(options, size, methods):
    plan = select(Objective.checked(**options), size)
    assert [*(trial.method for trial in plan.trials), plan.method] == methods


@pytest.mark.parametrize("method", Method)
def test_the_manual_lists_every_method(method, root):
    assert f"\n| {method.value} |" in (root / "docs/how-it-works.md").read_text(encoding="utf-8")


def test_one_gram_matrix_serves_where_a_product_of_categories_is_only_a_part():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((3000, 7)), columns=[*"uvwxzty"])
    table = table.assign(a=rng.integers(0, 15, 3000).astype(str), b=rng.integers(0, 18, 3000).astype(str))
    assert gw.fit(table, formula="y ~ (u + v + w + x + z + t + C(a) + C(b))^2").solver == "direct"
    assert gw.fit(table, formula="y ~ u + C(a)*C(b)").solver == "block elimination"

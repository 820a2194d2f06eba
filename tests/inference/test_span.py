import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gradwalk as gw
from gradwalk._cli import main

# A second column made from the first, and whether zero in both obeys the same rule.
RULES = {
    "double": (lambda a: 2 * a, True),
    "third": (lambda a: a / 3, True),
    "fahrenheit": (lambda a: 1.8 * a + 32, False),
    "constant": (lambda a: 0 * a + 0.1, False),
    "zero": (lambda a: 0 * a, True),
}


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (0, 1e-6), (1e8, 1e3)])
@pytest.mark.parametrize("rule", RULES)
def test_rows_that_break_a_rule_of_the_training_rows(rule, offset, scale, storage, rng, tmp_path):
    second, holds_at_zero = RULES[rule]

    def rows(z):
        return np.column_stack([offset + scale * z, second(offset + scale * z), np.cos(z)])

    gw.fit(storage(rows(rng.standard_normal(50))), rng.standard_normal(50)).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    new = rows(np.array([0.3, -2, 1e5]))
    assert np.isfinite(model.predict_interval(storage(new))).all()
    assert np.isfinite(model.predict(storage(new))).all()
    assert np.isfinite(model.coefficients().std_error["(bias)"]) == holds_at_zero

    new[1, 1] += scale / 100
    with pytest.warns(gw.DataWarning, match=r"x2.*1 row"):
        assert np.isnan(model.predict_interval(storage(new))).tolist() == [[False, True, False]] * 2
    with pytest.warns(gw.DataWarning, match=r"x2.*1 row"):
        assert np.isfinite(model.predict(storage(new))).all()


def test_dummies_for_every_level_leave_the_bias_undecided(rng):
    dummies = np.eye(3)[rng.integers(0, 3, 40)]
    X, y = np.column_stack([dummies, rng.random(40)]), rng.random(40)
    model, reduced = gw.fit(X, y), gw.fit(X[:, 1:], y)
    assert model.coefficients().p.isna().tolist() == [True] * 4 + [False]
    assert model.covariance().notna().sum(axis=None) == 1
    assert "No standard error for the bias" in model.summary()
    assert_allclose(model.predict_interval(X), reduced.predict_interval(X[:, 1:]), 1e-9)


def test_a_table_warns_once_and_not_of_its_unusable_rows(rng):
    a = rng.random(30)
    model = gw.fit({"a": a, "b": 1 - a, "y": rng.random(30)}, loss="huber")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(pd.DataFrame({"a": [0.25, np.nan, 4, 5], "b": [0.75, 1, 100, 5]}))
    assert len(caught) == 2
    assert "2 row(s) depart" in str(caught[1].message)


def test_the_shell_warns_too(tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("a,b,y\n1,2,3\n2,4,4\n3,6,8\n4,8,9\n")
    with warnings.catch_warnings(action="always"):
        assert main(["fit", str(tmp_path / "rows.csv"), "--predict", "4,100"]) == 0
    assert "the data cannot decide" in capsys.readouterr().err


def test_a_penalty_decides_every_row(rng):
    a = rng.random(30)
    assert np.isfinite(gw.fit(np.column_stack([a, a]), a + rng.random(30), l2=0.1).predict([1, 5]))


def test_no_rows_to_spare_is_a_warning_for_an_unpenalised_table():
    table = pd.DataFrame({"shop": list("aabb"), "x": [1, 2, 4, 3], "z": [5, 3, 9, 1], "y": [1, 7, 2, 3]})
    with pytest.warns(gw.DataWarning, match="R² means nothing"):
        assert "no more rows than coefficients" in gw.fit(table).summary()
    assert gw.fit(table, l2=0.1).r2 < 1
    assert gw.fit(table.assign(z=2 * table.x)).errors == "classical"

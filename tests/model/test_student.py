import numpy as np
import pytest
from scipy import stats

from gradwalk._inference.student import NEARLY_NORMAL, critical_t, f_test_p, two_sided_p

DEGREES = [1, 30, NEARLY_NORMAL - 1, NEARLY_NORMAL, 10**5, 10**7, 10**10]


@pytest.mark.parametrize("df", DEGREES)
def test_p_values_are_scipys(df):
    t = np.array([*np.linspace(-45, 45, 361), 1e-3, 99, 1e5, np.inf, -np.inf, np.nan])
    np.testing.assert_allclose(two_sided_p(t, df), 2 * stats.t.sf(np.abs(t), df), rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize("df", DEGREES)
@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999, 1 - 1e-15])
def test_critical_values_are_scipys(df, level):
    assert critical_t(level, df) == pytest.approx(stats.t.isf((1 - level) / 2, df), rel=1e-11)


@pytest.mark.parametrize("df", DEGREES[:-1])
@pytest.mark.parametrize("count", [1, 2, 3, 12, 61, 2001])
def test_f_tests_are_scipys(df, count):
    F = [0, 1e-3, 0.9, 1, 1.2, 5, 40, 1e6, np.inf, np.nan]
    found = [f_test_p(each, count, df) for each in F]
    np.testing.assert_allclose(found, stats.f.sf(F, count, df), rtol=1e-8, atol=1e-250)

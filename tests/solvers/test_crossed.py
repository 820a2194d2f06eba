import pytest
from crossed import ACCEPTED, problem, verdict

import gradwalk as gw


@pytest.mark.parametrize("seed", range(400))
def test_a_crossed_problem_reaches_the_minimum(seed):
    case = problem(seed)
    assert verdict(case) in ACCEPTED, case.description


@pytest.mark.parametrize("q", [0.9999, 1 - 1e-6])
def test_an_extreme_quantile_follows_the_gentle_slope_between_two_timestamps(q):
    case = problem(18918)
    assert "timestamps" in case.description
    case.options["loss"] = gw.Quantile(q)
    assert verdict(case) == "right"

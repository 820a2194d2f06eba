import pytest
from crossed import ACCEPTED, problem, verdict


@pytest.mark.parametrize("seed", range(400))
def test_a_crossed_problem_reaches_the_minimum(seed):
    case = problem(seed)
    assert verdict(case) in ACCEPTED, case.description

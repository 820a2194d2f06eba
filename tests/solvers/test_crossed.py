import pytest
from crossed import problem, verdict


@pytest.mark.parametrize("seed", range(400))
def test_a_crossed_problem_reaches_the_minimum(seed):
    case = problem(seed)
    assert verdict(case) in ("right", "collapsed"), case.description

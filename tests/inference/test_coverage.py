import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "coverage.py"


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_the_simulated_tests_and_intervals_keep_near_their_levels():
    simulation = runpy.run_path(str(SCRIPT))
    rates = simulation["rates"](30)
    lone = ["one treated town of 40, clustered", "a level seen once, HC1"]
    assert {name: given for name, (given, _) in rates.items()} == {name: name not in lone for name in rates}
    assert rates.pop("four treated towns of 40, clustered").rate <= 0.3  # so few give errors that are too small
    assert all(rates[name].rate <= 0.15 for name in simulation["TESTS"] if name in rates and name not in lone)
    assert all(0.92 <= rates[name].rate <= 0.98 for name in simulation["INTERVALS"])

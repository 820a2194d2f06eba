import os
import re
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def skip_for_want_of_a_wheel(report):
    """These peers have none for free-threaded Python. Anywhere else, their absence is a failure."""
    if report.failed and sysconfig.get_config_var("Py_GIL_DISABLED"):
        missing = re.search("No module named '(clarabel|duckdb|polars|psycopg)'", report.longreprtext)
        if missing:
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"{missing[1]} has no free-threaded wheel")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return skip_for_want_of_a_wheel((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return skip_for_want_of_a_wheel((yield))


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def datasets():
    """The folder of public data sets, which are not ours to ship."""
    if not os.environ.get("GRADWALK_DATASETS"):
        pytest.skip("GRADWALK_DATASETS is not set")
    return Path(os.environ["GRADWALK_DATASETS"]).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)

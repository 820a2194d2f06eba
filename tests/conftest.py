import os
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

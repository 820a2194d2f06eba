import numpy as np
import pandas as pd
import pytest
from drawn import new_axes

import gradwalk as gw


@pytest.fixture
def ax():
    return new_axes()


@pytest.fixture
def pizzeria(root):
    return gw.read(root / "data" / "pizzeria.txt")


@pytest.fixture
def houses(rng):
    """Generated: a price that is multiplicative in an area, an age and a region."""
    table = pd.DataFrame(
        {"area": rng.uniform(50, 250, 300), "age": rng.uniform(0, 80, 300), "region": rng.choice(list("nsew"), 300)}
    )
    log_price = 11 + 0.008 * table["area"] - 0.004 * table["age"] + 0.2 * (table["region"] == "s")
    return table.assign(price=np.exp(log_price + rng.normal(0, 0.1, 300)))

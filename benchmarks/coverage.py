"""How often tests reject a true hypothesis, and how often intervals cover, on seeded generated data.

Run `python -m benchmarks.coverage [DATA_SETS]`. Tests are at 5%, and intervals at 95%.
"""

import sys
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import gradwalk as gw

NEW_ROWS = 50  # on which each data set's intervals are tried


def treated_towns(rng, treated, towns=40, years=6):
    """The p of a policy that has no effect, where each town's shocks drift."""
    town, year = np.divmod(np.arange(towns * years), years)
    y = rng.normal(size=(towns, years)).cumsum(axis=1).ravel()
    panel = {"town": town, "year": year, "policy": 1.0 * (town < treated) * (year >= years // 2), "y": y}
    return gw.fit(panel, formula="y ~ policy + C(town) + C(year)", cluster="town").coefficients().p["policy"]


def levels_seen_once(rng, of, **options):
    """The p of a coefficient that is zero, where 150 shops of 180 have one row."""
    shop = np.append(np.repeat(np.arange(30), 6), 30 + np.arange(150))
    rows = {"shop": shop, "x": rng.normal(size=len(shop)), "y": rng.normal(size=len(shop))}
    return gw.fit(rows, formula="y ~ x + C(shop)", **options).coefficients().p[of]


def nested_clusters(rng, regions=40, firms=120, years=4):
    """The p of a number that has no effect, beside firms that lie within regions and share their shocks."""
    firm, year = np.divmod(np.arange(firms * years), years)
    region = firm % regions
    x, y = rng.normal(size=(2, regions, years))[:, region, year] + rng.normal(size=(2, len(firm)))
    panel = {"firm": firm, "region": region, "x": x, "y": y + rng.normal(size=firms)[firm]}
    return gw.fit(panel, formula="y ~ x + C(firm)", cluster="region").coefficients().p["x"]


def covered(model, rows, y):
    """For each row, 1 if its interval holds y, 0 if not, and NaN if it has none."""
    low, high = model.predict_interval(rows)
    return np.where(np.isnan(low), np.nan, (low <= y) & (y <= high))


def imputed(rng, unknown, stores=40, rows=400):
    """The coverage of new rows, from new stores or with a number missing."""
    store = np.arange(rows + NEW_ROWS) % stores
    if unknown == "store":
        store[rows:] = stores + np.arange(NEW_ROWS)
    sales = pd.DataFrame({"store": [f"s{each}" for each in store], "x": rng.normal(size=len(store))})
    sales["y"] = 5 * rng.normal(size=stores + NEW_ROWS)[store] + 5 * sales.x + rng.normal(size=len(store))
    new = sales[rows:].assign(x=np.nan) if unknown == "x" else sales[rows:]
    return covered(gw.fit(sales[:rows], formula="y ~ x + store", impute=True), new, new.y)


def weighted(rng, rows=100):
    """The coverage of new rows whose precisions lie between 1,000 and 1,000,000."""
    table = pd.DataFrame({"x": rng.normal(size=rows + NEW_ROWS), "w": 10 ** rng.uniform(3, 6, rows + NEW_ROWS)})
    table["y"] = table.x + rng.normal(size=len(table)) / np.sqrt(table.w)
    return covered(gw.fit(table[:rows], formula="y ~ x", sample_weight="w"), table[rows:], table.y[rows:])


TESTS = {
    "one treated town of 40, clustered": partial(treated_towns, treated=1),
    "four treated towns of 40, clustered": partial(treated_towns, treated=4),
    "twenty treated towns of 40, clustered": partial(treated_towns, treated=20),
    "a level seen once, HC1": partial(levels_seen_once, of="shop=99", errors="HC1"),
    "a number beside levels seen once, HC1": partial(levels_seen_once, of="x", errors="HC1"),
    "a number beside levels seen once, clustered": partial(levels_seen_once, of="x", cluster="shop"),
    "a number beside a category nested in the clusters": nested_clusters,
}
INTERVALS = {
    "an imputed number": partial(imputed, unknown="x"),
    "an unseen level": partial(imputed, unknown="store"),
    "a weighted fit": weighted,
}


class Rate(NamedTuple):
    given: float  # the share of cases that had a test or an interval
    rate: float  # of those, the share that rejected or covered


def rates(data_sets):
    """The false rejection rate of each design in `TESTS`, and the coverage of each in `INTERVALS`."""
    found = {}
    for name, design in (TESTS | INTERVALS).items():
        rng = np.random.default_rng(0)
        outcomes = np.hstack([design(rng) for _ in range(data_sets)])
        given = outcomes[~np.isnan(outcomes)]
        hits = given < 0.05 if name in TESTS else given
        found[name] = Rate(len(given) / len(outcomes), hits.mean() if len(given) else np.nan)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", gw.DataWarning)
    print("| design | given | false rejections | coverage |\n|---|--:|--:|--:|")
    for name, (given, rate) in rates(int(sys.argv[1]) if sys.argv[1:] else 400).items():
        figure = f"{rate:.1%}" if given else "none"
        print(f"| {name} | {given:.0%} | {f'{figure} |' if name in TESTS else f'| {figure}'} |")

"""Files as people publish them give the least-squares models that are known for them."""

import numpy as np
import pytest
from prepared import dense, gather, prepare

from gradwalk import read
from gradwalk._columns.new_rows import new_blocks

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")

AIR = {"y": "C6H6(GT)", "drop": "NMHC(GT)", "missing": -200}
FILES = [
    ("Advertising.csv", {}, 200, 0, 3, 1.668570141),
    ("AirQualityUCI.csv", AIR, 6941, 2416, 11, 1.088052459),
    ("auto-mpg.data", {"y": "x1"}, 392, 6, 7, 3.293551418),
    ("AutoInsurSweden.txt", {}, 63, 0, 1, 35.36582997),
    ("california-housing.csv", {"y": "median_house_value"}, 20433, 207, 12, 68635.10693),
    ("ENB2012_data.xlsx", {"y": "Y1", "drop": "Y2"}, 768, 0, 8, 2.918995441),
    ("insurance.csv", {}, 1338, 0, 8, 6041.679651),
    ("MotherDaughterHeights.txt", {"y": "daughter_height"}, 5524, 0, 1, 2.261622902),
    ("winequality-red.csv", {}, 1599, 0, 11, 0.6455750671),
]


@pytest.mark.parametrize(("name", "options", "rows", "dropped", "weights", "rmse"), FILES)
def test_known_model(datasets, name, options, rows, dropped, weights, rmse):
    path = datasets / "tables" / name
    training = prepare(path, **options)
    assert (training.row_counts.rows, training.rows_dropped, len(training.recipe.features)) == (rows, dropped, weights)
    X, y = gather(training)[:2]
    design = np.column_stack([X, np.ones(rows)])
    residuals = design @ np.linalg.lstsq(design, y, rcond=None)[0] - y
    assert np.sqrt(np.mean(residuals**2)) == pytest.approx(rmse, rel=1e-9)

    from_frame = prepare(read(path), **options)
    assert from_frame.recipe == training.recipe
    np.testing.assert_array_equal(gather(from_frame)[0], X)

    encoded = list(new_blocks(training.recipe, path))
    assert sum(len(each.usable) for each in encoded) == rows + dropped
    np.testing.assert_array_equal(np.concatenate([dense(e.X)[e.usable & ~np.isnan(e.y)] for e in encoded]), X)


@pytest.mark.parametrize(
    ("name", "columns", "rows"),
    [
        ("perrotta/pizza.txt", ["Reservations", "Pizzas"], 30),
        ("perrotta/pizza_3_vars.txt", ["Reservations", "Temperature", "Tourists", "Pizzas"], 30),
        ("ng/ex1data1.txt", ["x1", "x2"], 97),
        ("ng/ex1data2.txt", ["x1", "x2", "x3"], 47),
    ],
)
def test_textbook_files(datasets, name, columns, rows):
    frame = read(datasets / name)
    assert (list(frame), len(frame)) == (columns, rows)

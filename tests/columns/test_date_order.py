"""New rows whose order of day and month training left open. The data is generated."""

import numpy as np
import pytest

import gradwalk as gw


def predicted(folder, *parts):
    """The days since 1970 of the dates in each file, by a model that was trained on ISO dates."""
    model = gw.fit({"day": ["1970-01-01", "1970-02-01", "1971-01-01"], "y": [0, 31, 365]}, formula="y ~ day")
    for at, cells in enumerate(parts):
        (folder / f"part{at}.csv").write_text("day,x\n" + "".join(f"{cell},1\n" for cell in cells))
    return model.predict(folder)


@pytest.mark.parametrize(("telling", "days"), [("13/01/1970", 31), ("01/13/1970", 1)])
def test_one_file_settles_the_order_for_those_before_and_after_it(tmp_path, telling, days):
    found = predicted(tmp_path, ["01/02/1970"], [telling], ["01/02/1970"], ["1970-01-05"])
    np.testing.assert_allclose(found, [days, 12, days, 4])


@pytest.mark.parametrize("parts", [(["13/01/1970"], ["01/14/1970"]), (["01/02/1970"], ["03/04/1970"])])
def test_files_that_disagree_or_never_show_the_order_are_refused(tmp_path, parts):
    with pytest.raises(ValueError, match="day or the month"):
        predicted(tmp_path, *parts)


def test_the_end_of_a_long_file_settles_the_order_of_its_start(tmp_path):
    found = predicted(tmp_path, ["01/02/1970"] * 400_000 + ["13/01/1970"])
    np.testing.assert_allclose(found[[0, -2, -1]], [31, 31, 12])


def test_one_order_holds_for_the_models_of_several_targets(tmp_path):
    days = [0, 31, 365]
    table = {"day": ["1970-01-01", "1970-02-01", "1971-01-01"], "y": days, "z": days}
    models = gw.fit_each(table, ["y", "z"], features="day")
    for at, cell in enumerate(["01/02/1970", "13/01/1970"]):
        (tmp_path / f"part{at}.csv").write_text(f"day,x\n{cell},1\n")
    np.testing.assert_allclose(models.predict(tmp_path), [[31, 31], [12, 12]])

"""Any text as a whole formula gives a model that survives its file, or a plain ValueError. None of it is run."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gradwalk as gw

CODE = "open('ran', 'w').close()"
NUMBERS = np.random.default_rng(0).uniform(1, 2, (3, 30))
TABLE = {"a": NUMBERS[0], CODE: NUMBERS[1], "g": [CODE, "p", "q"] * 10, "y": NUMBERS[2]}

WRAPPERS = ["{}", "({})", "log({})", "sqrt({})", "C({})", "poly({}, 2)", "spline({}, 2)", "I({})", "Q({})", "{{{}}}"]
NAMES = st.sampled_from(["a", "g", ".", "0", f"`{CODE}`", CODE, f'"{CODE}"', "v0", "``", "²", "\0"])
CALLS = st.builds(str.format, st.sampled_from(WRAPPERS), NAMES | st.sampled_from(["a", f"`{CODE}`"]))
TERMS = st.builds(str.join, st.sampled_from([*"+-*:/^|~;\n", " + "]), st.lists(CALLS, min_size=1, max_size=2))
TARGETS = st.sampled_from(["y", "log(y)", ""]) | CALLS


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@settings(max_examples=200)
@given(st.builds("{} ~ {}".format, TARGETS, TERMS) | TERMS | st.text(max_size=8))
@example(f"log(`{CODE}`) ~ a*g")
@example(f"y ~ poly(`{CODE}`, 2):g")
def test_a_formula_is_only_ever_text(tmp_path, monkeypatch, formula):
    monkeypatch.chdir(tmp_path)
    try:
        model = gw.fit(TABLE, formula=formula)
    except ValueError as error:
        assert type(error) is ValueError  # noqa: PT017
    else:
        model.save("model.json")
        assert_array_equal(gw.load("model.json").predict(TABLE), model.predict(TABLE))
    assert not Path("ran").exists()

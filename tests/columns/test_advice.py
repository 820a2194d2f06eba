"""Every option that a message about columns suggests cures the case, when it is typed as it was printed."""

import ast
import re
import shlex

import pandas as pd
import pytest

import gradwalk as gw
from gradwalk._cli import main

LONG = "the heart rate, in beats a minute, that the watch recorded at the very end of the run"
X, Y = [1, 2, 4, 3, 7, 5, 9, 6], [3, 1, 4, 1, 5, 9, 2, 6]
SPOILT = [1, 2, "--", 4, 5, 6, "it's off", 9]

# A table's columns, the options that are given at first, and those that the message must offer.
CASES = {
    "strays": ({LONG: SPOILT, "x": X}, {}, ["missing", "categorical", "drop"]),
    "several": ({"a": SPOILT, "b": ["n.a.", *X[1:]], "x": X}, {}, ["missing", "categorical", "drop"]),
    "given already": (
        {"a": [*SPOILT[:7], "gone"], "b": ["1 kg", "2 lb"] * 4, "x": X},
        {"missing": "gone", "drop": "b"},
        ["missing", "categorical", "drop"],
    ),
    "in a function": ({"a": SPOILT, "x": X}, {"formula": "y ~ log(a) + x"}, ["missing"]),
    "target": ({"x": X, "y": SPOILT}, {}, ["missing"]),
    "units and case": (
        {"a": ["1 kg", "2 lb"] * 4, "g": ["Co", "CO", "Ni", "Ni"] * 2, "x": X},
        {},
        ["categorical", "drop"],
    ),
    "infinity": ({"a": [*X[1:], "inf"], "b": ["-inf", *X[1:]], "x": X}, {}, ["missing", "categorical", "drop"]),
    "order": ({"d": [f"0{day}/02/2024" for day in X]}, {"features": "d"}, ["date_format"] * 2),
    "clock": ({"d": [f"{day}.2.2024 1:30 PM" for day in X]}, {"features": "d"}, ["date_format"] * 2),
    "century": ({"d": [f"1{day}-Jun-55" for day in X]}, {"features": "d"}, ["date_format"]),
    "no date": ({"d": ["soon", *(f"2024-01-0{day}" for day in X[1:])]}, {"features": "d"}, ["missing"]),
    "only ids": ({LONG: [f"n{row}" for row in X]}, {}, ["features"]),
    "baseline": ({"k": [1, 2] * 4}, {"baseline": {"k": 2}}, ["categorical"]),
}

pytestmark = [pytest.mark.filterwarnings("ignore::gradwalk.DataWarning"), pytest.mark.parametrize("case", CASES)]


@pytest.fixture
def path(case, tmp_path):
    columns = CASES[case][0]
    pd.DataFrame({**columns, "y": columns.get("y", Y)}).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_in_python(case, path):
    _, given, offered = CASES[case]
    with pytest.raises(ValueError, match="give") as caught:
        gw.fit(path, **given)
    advice = re.findall(r'(\w+)=(\[.*?\]|".*?")', str(caught.value))
    assert [name for name, _ in advice] == offered
    for name, value in advice:
        assert gw.fit(path, **given | {name: ast.literal_eval(value)}).rows >= 5


def test_in_the_shell(case, path, capsys):
    _, given, offered = CASES[case]
    flags = [f"--{name}={'k=2' if name == 'baseline' else value}" for name, value in given.items()]
    assert main(["fit", str(path), *flags]) == 1
    value = r"""(?:'[^']*'|"[^"]*"|[^\s,'"])+"""
    advice = re.findall(rf"(?:--[a-z-]+[ =]{value} ?)+", capsys.readouterr().err.partition("give ")[2])
    assert [re.match("--([a-z-]+)", each)[1].replace("-", "_") for each in advice] == offered
    for each in advice:
        assert main(["fit", str(path), *flags, *shlex.split(each)]) == 0

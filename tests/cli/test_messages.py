"""The shell's messages speak of flags, and leave users' own text alone."""

import io
import json
import shlex

import pandas as pd
import pytest

import gradwalk as gw
from gradwalk._cli import main
from gradwalk._plain.spelling import as_flag, as_keyword

ROWS = "area,rooms,shuffle,price,w\n" + "".join(
    f"{'' if i == 3 else 1000 + 97 * i},{1 + i % 4},{i % 3 == 0},{50 + 9 * i + i % 5},{1 + i % 2}\n" for i in range(30)
)


@pytest.fixture
def said(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(ROWS)

    def said(*commands):
        for command in commands:
            capsys.readouterr()
            main(shlex.split(command))
        return "".join(capsys.readouterr())

    return said


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("fit", "; --impute keeps rows"),
        ("train --target price", "try --standardize, or use fit"),
        ("train --target price --lr 1", "--standardize and no --lr will go faster"),
        ("train --loss quantile:0.5", "give --lr, or --optimizer adam"),
        ("train --loss huber", "huber:DELTA, quantile:Q"),
        ("train --batch-size 0", "error: --batch-size must be"),
        ("train --iterations 1 --epochs 1", "give --iterations or --epochs, not both"),
        ("fit --loss huber --target price", "only with --errors HC1"),
        ("fit --max-iterations 0", "Raise --max-iterations"),
        ("fit --tol -1", "error: --tol must be"),
        ("fit --sep ab", "error: --sep must be"),
        ("fit --groups rooms", "give --cv, or --l1 auto"),
        ("fit --formula price~. --target w", "but --target names 'w'"),
        ("fit --formula price~C(shuffle)", "Baselines: shuffle=False."),
    ],
)
def test_options_are_spelt_as_flags(said, command, expected):
    assert expected in said(f"{command} rows.csv")


def test_a_saved_model_speaks_of_flags_only_in_the_shell(said, tmp_path):
    assert "try --standardize" in said("train rows.csv --target price --save m.json", "show m.json")
    assert "try standardize=True" in (tmp_path / "m.json").read_text()


def test_a_model_saved_by_the_shell_speaks_of_keywords_in_python(said):
    assert "Raise --max-iterations" in said("fit rows.csv --max-iterations 0 --save m.json", "show m.json")
    assert "Raise max_iterations" in gw.load("m.json").summary()


def test_rows_with_no_prediction_are_told_of_imputing(said):
    assert "trained with --impute" in said("fit rows.csv --save m.json", "predict m.json rows.csv")


@pytest.mark.parametrize(
    ("name", "value", "in_python", "in_shell"),
    [
        ("header", False, "header=False", "--no-header"),
        ("decimal", ",", 'decimal=","', "--decimal ,"),
        ("missing", "-", 'missing="-"', "--missing=-"),
        ("date_format", "%d %m", 'date_format="%d %m"', "--date-format '%d %m'"),
        ("drop", ["a", "b,c"], "drop=['a', 'b,c']", """--drop a --drop '"b,c"'"""),
        ("baseline", {"g": "x"}, "baseline={'g': 'x'}", "--baseline g=x"),
    ],
)
def test_each_form_of_an_option(name, value, in_python, in_shell):
    assert (as_keyword(name, value), as_flag(name, value)) == (in_python, in_shell)


@pytest.mark.parametrize(
    ("flags", "remark"),
    [
        ("", "The target is w, the last column."),
        ("--formula ~area", "The target is w, the last column."),
        ("--sample-weight w", "The target is price, the last column that is left."),
        ("--target price", None),
        ("--formula log(price)~.", None),
        ("--formula price~area --by rooms", None),
    ],
)
def test_only_a_target_that_nobody_named_is_remarked_on(said, flags, remark):
    output = said(f"fit rows.csv {flags}")
    assert remark in output if remark else "last column" not in output


def test_a_p_too_small_for_a_float_is_not_shown_as_zero(said, tmp_path):
    (tmp_path / "close.csv").write_text("x,y\n" + "".join(f"{i},{i + i % 2}\n" for i in range(999)))
    assert said("fit close.csv").count("<1e-300") == 2  # the F test, and the slope


@pytest.mark.parametrize("code", ["--", "-", "---", "-n/a", "-9 9", "-999"])
def test_a_missing_code_that_begins_with_a_dash_works_as_it_is_printed(said, tmp_path, code):
    (tmp_path / "dashes.csv").write_text(ROWS.replace("\n,", f"\n{code},"))
    assert '"rows": 29' in said(f"fit dashes.csv --json {as_flag('missing', code)}")


@pytest.mark.parametrize("name", ["--", "width, cm", 'the "best"', "-x"])
def test_a_columns_name_works_as_it_is_printed(said, tmp_path, name):
    pd.read_csv("rows.csv").rename(columns={"area": name}).to_csv(tmp_path / "named.csv", index=False)
    assert '"rows": 30' in said(f"fit named.csv --json {as_flag('drop', [name])}")
    assert f'"target": {json.dumps(name)}' in said(f"fit named.csv --json {as_flag('y', name)}")


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_what_the_data_cannot_decide_is_blank(said, loss):
    pd.read_csv("rows.csv").assign(floor=2, rooms=lambda rows: rows.rooms.where(rows.w == 1, 3)).to_csv(
        "flat.csv", index=False
    )
    result = json.loads(said(f"fit flat.csv --target price --features rooms,floor --loss {loss} --json"))
    assert (result["weights"]["floor"], result["coefficients"]["floor"]["estimate"]) == (0, None)
    table = pd.read_csv(io.StringIO(said(f"fit flat.csv --target price --features rooms,shuffle --loss {loss} --by w")))
    assert table.rooms.isna().tolist() == [False, True]


def test_a_column_named_like_a_feature_loses_no_weight(said, rng):
    table = pd.DataFrame({"g": ["east", "west"] * 9, "g=west": rng.normal(size=18), "(bias)": rng.normal(size=18)})
    table.assign(y=rng.normal(size=18)).to_csv("twice.csv", index=False)
    result, model = json.loads(said("fit twice.csv --target y --json")), gw.fit("twice.csv")
    assert result["weights"] == dict(zip(["g=west", "g=west (2)", "(bias)"], model.weights, strict=True))
    assert [each["estimate"] for each in result["coefficients"].values()] == [model.bias, *model.weights]

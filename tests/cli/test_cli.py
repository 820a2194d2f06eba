import csv
import io
import json
import os
import signal
import subprocess
import sys

import pytest

import gradwalk as gw
from gradwalk._cli import main
from gradwalk._kernels import ISA

COMMAND = [sys.executable, "-m", "gradwalk"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pipes")
SALES = "id,price,region,w,revenue\n" + "".join(
    f"shop {i},{i % 7},{['north', 'south'][i % 2]},{1 + i % 3},{10 + 2 * (i % 7) + 5 * (i % 2) + i % 5 / 10}\n"
    for i in range(40)
)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text(SALES)

    def run(*words, status=0):
        try:
            code = main([*map(str, words)])
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run


def test_the_main_job(run, datasets):
    out, err = run("train", datasets / "perrotta/pizza.txt", "--iterations", 20000, "--lr", 0.001, "--predict", 20)
    assert out.endswith("Pizzas for 20: 34.7949\n")
    assert "Pizzas, the last column" in err


@pytest.mark.parametrize(
    ("name", "flags", "rows", "dropped", "weights", "rmse"),
    [
        ("Advertising.csv", "", 200, 0, 3, 1.668570141),
        (
            "AirQualityUCI.csv",
            "--target C6H6(GT) --drop NMHC(GT) --missing=-200",
            6941,
            2416,
            11,
            1.088052459,
        ),
        ("auto-mpg.data", "--target x1", 392, 6, 7, 3.293551418),
        ("AutoInsurSweden.txt", "", 63, 0, 1, 35.36582997),
        ("california-housing.csv", "--target median_house_value", 20433, 207, 12, 68635.10693),
        ("ENB2012_data.xlsx", "--target Y1 --drop Y2", 768, 0, 8, 2.918995441),
        ("insurance.csv", "", 1338, 0, 8, 6041.679651),
        ("MotherDaughterHeights.txt", "--target daughter_height", 5524, 0, 1, 2.261622902),
        ("winequality-red.csv", "", 1599, 0, 11, 0.6455750671),
    ],
)
def test_published_tables_from_file_to_predictions(name, flags, rows, dropped, weights, rmse, run, datasets):
    path = datasets / "tables" / name
    result = json.loads(run("fit", path, *flags.split(), "--json", "--save", "model.json").out)
    assert (result["rows"], result["rows_dropped"], len(result["weights"])) == (rows, dropped, weights)
    assert result["loss"] ** 0.5 == pytest.approx(rmse, rel=1e-9)
    out, err = run("predict", "model.json", path)
    assert len(out.splitlines()) >= 1 + rows + dropped
    assert f"RMSE {rmse:.10g}, on the {rows:,} rows" in err


def test_flags_reach_the_library(run):
    flags = "--loss quantile:0.9 --sample-weight w --l1 0.01 --l2 1e-3 --no-bias --categorical price --json"
    result = json.loads(run("fit", "sales.csv", *flags.split()).out)
    options = {"sample_weight": "w", "l1": 0.01, "l2": 1e-3, "fit_bias": False, "categorical": ["price"]}
    model = gw.fit("sales.csv", loss=gw.Quantile(0.9), **options)
    assert result.pop("weights") == dict(zip(model.features, model.weights, strict=True))
    assert list(result) == [
        "target",
        "bias",
        "loss",
        "r2",
        "iterations",
        "converged",
        "rows",
        "rows_dropped",
        "left_out",
        "errors",
        *("residual_sd", "residual_df", "adjusted_r2", "within_r2", "aic", "bic"),
    ]
    assert result == {name: getattr(model, name) for name in result}


def test_predict_flag_takes_categories_and_negative_numbers(run):
    out = run("fit", "sales.csv", "--features", "price,region", "--predict", "-1,South", "--json").out
    model = gw.fit("sales.csv", features=["price", "region"])
    assert json.loads(out)["predictions"] == [model.predict({"price": -1, "region": "South"})]
    assert json.loads(out)["predictions"] == pytest.approx([model.predict([-1, 1])], rel=1e-15)


def test_log_every_also_shows_a_blow_up(run, root):
    out, err = run("train", root / "data/pizzeria.txt", "--iterations", 5, "--lr", 1, "--log-every", 2, status=1)
    assert [row.split()[1] for row in out.splitlines()] == ["0", "2", "4"]
    assert "stable limit" in err


def test_compare_and_version(run, root):
    assert "speed-up, one pass" in run("compare", root / "data/food_trucks.csv", "--iterations", 20).out
    assert ISA in run("--version").out


def test_predict_keeps_every_row_in_order_and_text_as_text(run, tmp_path):
    run("fit", "sales.csv", "--drop", "w", "--save", "model.json")
    (tmp_path / "new.csv").write_text("REGION,id,price\nsouth,007,1\neast,=1+1,2\nnorth,-5,\nnorth,\x1b[2J,3\n")
    out, err = run("predict", "model.json", "new.csv", "--interval", "--keep", "id")
    header, *rows = csv.reader(io.StringIO(out))
    assert header == ["id", "prediction", "low", "high"]
    assert [row[0] for row in rows] == ["007", "'=1+1", "-5", "\\x1b[2J"]
    model = gw.load("model.json")
    assert [*map(float, rows[0][1:])] == pytest.approx([model.predict([1, 1]), *model.predict_interval([1, 1])])
    assert rows[1][1:] == rows[2][1:] == ["", "", ""]
    assert "no prediction for 2 row(s)" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit sales.csv --target profit", "'revenue'"),
        ("fit sales.csv --target region", "does not hold numbers"),
        ("fit sales.csv --target revenue --predict 1", "needs 3 value"),
        ("fit sales.csv --target revenue --predict 1,east,1", "unseen category"),
        ("fit sales.csv --save ./sales.csv", "input file"),
        ("fit sales.csv --target revenue --save nowhere/model.json", "nowhere/model.json"),
        ("fit sales.csv --plot picture.bmp", "picture.bmp"),
        ("train sales.csv --lr -1", "positive"),
        ("train sales.csv --log-every 0", "1 or more"),
        ("predict sales.csv sales.csv", "not a gradwalk model"),
    ],
)
def test_an_error_is_one_line(words, message, run, tmp_path):
    (error,) = run(*words.split(), status=1).err.splitlines()
    assert message in error
    assert (tmp_path / "sales.csv").read_text() == SALES


@pytest.mark.parametrize("words", ["", "fit", "fit sales.csv --loss quantile:2", "train sales.csv --iterations 1.5"])
def test_a_usage_error_is_one_line(words, run):
    assert len(run(*words.split(), status=2).err.splitlines()) == 1


def test_standard_input(run):
    done = subprocess.run([*COMMAND, "fit", "-", "--json"], input=SALES, capture_output=True, text=True)
    assert json.loads(done.stdout) == json.loads(run("fit", "sales.csv", "--json").out)


@posix
def test_a_closed_pipe_ends_quietly(run, tmp_path):
    run("fit", "sales.csv", "--save", "model.json")
    (tmp_path / "long.csv").write_text(SALES + SALES.partition("\n")[2] * 2000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", "model.json", "long.csv"], **pipes) as child:
        assert child.stdout.readline() == b"prediction\n"
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


@posix
def test_appending_predictions_to_their_input_is_refused(run, tmp_path):
    run("fit", "sales.csv", "--save", "model.json")
    with open("sales.csv", "a") as output:
        done = subprocess.run([*COMMAND, "predict", "model.json", "sales.csv"], stdout=output, stderr=subprocess.PIPE)
    assert (done.returncode, (tmp_path / "sales.csv").read_text()) == (1, SALES)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line(run):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, "fit", "sales.csv", "--target", "revenue"], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (1, b"gradwalk: error: No space left on device\n")


@posix
def test_ctrl_c_while_reading_leaves_no_file(run, tmp_path):
    with subprocess.Popen(
        [*COMMAND, "fit", "-", "--save", "model.json"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdin.write(b"x,y\n" + b"1,2\n3,5\n" * 2_000_000)  # returns once the child is well into reading
        child.send_signal(signal.SIGINT)
        assert (child.communicate(timeout=20)[1], child.returncode) == (b"", 130)
    assert os.listdir(tmp_path) == ["sales.csv"]


def test_one_row_whose_text_holds_a_space(run, tmp_path):
    (tmp_path / "a.csv").write_text("city,x,y\nNew York,1,3\nNew York,2,5\nOslo,1,13\nOslo,3,17\n")
    (tmp_path / "b.txt").write_text("city  x\nNew York  4\n")
    run("fit", "a.csv", "--save", "m.json")
    assert float(run("predict", "m.json", "b.txt").out.split()[1]) == pytest.approx(9)


def test_ids_from_a_workbook_stay_whole(run):
    gw.read("sales.csv").assign(id=range(1001, 1041)).to_excel("sales.xlsx", index=False)
    run("fit", "sales.csv", "--save", "m.json")
    assert run("predict", "m.json", "sales.xlsx", "--keep", "id").out.startswith("id,prediction\n1001,")


@posix
def test_plot_from_a_pipe_with_a_name(tmp_path):
    words = [*COMMAND, "fit", "/dev/stdin", "--plot", tmp_path / "fit.png"]
    subprocess.run(words, input=SALES.encode(), capture_output=True, check=True)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_diverging_run_is_drawn_and_still_fails(run, tmp_path):
    printed = run("train", "sales.csv", "--features", "price", "--lr", 1, "--plot", "run.svg", status=1)
    assert "diverges" in printed.err
    assert (tmp_path / "run.svg").read_text("utf-8").count("The walk diverges") == 2


def test_a_validation_file_of_the_same_type_is_read_with_the_same_flags(run, tmp_path):
    (tmp_path / "latin.csv").write_bytes(SALES.replace("north", "nörd").encode("cp1252"))
    (tmp_path / "other.txt").write_bytes(SALES.replace("north", "nörd").encode())
    for validation in ("latin.csv", "other.txt"):
        found = json.loads(run("train", "latin.csv", "--encoding", "cp1252", "--validation", validation, "--json").out)
        assert found["validation_loss"] == pytest.approx(found["loss"])


def test_the_report_is_not_appended_to_the_validation_file(run, tmp_path):
    (tmp_path / "later.csv").write_text(SALES)
    with open("later.csv", "a") as output:
        command = [*COMMAND, "train", "sales.csv", "--validation", "later.csv"]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
    assert "also an input" in done.stderr
    assert (tmp_path / "later.csv").read_text() == SALES


@pytest.mark.parametrize(
    ("row", "cause"), [("-3,north", "'log(w + 1)' cannot be computed"), ("1,east", "an unseen category in 'region'")]
)
def test_a_row_with_no_prediction_is_named_with_its_cause(run, row, cause):
    err = run("fit", "sales.csv", "--formula", "revenue ~ log(w+1) + region", f"--predict={row}", status=1).err
    assert err == f"gradwalk: error: no prediction for {row!r}: {cause}\n"


def test_a_prediction_that_overflows_is_null_in_json(run):
    out = run("fit", "sales.csv", "--formula", "log(revenue) ~ price", "--predict", "1e6", "--json").out
    assert json.loads(out)["predictions"] == [None]


def test_a_model_can_come_from_standard_input(run, monkeypatch, tmp_path):
    run("fit", "sales.csv", "--save", "model.json")
    for command, *rest in (["show"], ["predict", "sales.csv"]):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "model.json").read_bytes())))
        assert run(command, "-", *rest).out == run(command, "model.json", *rest).out

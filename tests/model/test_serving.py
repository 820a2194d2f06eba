"""SQL in three databases, and one example in a dict, predict as a table does. The data is generated."""

import io
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw
from gradwalk._cli import main
from gradwalk._columns.arithmetic import FUNCTIONS
from gradwalk._model import predictions

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
NAME = "a\"b'; DROP TABLE t; -- \\ :x"
LEVELS = ["it's", 'say "hi"', "back\\", "'); DROP TABLE t; --", "%s ? $1 /*", "a\nb\x1b[0m", "x^y", "日本", "NULL"]
TOWNS = ["Ely", "ELY ", "ely.", "Café", "CAFÉ", "Cafe\u0301", "New  York\t", "newyork", "CO", "1,000 a", "ﬁ", "fi"]
TYPES = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}
FORMULAS = [
    "y ~ x + n + k + odd + town + flag + C(k):x",
    "log(y) ~ log(x) + sqrt(z + 3) + I(n * n / k) + I(k / 2) + I(1 / (k - 2)) + poly(n, 9) + scale(z)",
    "sqrt(y) ~ spline(x, 4) * spline(z, 3) + poly(z, 2):town + spline(t, 3)",
    "log1p(y) ~ smooth(x, 4):smooth(z, 3):C(k) + smooth(t, 3):flag + smooth(n)",
    "log(y) ~ year(t) + month(t) + week(t) + weekday(t):flag + hour(t) + spline(x, 2):month(t)",
    "I(1 / y) ~ log1p(x / 1e6) + expm1(z) + exp(-z^2) + log2(x) + log10(x + 1) + abs(z) + sign(z) + floor(x) + sin(z)"
    " + cos(z) + I(z^0.5) + I(z^-2) + I(x^z)",
    "I(y^3) ~ pmin(x, 2) + pmax(z, 0) + ifelse(flag, x, log(z + 9)) + I(x > 1 & z <= 0 | !flag) + I(k %in% c(1, 3))"
    " + C(x >= 2) + I(z < 1) + I(k != 1) + I(k == 2) + I(town == 'Ely') + I(t > '2000-03-01')",
    "y ~ x | odd^C(k) + town[z] + flag^weekday(t)",
    "y ~ i(k, x, ref=2) + C(half)",
    "y ~ 1",
]


def generated(rng, rows):
    numbers = {"x": rng.uniform(0.1, 4, rows), "z": rng.normal(size=rows), "half": rng.choice([0.1, 1, 2.5], rows)}
    wholes = {"n": rng.integers(10**9, 2 * 10**9, rows), "k": rng.integers(1, 5, rows), "flag": rng.random(rows) < 0.5}
    texts = {"odd": pd.Categorical(rng.choice(LEVELS, rows)), "town": rng.choice(TOWNS, rows)}
    times = pd.Timestamp("1890-01-01") + pd.to_timedelta(rng.integers(0, 220 * 365 * 24, rows), "h")
    table = pd.DataFrame(numbers | wholes | texts).assign(t=times.as_unit("us"))
    table.loc[::2, "t"] -= pd.Timedelta(400, "us")
    table.loc[::13, "x"] = table.loc[1::17, "town"] = table.loc[2::19, "t"] = None
    return table.assign(y=np.exp(rng.normal(3 + table.z / 9, 0.1)))


@pytest.fixture(scope="module")
def training():
    return generated(np.random.default_rng(0), 1500)


@pytest.fixture(scope="module")
def new():
    new = generated(np.random.default_rng(1), 200).astype({"odd": object})
    new.loc[3:8, "x"] = 0, -1, 6, np.nan, 2, 1
    new.loc[9:14, "town"] = "Wye", "Co", "E L Y", "", "n/a", "co"
    new.loc[15:17, "odd"], new.loc[20, "k"], new.loc[21, "z"] = ["other", "IT'S", ""], 6, np.nan
    return new


@pytest.fixture(scope="module")
def postgres():
    """A connection to a server of our own, which listens only on a socket in its folder."""
    if not (initdb := shutil.which("initdb")) or os.name != "posix":
        pytest.skip("PostgreSQL's initdb is not on the PATH")
    user = "nobody" if os.geteuid() == 0 else None  # the server will not run as root

    def run(program, *arguments):
        path = os.path.join(os.path.dirname(os.path.realpath(initdb)), program)
        subprocess.run([path, "-D", "data", *arguments], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.geteuid())
        run("initdb", "-U", "tester", "-E", "UTF8", "--locale=C", "--auth=trust", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -c jit=off -F", "start")
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def in_database(request):
    """A function that loads some rows, and gives what a model's SQL makes of them."""
    dialect = request.param

    def stored(cell):
        return None if pd.isna(cell) else str(cell) if isinstance(cell, pd.Timestamp) else cell

    def predict(model, rows):
        rows = rows.reset_index(drop=True).reset_index()
        kinds = ["TIMESTAMPTZ" if getattr(kind, "tz", None) else TYPES[kind.kind] for kind in rows.dtypes]
        names = ['"' + name.replace('"', '""') + '"' for name in rows]
        marks = ", ".join(["%s" if dialect == "postgres" else "?"] * len(names))
        cells = [[*map(stored, row)] for row in rows.to_numpy(object)]
        cursor.execute("DROP TABLE IF EXISTS t")
        cursor.execute(f"CREATE TABLE t ({', '.join(map(' '.join, zip(names, kinds, strict=True)))})")
        if dialect == "duckdb":
            cursor.from_df(rows).insert_into("t")
        else:
            cursor.executemany(f"INSERT INTO t VALUES ({marks})", cells)
        return np.array(cursor.execute(f'SELECT {model.to_sql(dialect)} FROM t ORDER BY "index"').fetchall(), float)[
            :, 0
        ]

    predict.dialect = dialect
    if dialect == "postgres":
        cursor = request.getfixturevalue("postgres").cursor()
        yield predict
    else:
        with closing((duckdb if dialect == "duckdb" else sqlite3).connect(":memory:")) as cursor:
            yield predict


@pytest.fixture(scope="module", params=[(at, impute) for at in range(len(FORMULAS)) for impute in (0, 1)], ids=str)
def model(request, training):
    formula, impute = FORMULAS[request.param[0]], bool(request.param[1])
    rows = training[(training.k != 2) | ("k - 2" not in formula)]
    rows = rows[(rows.z > -3) & ((rows.z > 0.1) | ("z^0.5" not in formula))]
    gw.fit(rows, formula=formula, impute=impute, l2=1e-4).save(stream := io.BytesIO())
    return gw.load(io.BytesIO(stream.getvalue()))


def predicted(model, rows):
    return model.predict(rows.to_dict("list") | {"t": rows.t})  # pandas' own null would match the level NULL


def test_sql_equals_predict(model, new, in_database):
    expected = predicted(model, new)
    assert np.isfinite(expected).sum() > 50
    assert_allclose(in_database(model, new), expected, rtol=1e-9)


def test_one_dict_equals_a_table_and_is_not_opened_as_one(model, new, monkeypatch):
    expected, examples = predicted(model, new), new.astype(object).where(new.notna(), None).to_dict("records")
    assert_allclose([model.predict(example) for example in examples[:25]], expected[:25], rtol=1e-10)
    if model.recipe.inputs:
        monkeypatch.setattr(predictions, "of_any", lambda *_: np.nan)
        quick = np.array([model.predict(example) for example in examples])
        assert np.isfinite(quick).sum() > 0.7 * np.isfinite(expected).sum()
        assert_allclose(quick, np.where(np.isnan(quick), np.nan, expected), rtol=1e-10)


def test_the_formulas_use_every_function():
    assert [name for name in FUNCTIONS if name not in "".join(FORMULAS)] == []


def test_names_stay_text_and_codes_are_missing(training, in_database):
    table = pd.DataFrame(
        {NAME: training.k.replace(4, -99), "select": training.town.fillna("none given"), "y": training.y}
    )
    model = gw.fit(table, missing=[-99, "none given"], impute=True)
    assert_allclose(in_database(model, table[:99]), model.predict(table[:99]), rtol=1e-9)


def test_thousands_of_terms_and_levels_are_within_the_limits(rng, in_database):
    table = (
        pd.DataFrame(rng.integers(9, size=(3000, 1100))).add_prefix("x").assign(shop=[f"s{at}" for at in range(3000)])
    )
    model = gw.train(table, table.x0.to_numpy() + 1, categorical="shop", iterations=1)
    assert_allclose(in_database(model, table[-2:]), model.predict(table[-2:]), rtol=1e-9)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "-05:30"])
def test_times_keep_their_zone(rng, zone, in_database):
    times = pd.date_range("2024-03-25", periods=200, freq="97min", tz="UTC").tz_convert(zone)
    table = pd.DataFrame({"t": times, "y": rng.normal(9, 1, 200)})
    model = gw.fit(table, formula="y ~ t + hour(t)")
    examples = [
        model.predict({"t": form(time.tz_convert("Asia/Tokyo"))}) for time in times for form in (str, pd.Timestamp)
    ]
    assert_allclose(examples, model.predict(table).repeat(2), rtol=1e-9)
    if (in_database.dialect, zone) == ("sqlite", "Europe/Paris"):
        with pytest.raises(ValueError, match="clocks of Europe/Paris"):
            model.to_sql("sqlite")
    else:
        assert_allclose(in_database(model, table), model.predict(table), rtol=1e-9)


@pytest.mark.parametrize(
    ("column", "options", "reason"),
    [
        ([f"{at} kg" for at in range(9)], {}, "because of 'order_date': SQL cannot read numbers in the unit 'kg'"),
        (range(20240101, 20240110), {"features": "order_date"}, "yyyymmdd numbers as dates"),
        (np.arange(20_002) // 2, {"categorical": "order_date"}, "10,001 levels"),
    ],
)
def test_what_sql_cannot_do_is_refused_with_the_reason(rng, column, options, reason):
    model = gw.fit({"order_date": list(column), "y": rng.random(len(column))}, **options)
    with pytest.raises(ValueError, match=reason):
        model.to_sql("duckdb")


def test_the_shell_prints_sql_that_a_terminal_does_not_obey(training, tmp_path, capsys):
    (model := gw.fit(training, formula="y ~ odd")).save(path := str(tmp_path / "model.json"))
    assert main(["show", path, "--sql", "postgres"]) == 0
    assert capsys.readouterr().out == model.to_sql("postgres") + "\n"
    assert model.to_sql("postgres").isprintable()
    assert main(["show", path, "--sql", "oracel"]) == 1
    assert "oracel" in capsys.readouterr().err


@pytest.mark.parametrize(
    "levels", [np.float32([0.1, 0.7, 2]), np.array([1e-5, 1e-7, 0.5]), np.array(["1960", "2020", "2021"], "M8[us]")]
)
def test_sql_matches_levels_that_a_database_spells_otherwise(in_database, levels):
    rows = pd.DataFrame({"level": np.repeat(levels, 2), "y": [1.0, 1, 2, 2, 4, 4]})
    assert_allclose(in_database(gw.fit(rows, formula="y ~ C(level)"), rows), rows.y)

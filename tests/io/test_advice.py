"""Every option that a message about a file suggests cures the case, typed as printed in Python or in the shell."""

import ast
import re
import shlex

import pandas as pd
import pytest

import gradwalk as gw
from gradwalk._cli import main
from gradwalk._io.options import ReadingOptions

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")

ROWS = "1,3\n2,5\n3,8\n4,9\n"
LONG_NAME = "How far, in all, did you ride in the week before this one was sent to you?"
CASES = {
    "thousands": {"a.tsv": "rent\trooms\n950\t2\n1.200\t3\n870\t2\n1.500\t4\n"},
    "numbered header": {"a.csv": "0,1\n0.5,1.5\n2.5,3.25\n3.5,1.5\n"},
    "too few names": {"a.csv": "a,b\n5,2,3\n4,5,6\n9,1,1\n7,7,2\n3,3,8\n"},
    "paragraphs": {"a.csv": "Title  Sales\nBy  us\nFor  you\n\nModel:  line\nKind:  sums\n" + ROWS.replace(",", "  ")},
    "utf-16": {"a.csv": f"a,b\n{ROWS}".encode("utf-16")},
    "windows": {"a.csv": f"é,b\n{ROWS}".encode("cp1252")},
    "sheets": {"a.xlsx": ["First year, north", "Second"]},
    "absent column": {"a.csv": f"a,b\n{ROWS}", "b.csv": f'"{LONG_NAME}",a,b\n7,5,11\n'},
}


@pytest.fixture(params=CASES)
def path(request, save, tmp_path):
    for name, content in CASES[request.param].items():
        if isinstance(content, list):
            with pd.ExcelWriter(tmp_path / name) as book:
                for sheet in content:
                    pd.DataFrame({"a": [1, 2, 4], "b": [3, 4, 9]}).to_excel(book, sheet_name=sheet, index=False)
        else:
            save(content, name)
    return str(tmp_path)


def test_in_python(path):
    with pytest.raises(ValueError, match="=") as refusal:
        gw.fit(path)
    advice = re.findall(r'(\w+)=("[^"]*"|\[.*?\]|\w+)', str(refusal.value))
    assert advice
    for name, value in advice:
        given = {name: ast.literal_eval(value)}
        model = gw.fit(gw.scan(path, **given)) if name in ReadingOptions.__annotations__ else gw.fit(path, **given)
        assert model.rows >= 3


def test_in_the_shell(path, capsys):
    assert main(["fit", path]) == 1
    advice = re.findall(r"--no-[\w-]+|--[\w-]+ (?:'[^']*'|(?!or\b)[\w-]+|[.,])", capsys.readouterr().err)
    assert advice
    for typed in advice:
        assert main(["fit", path, *shlex.split(typed)]) == 0, typed


def test_a_reading_option_given_to_fit_is_sent_to_scan(save):
    with pytest.raises(TypeError, match=r'gw.scan\(path, decimal=","\)'):
        gw.fit(save(f"a,b\n{ROWS}"), decimal=",")

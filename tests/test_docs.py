"""The manual's code runs, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gradwalk._cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, clone):
    (clone / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, "-Xutf8", "example.py"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def test_shell_examples_run(clone):
    shell = "\n".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall(r"(?:^|&& )gradwalk (.*)", shell, re.MULTILINE)
    assert len(commands) > 4
    assert [main(shlex.split(command, comments=True)) for command in commands] == [0] * len(commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_samples_are_what_their_script_makes(clone):
    subprocess.run([sys.executable, "data/make_samples.py"], check=True)
    for name in "pizzeria.txt", "food_trucks.csv":
        assert (clone / "data" / name).read_text() == (ROOT / "data" / name).read_text()

"""The manual's code runs, and its links lead somewhere."""

import inspect
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gradwalk as gw
from gradwalk._api.options import FitOptions, TrainOptions
from gradwalk._cli import main
from gradwalk._io.options import ReadingOptions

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
    example = "\n".join(blocks(page, "python"))
    if "import maketables" in example:
        pytest.importorskip("maketables")  # it cannot be installed on free-threaded Python
    (clone / "example.py").write_text(example, encoding="utf-8")
    done = subprocess.run([sys.executable, "-Xutf8", "example.py"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def test_shell_examples_run(clone):
    shell = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    commands = re.findall(r"(?:^|&& )gradwalk (.*)", shell, re.MULTILINE)
    assert len(commands) > 4
    assert [main(shlex.split(command, comments=True)) for command in commands] == [0] * len(commands)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_their_anchors_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_lists_every_page():
    contents = prose(ROOT / "README.md").partition("## Manual")[2]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in contents] == []


def test_the_api_page_has_every_public_name_and_option():
    functions = filter(inspect.isfunction, (getattr(gw, name) for name in gw.__all__))
    parameters = [each for function in functions for each in inspect.signature(function).parameters.values()]
    names = {each.name for each in parameters if each.kind != each.VAR_KEYWORD} | {*gw.__all__, *gw.plot.__all__}
    names |= {name for group in (FitOptions, TrainOptions, ReadingOptions) for name in group.__annotations__}
    code = " ".join(re.findall(r"`([^`]*)`", prose(ROOT / "docs/api.md")))
    assert names - set(re.findall(r"\w+", code)) == set()


def test_the_samples_are_what_their_script_makes(clone):
    subprocess.run([sys.executable, "data/make_samples.py"], check=True)
    for made in (clone / "data").glob("*.*"):
        assert made.read_text() == (ROOT / "data" / made.name).read_text()

from typing import Annotated

import pytest

from gradwalk._api.options import FitOptions
from gradwalk._cli import arguments
from gradwalk._cli.flags import given_options
from gradwalk._io.options import ReadingOptions
from gradwalk._runtime.options import Flag, read_count


class Extended(FitOptions, total=False):
    piece_size: Annotated[int | None, Flag("100% of a piece", "N", read_count)]
    tidy: Annotated[bool | None, Flag("a switch")]
    rename: Annotated[dict, Flag("pairs", "A=B", lambda text: text.split("="), collect=dict, commas=True)]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("a.csv", {}),
        ("a.csv --piece-size 2e4", {"piece_size": 20_000}),
        ("a.csv --piece-size 18446744073709551615", {"piece_size": 2**64 - 1}),
        ("--tidy a.csv", {"tidy": True}),
        ("a.csv --tidy", {"tidy": True}),
        ("--tidy No a.csv", {"tidy": False}),
        ("--no-tidy a.csv", {"tidy": False}),
        ("a.csv --rename a=b,c=d --rename e=f", {"rename": {"a": "b", "c": "d", "e": "f"}}),
        ('a.csv --drop a,"b,c" --drop d', {"drop": ["a", "b,c", "d"]}),
    ],
)
def test_an_option_added_to_a_group_has_a_flag(words, expected, monkeypatch):
    monkeypatch.setitem(arguments.OPTIONS, "fit", Extended)
    parsed = arguments.parse(["fit", *words.split()])
    assert (parsed.file, given_options(parsed, Extended)) == ("a.csv", expected)


@pytest.mark.parametrize("command", arguments.OPTIONS)
def test_the_help_lists_every_option(command, capsys):
    with pytest.raises(SystemExit):
        arguments.parse([command, "--help"])
    listed = capsys.readouterr().out.split()
    for name in arguments.OPTIONS[command].__annotations__ | ReadingOptions.__annotations__:
        assert f"--{name.replace('_', '-')}" in listed


def test_a_bad_value_says_why(capsys):
    with pytest.raises(SystemExit):
        arguments.parse(["train", "a.csv", "--l1", "much"])
    assert "--l1: 'much' is not a number" in capsys.readouterr().err

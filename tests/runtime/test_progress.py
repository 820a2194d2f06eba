import sys

import pytest

import gradwalk as gw
from gradwalk._runtime import progress


@pytest.mark.parametrize(("terminal", "delay", "shown"), [(True, -1, True), (False, -1, False), (True, 600, False)])
def test_a_bar_shows_only_on_a_terminal_after_the_delay(terminal, delay, shown, capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    gw.train([1, 2, 3], [2, 4, 7])
    assert ("descent" in capsys.readouterr().err) == shown

import errno
import os
import shlex
import shutil
import subprocess
import sys

import pytest

import gradwalk as gw
from gradwalk._cli import is_closed_pipe

GRADWALK = f"{shlex.quote(sys.executable)} -m gradwalk"
posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,3\n2,5\n3,7\n")
    gw.fit(tmp_path / "rows.csv").save(tmp_path / "model.json")
    return lambda line: subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)


@posix
@pytest.mark.parametrize("words", ["fit rows.csv --target y", "predict model.json rows.csv", "--help"])
def test_a_closed_stdout_is_one_line(words, shell):
    done = shell(f"{GRADWALK} {words} >&-")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "gradwalk: error: the output is closed")
    assert "Traceback" not in done.stderr


@posix
def test_a_closed_stderr_leaves_the_results_clean(shell):
    done = shell(f"{GRADWALK} predict model.json rows.csv 2>&-")
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 4)


@posix
def test_a_closed_stdin_is_one_line(shell):
    done = shell(f"{GRADWALK} fit - <&-")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


@posix
@pytest.mark.parametrize("command", [GRADWALK, shutil.which("gradwalk", path=os.path.dirname(sys.executable))])
def test_an_unknown_build_is_one_line(command, shell):
    if not command:
        pytest.skip("the command is not installed")
    done = shell(f"GRADWALK_ISA=sve {command} fit rows.csv")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert done.stderr.startswith("gradwalk: error: GRADWALK_ISA is 'sve'")


@posix
@pytest.mark.parametrize(("rows", "status"), [("x,id\nNA,1\nNA,2\n", 1), ("x,id\n", 1), ("x,id\nNA,1\n4,2\n", 0)])
def test_predict_fails_if_it_could_predict_no_row(rows, status, shell, tmp_path):
    (tmp_path / "new.csv").write_text(rows)
    assert shell(f"{GRADWALK} predict model.json new.csv").returncode == status


def test_windows_calls_a_closed_pipe_an_invalid_argument():
    invalid = OSError(errno.EINVAL, "Invalid argument")
    assert is_closed_pipe(invalid, "win32")
    assert not is_closed_pipe(invalid, "linux")
    assert not is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "what?.csv"), "win32")

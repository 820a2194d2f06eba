"""A session of R, which holds a table and answers calls on it, so that only the calls are timed."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

# Each line of input is an expression, and each line of output the numbers that it gives.
SERVER = """
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
    cat(sprintf("%.17g", eval(parse(text = line), globalenv())), "\\n")
    flush(stdout())
}
"""


def has_package(name):
    """Whether `Rscript` is on the PATH, and can load this package."""
    command = ["Rscript", "-e", f"library({name})"]
    return bool(shutil.which("Rscript")) and not subprocess.run(command, capture_output=True, check=False).returncode


@contextmanager
def session(frame):
    """A function from an R expression to its numbers. In R the frame is `rows`, and its categories are factors."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "server.R")).write_text(SERVER)
        with subprocess.Popen(["Rscript", script], **pipes) as process:

            def evaluate(expression):
                print(expression, file=process.stdin, flush=True)
                if not (line := process.stdout.readline()):
                    raise RuntimeError(f"R stopped at {expression}")
                return np.array(line.split(), float)

            columns = []
            for name, column in frame.items():
                is_category = column.dtype == "category"
                (column.cat.codes if is_category else column).to_numpy(float).tofile(path := Path(folder, name))
                numbers = f'readBin("{path.as_posix()}", "double", {len(frame)})'
                columns.append(f"{name} = {f'factor(as.integer({numbers}))' if is_category else numbers}")
            evaluate(f"rows <- data.frame({', '.join(columns)}); 0")
            yield evaluate

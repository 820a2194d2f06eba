import nbformat
import pytest
from nbclient import NotebookClient

# For each notebook: its pictures, and the results that its text relies on.
EXPECTED = {
    "pizzeria": (5, ["189 moves", "57.89", "21.6396", "Expect 36 pizzas", "VBox", "speed-up"]),
    "food_trucks": (
        6,
        ["-4.2886", "1.1633", "short of the minimum", "-5.0851", "0.0304", "-5.1052", "1.2584", "3.068"],
    ),
    "houses": (
        9,
        [
            "short of the minimum",
            "at the minimum",
            "diverges",
            "61.0153",
            "614.1",
            "988.4",
            "23.9 on the test",
            "the same predictions: True",
        ],
    ),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_notebook_runs_and_shows_what_it_says(root, monkeypatch, name):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # so that the kernel draws inline
    monkeypatch.setenv("PYTHONWARNINGS", "ignore:The global interpreter lock")  # as free-threaded Python turns it on
    notebook = nbformat.read(root / "examples" / f"{name}.ipynb", as_version=4)
    pictures, results = EXPECTED[name]
    stored = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", ()) for output in stored) == pictures, "run examples/refresh.py"
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": root / "examples"}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(output.get("text") or output["data"]["text/plain"] for output in outputs)
    assert sum("image/png" in output.get("data", ()) for output in outputs) == pictures
    assert [result for result in results if result not in text] == []
    assert "Warning" not in text

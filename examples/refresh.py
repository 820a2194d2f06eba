"""Run the notebooks and store their outputs, so that a reader sees the pictures: `python examples/refresh.py`."""

import base64
import os
import sys
from io import BytesIO
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

HERE = Path(__file__).resolve().parent
COLOURS = 256  # in a stored picture: half the size, and no change that shows


def shrunk(encoded):
    picture = Image.open(BytesIO(base64.b64decode(encoded))).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.MEDIANCUT).save(png := BytesIO(), "png", optimize=True)
    return base64.b64encode(png.getvalue()).decode()


def refresh(path):
    notebook = nbformat.read(path, as_version=4)
    settings = {"record_timing": False, "store_widget_state": False, "resources": {"metadata": {"path": HERE}}}
    NotebookClient(notebook, **settings).execute()
    notebook.metadata.language_info = {"name": "python"}  # the rest describes this computer
    for cell in notebook.cells:
        if "live" in cell.metadata.get("tags", ()):  # a widget needs its kernel, and a timing is one computer's
            cell.outputs = [nbformat.v4.new_output("display_data", {"text/plain": "Run the notebook to see this."})]
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                sys.exit(f"{path.name} warns, so it is not stored:\n{output.text}")
            if "image/png" in output.get("data", {}):
                output.data["image/png"] = shrunk(output.data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    os.environ.pop("MPLBACKEND", None)  # so that the kernel draws inline
    for path in sys.argv[1:] or sorted(HERE.glob("*.ipynb")):
        refresh(Path(path))

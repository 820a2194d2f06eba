"""Type-check the manual's Python examples, as a user's editor would."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]

# Each ignored error must occur, or mypy reports the comment as unused.
PROMISES = """
from typing import assert_type
import numpy as np, pandas as pd
from numpy.typing import NDArray
import gradwalk as gw

gw.fit("a.csv", loss="hubber")  # type: ignore[arg-type]
gw.fit("a.csv", errors="HC9")  # type: ignore[arg-type]
gw.train("a.csv", batchsize=3)  # type: ignore[call-arg]
model = gw.fit("a.csv", loss="huber", errors="HC1")
assert_type(model.predict({"area": 1650, "town": "Ely"}), float)
assert_type(model.predict({"area": [1650.0]}), NDArray[np.float64])
assert_type(model.predict(np.ones((3, 2))), NDArray[np.float64])
assert_type(model.predict(pd.DataFrame()), NDArray[np.float64])
assert_type(model.predict_interval("new.csv")[0], NDArray[np.float64])
"""

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "promises.py").write_text(PROMISES)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        if blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
            Path(folder, f"page_{page.stem.replace('-', '_')}.py").write_text("\n".join(blocks), "utf-8")
    flags = ["--config-file=", "--ignore-missing-imports", "--allow-redefinition", "--warn-unused-ignores"]
    flags.append("--no-strict-optional")  # an example knows that its model has the part that it shows
    sys.exit(subprocess.run([sys.executable, "-m", "mypy", *flags, "--follow-imports=silent", folder]).returncode)

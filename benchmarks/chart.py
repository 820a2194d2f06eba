"""Draw the speed ratios in docs/benchmarks.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| (.+?) \| [\d.]+ .?s \| (.+?) \| [\d.]+ .?s \| ([\d,.]+)× \|$", re.MULTILINE)
ROW_HEIGHT = 0.22  # inches

if __name__ == "__main__":
    rows = ROW.findall((DOCS / "benchmarks.md").read_text(encoding="utf-8").replace("`", ""))
    ratios = [float(shown.replace(",", "")) for *_, shown in rows]
    figure = Figure(figsize=(11, 1 + ROW_HEIGHT * len(rows)), layout="constrained")
    ax = figure.subplots()
    colours = ["#0072B2" if ratio >= 1 else "#D55E00" for ratio in ratios]
    ax.barh(range(len(rows)), [ratio - 1 for ratio in ratios], 0.6, left=1, color=colours)
    for height, (ratio, (*_, shown)) in enumerate(zip(ratios, rows, strict=True)):
        ax.annotate(f"{shown}×", (max(ratio, 1), height), (4, 0), textcoords="offset points", va="center", fontsize=8)
    ax.set_yticks(range(len(rows)), [f"{job}, against {peer}" for job, peer, _ in rows], fontsize=8)
    ax.set(xscale="log", xlim=(min(ratios) / 2, 4 * max(ratios)), ylim=(len(rows) - 0.3, -0.7))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_title("The peer's time over gradwalk's", loc="left")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images/benchmarks.png", dpi=100)

"""Draw the speed ratios in docs/benchmarks.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| (.+?) \| (.+?) \| ([\d,.]+)× \| ≥ ([\d,.]+)× \|", re.MULTILINE)

if __name__ == "__main__":
    rows = ROW.findall((DOCS / "benchmarks.md").read_text(encoding="utf-8"))[::-1]
    figure = Figure(figsize=(11, 0.36 * len(rows) + 1), layout="constrained")
    ax = figure.subplots()
    for height, (_, _, shown, target) in enumerate(rows):
        ratio, wanted = (float(text.replace(",", "")) for text in (shown, target))
        ax.barh(height, ratio - 1, 0.6, left=1, color="#0072B2" if ratio >= wanted else "#D55E00")
        ax.plot(wanted, height, "k|", markersize=15, markeredgewidth=2)
        ax.annotate(f"{shown}×", (max(ratio, wanted), height), (7, 0), textcoords="offset points", va="center")
    labels = [f"{job.replace('`', '')}\nagainst {against.replace('`', '')}" for job, against, *_ in rows]
    ax.set_yticks(range(len(rows)), labels, fontsize=7.5)
    ax.set(xscale="log", xlabel="the peer's time over gradwalk's", ylim=(-0.7, len(rows) - 0.3))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_title("Blue bars meet their target, the black mark; orange ones miss it", loc="left")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images/benchmarks.png", dpi=110)

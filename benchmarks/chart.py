"""Draw the speed ratios in docs/benchmarks.md: `python -m benchmarks.chart`."""

import re
import textwrap
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| (.+?) \| (.+?) \| ([\d,.]+)× \| ≥ ([\d,.]+)× \|", re.MULTILINE)
WORDS_WIDTH = 62  # characters of a label, beyond which it is cut


def draw(ax, title, rows):
    for height, (_, _, shown, target) in enumerate(rows):
        ratio, wanted = (float(text.replace(",", "")) for text in (shown, target))
        ax.barh(height, ratio - 1, 0.6, left=1, color="#0072B2" if ratio >= wanted else "#D55E00")
        ax.plot(wanted, height, "k|", markersize=12, markeredgewidth=2)
        ax.annotate(f"{shown}×", (max(ratio, wanted, 1), height), (7, 0), textcoords="offset points", va="center")
    labels = [f"{label(job)}\nagainst {label(against)}" for job, against, *_ in rows]
    ax.set_yticks(range(len(rows)), labels, fontsize=7.5)
    ax.set(xscale="log", xlim=(0.2, 10_000), ylim=(len(rows) - 0.3, -0.7))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_title(title, loc="left")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.spines[["top", "right"]].set_visible(False)


def label(cell):
    return textwrap.shorten(cell.replace("`", ""), WORDS_WIDTH, placeholder="…")


if __name__ == "__main__":
    sections = (DOCS / "benchmarks.md").read_text(encoding="utf-8").split("\n### ")[1:]
    tables = [(section.partition("\n")[0], rows) for section in sections if (rows := ROW.findall(section))]
    figure = Figure(figsize=(15, 15), layout="constrained")
    half = len(tables) // 2
    for side, column in zip(figure.subfigures(1, 2), (tables[:half] + tables[-1:], tables[half:-1]), strict=True):
        axes = side.subplots(len(column), height_ratios=[len(rows) for _, rows in column])
        for ax, table in zip(axes, column, strict=True):
            draw(ax, *table)
    figure.suptitle("The peer's time over gradwalk's. Blue bars meet their target, the black mark; orange ones miss it")
    figure.savefig(DOCS / "images/benchmarks.png", dpi=100)

"""Draw the README's chart from the first table of the benchmarks' page: `python bench/chart.py [PICTURE]`."""

import re
import sys
from itertools import dropwhile, takewhile
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs" / "reference"
# The table's column, and a colour of Okabe and Ito's.
SERIES = [("Over scikit-learn", "#0072B2"), ("Over the fastest peer", "#E69F00")]


def first_table(page):
    """A dict for each row."""
    lines = takewhile(str.strip, dropwhile(lambda line: not line.startswith("|"), page.splitlines()))
    header, _, *rows = ([cell.strip().replace("`", "") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def draw(rows):
    figure = Figure(figsize=(8, 1.2 + 0.33 * len(rows)), layout="constrained")
    ax = figure.subplots()
    for offset, (column, colour) in zip((-0.21, 0.21), SERIES, strict=True):
        ratios = [re.search(r"([\d.]+)x", row[column])[1] for row in rows]
        bars = ax.barh([i + offset for i in range(len(rows))], list(map(float, ratios)), 0.4, color=colour)
        bars.set_label(column)
        ax.bar_label(bars, [f"{ratio}x" for ratio in ratios], padding=3, size=8)
    ax.set_yticks(range(len(rows)), [row["Table"] for row in rows], size=9)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xticks=[])
    ax.tick_params(left=False)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    figure.suptitle("cdtree's speed-up in fitting one full tree on real tables", weight="bold")
    figure.supxlabel("From a data frame with text, on one core", size=9)
    return figure


if __name__ == "__main__":
    table = first_table((DOCS / "performance.md").read_text("utf-8"))
    draw(table).savefig(sys.argv[1] if len(sys.argv) > 1 else DOCS / "speed.png", dpi=110)

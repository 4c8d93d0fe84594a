"""Draw the README's chart from the first table of the benchmarks' page: `python bench/chart.py [PICTURE]`."""

import re
import sys
from itertools import dropwhile, takewhile
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs" / "reference"
# The table's column, its name in the legend, and a colour of Okabe and Ito's.
SERIES = [("Over scikit-learn", "over scikit-learn", "#0072B2"), ("Over it", "over the fastest peer", "#E69F00")]


def first_table(page):
    """A dict for each row."""
    lines = takewhile(str.strip, dropwhile(lambda line: not line.startswith("|"), page.splitlines()))
    header, _, *rows = ([cell.strip().replace("`", "") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def draw(rows):
    figure = Figure(figsize=(8, 1.2 + 0.33 * len(rows)), layout="constrained")
    ax = figure.subplots()
    for offset, (column, legend, colour) in zip((-0.21, 0.21), SERIES, strict=True):
        ratios = [re.search(r"([\d.]+)x", row[column])[1] for row in rows]
        bars = ax.barh([i + offset for i in range(len(rows))], list(map(float, ratios)), 0.4, color=colour)
        bars.set_label(legend)
        peers = [f" {row['Fastest peer']}" if column == "Over it" else "" for row in rows]
        ax.bar_label(bars, [f"{ratio}x{peer}" for ratio, peer in zip(ratios, peers, strict=True)], padding=3, size=8)
    ax.set_yticks(range(len(rows)), [row["Table"] for row in rows], size=9)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xticks=[])
    ax.tick_params(left=False)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    figure.suptitle("cdtree's speed-up in fitting one tree, on one core", weight="bold")
    figure.supxlabel("200,000 rows, 20 columns, two classes and fully grown, unless the label says otherwise", size=9)
    return figure


if __name__ == "__main__":
    table = first_table((DOCS / "performance.md").read_text("utf-8"))
    draw(table).savefig(sys.argv[1] if len(sys.argv) > 1 else DOCS / "speed.png", dpi=110)

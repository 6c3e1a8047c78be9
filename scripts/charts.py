#!/usr/bin/python3
"""Draws the charts of docs/performance.md, each from the table above its image."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from matplotlib import rcParams, ticker
from matplotlib.figure import Figure

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"

# These read well on white and on black, and shapes tell the series apart without them.
INK = "#7d8590"
STYLES = [("#2f81f7", "o"), ("#db6d28", "s"), ("#2ea043", "^"), ("#a371f7", "D"), ("#db61a2", "v")]

Row = dict[str, str]


@dataclass(frozen=True)
class Chart:
    """A line for each row of a table, with a dot for each of some columns, on a log scale."""

    axis: str
    columns: tuple[str, ...]
    labels: tuple[str, ...] = ("Workload",)
    # Shows each figure against its row's target, where rows differ in their units.
    relative: bool = False


MARGIN = "times better than the target"
STORES = ("SQLite", "Redis", "PostgreSQL")
WAYS = ("C++", "gRPC session", "gRPC call", "HTTP", "Command")
CHARTS = {
    "peers": Chart("lead over the best peer", ("Lead",)),
    "services": Chart("lead over what it is set against", ("Lead",)),
    "growth": Chart("cost at the larger size, over that at the usual", WAYS, ("Row", "Cost")),
    "journal-rates": Chart("events a second", STORES, ("Case",)),
    "journal-targets": Chart(MARGIN, STORES, ("Case",), relative=True),
    "gateway": Chart(MARGIN, ("Result",), ("Case",), relative=True),
    "model": Chart("a second", ("Rate",)),
    "cluster": Chart(MARGIN, ("Result",), ("Row", "Measure"), relative=True),
    "simulated": Chart("1,000 nodes over 10", ("10 → 1,000 nodes",), ("Measure",)),
}


def number(cell: str) -> float | None:
    """The first figure in a cell or, for "A → B", how many times A goes into B."""
    found = [
        float(digits.replace(",", "")) * {"": 1, "k": 1e3, "M": 1e6}[scale]
        for digits, scale in re.findall(r"(\d[\d,]*(?:\.\d+)?)([kM]?)", cell)
    ]
    if not found:
        return None
    return found[1] / found[0] if "→" in cell else found[0]


def position(chart: Chart, row: Row, column: str) -> float | None:
    value = number(row[column])
    if not chart.relative:
        return value
    target = number(row["Target"])
    if not value or not target:
        return None
    return target / value if row["Target"].startswith("at most") else value / target


def short(value: float, _position: int = 0) -> str:
    for scale, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= scale:
            return f"{value / scale:.3g}{suffix}"
    return f"{value:.4g}"


def charted_tables(page: str) -> Iterator[tuple[str, list[Row]]]:
    for table, name in re.findall(r"((?:^\|.*\n)+)\n!\[.*\]\(charts/(.+)\.svg\)", page, re.M):
        head, _rule, *body = (
            [cell.strip(" `") for cell in line[1:-1].split("|")] for line in table.splitlines()
        )
        yield name, [dict(zip(head, cells, strict=True)) for cells in body]


def draw(chart: Chart, rows: list[Row], file: Path) -> None:
    targets = [number(row.get("Target", "")) for row in rows]
    figure = Figure(figsize=(5, 0.23 * len(rows) + 0.2))
    axes = figure.add_axes((0, 0, 1, 1), xscale="log", xlabel=chart.axis, xmargin=0.08)
    for column, (colour, shape) in zip(chart.columns, STYLES):
        dots = [(x, line) for line, row in enumerate(rows) if (x := position(chart, row, column))]
        axes.plot(*zip(*dots), shape, color=colour, markersize=6, alpha=0.85, label=column)
    if chart.relative or "→" in rows[0][chart.columns[0]]:
        axes.axvline(1, color=INK, linewidth=1)
    elif marks := [(target, line) for line, target in enumerate(targets) if target]:
        axes.plot(*zip(*marks), "|", color=INK, markersize=12, markeredgewidth=2, label="Target")

    labels = [": ".join(row[column] for column in chart.labels) for row in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=20))
    axes.xaxis.set_major_formatter(short)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(color=INK, alpha=0.2)
    axes.set_frame_on(False)
    if len(axes.get_legend_handles_labels()[0]) > 1:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False,
                    handletextpad=0, columnspacing=1)
    figure.savefig(file, transparent=True, bbox_inches="tight", metadata={"Date": None})


def main() -> None:
    # Text stays text, and the same tables give the same bytes.
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "troupe", "font.size": 9})
    rcParams["font.sans-serif"] = ["DejaVu Sans", "Verdana"]
    for part in ("text.color", "axes.labelcolor", "xtick.color", "ytick.color"):
        rcParams[part] = INK
    tables = dict(charted_tables(PAGE.read_text(encoding="utf-8")))
    if odd := sorted(tables.keys() ^ CHARTS.keys()):
        sys.exit(f"{PAGE.name} and CHARTS must both name these, each below a table: {odd}")
    for name, rows in tables.items():
        draw(CHARTS[name], rows, PAGE.parent / "charts" / f"{name}.svg")


if __name__ == "__main__":
    main()

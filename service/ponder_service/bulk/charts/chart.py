"""Places what was tried by accuracy and cost, and draws them in characters."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor, log10

from ponder.reasoning.grading.statistics.estimates import Estimate

_WIDTH, _HEIGHT = 56, 10


@dataclass(frozen=True)
class Plot:
    """One thing that was tried. Those of a `kind` share a marker, and of a `group` a colour."""

    letter: str
    label: str
    kind: object
    group: object
    is_baseline: bool
    accuracy: Estimate
    usd: float | None
    tokens: float | None = None


@dataclass(frozen=True)
class Point:
    plot: Plot
    across: float
    """From 0 at the left to 1 at the right."""


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    ticks: list[tuple[float, str]]
    axis: str
    measure: str
    lowest: float
    """The accuracy at its foot."""

    def row(self, accuracy: float) -> int:
        return round((1 - accuracy) / (1 - self.lowest) * _HEIGHT)


def make_chart(plots: Sequence[Plot], measure: str = "Accuracy", *, zoom: bool = False) -> Chart:
    """Tokens stand in for cost where a price is unknown, or where every model is free."""
    costs = [plot.usd for plot in plots]
    priced = None not in costs and any(costs)
    amounts = [(plot.usd if priced else plot.tokens) or 0 for plot in plots]
    axis = "cost per question" if priced else "tokens per question"
    if amounts and max(amounts) > 20 * min(amounts) > 0:
        low, high = floor(log10(min(amounts))), ceil(log10(max(amounts)))
        places = [(log10(amount) - low) / (high - low) for amount in amounts]
        powers = range(low, high + 1, ceil((high - low) / 4))
        ticks = [((power - low) / (high - low), 10.0**power) for power in powers]
        axis += " (log scale)"
    else:
        most = max(amounts, default=0) or 4
        unit = 10.0 ** floor(log10(most / 4))
        step = next(unit * each for each in (1, 2, 2.5, 5, 10, 20) if 4 * unit * each >= most)
        places = [amount / (4 * step) for amount in amounts]
        ticks = [(number / 4, number * step) for number in range(5)]
    return Chart(
        [Point(plot, at) for plot, at in zip(plots, places, strict=True)],
        [(at, f"{'$' * priced}{Decimal(f'{amount:.3g}'):,f}") for at, amount in ticks],
        axis,
        measure,
        lowest=floor(10 * min(plot.accuracy.low for plot in plots)) / 10 if zoom else 0,
    )


def in_characters(chart: Chart) -> str:
    """A letter for each, on a line for its interval."""
    grid = [[" "] * (_WIDTH + len(chart.points) + 1) for _ in range(_HEIGHT + 1)]
    for point in chart.points:
        for row in range(
            chart.row(point.plot.accuracy.high), chart.row(point.plot.accuracy.low) + 1
        ):
            grid[row][round(point.across * _WIDTH)] = "|"
    for point in chart.points:
        cells, column = grid[chart.row(point.plot.accuracy.value)], round(point.across * _WIDTH)
        while cells[column].isalpha():
            column += 1
        cells[column] = point.plot.letter
    lines = [
        (f"{1 - (1 - chart.lowest) * row / _HEIGHT:4.0%} +" if row % 2 == 0 else "     :")
        + "".join(cells).rstrip()
        for row, cells in enumerate(grid)
    ]
    rule, labels = ["-"] * (_WIDTH + 1), ""
    for at, label in chart.ticks:
        rule[round(at * _WIDTH)] = "+"
        labels = labels.ljust(6 + round(at * _WIDTH) - len(label) // 2) + f"{label} "
    title = f"{chart.measure} against {chart.axis}"
    return "\n".join([title, *lines, f"      {''.join(rule)}", labels.rstrip()])

"""Places the variants by accuracy and cost, and draws them in characters."""

from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor, log10

from ponder.reasoning.grading.estimates import Estimate
from ponder_service.bulk.eval.report import Report, Score

_WIDTH, _HEIGHT = 56, 10


@dataclass(frozen=True)
class Point:
    score: Score
    across: float
    """From 0 at the left to 1 at the right."""
    accuracy: Estimate


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    ticks: list[tuple[float, str]]
    axis: str


def make_chart(report: Report) -> Chart:
    """Tokens stand in for cost where a price is unknown, or where every model is free."""
    scores = [(score, score.accuracy) for score in report.variants if score.accuracy]
    costs = [score.mean_cost_usd for score, _ in scores]
    priced = None not in costs and any(costs)
    amounts = [float((s.mean_cost_usd if priced else s.mean_tokens) or 0) for s, _ in scores]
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
        [Point(score, at, accuracy) for (score, accuracy), at in zip(scores, places, strict=True)],
        [(at, f"{'$' * priced}{Decimal(f'{amount:.3g}'):,f}") for at, amount in ticks],
        axis,
    )


def in_characters(chart: Chart) -> str:
    """A letter for each variant, on a line for its interval."""
    grid = [[" "] * (_WIDTH + len(chart.points) + 1) for _ in range(_HEIGHT + 1)]
    for point in chart.points:
        for row in range(_row(point.accuracy.high), _row(point.accuracy.low) + 1):
            grid[row][round(point.across * _WIDTH)] = "|"
    for point in chart.points:
        cells, column = grid[_row(point.accuracy.value)], round(point.across * _WIDTH)
        while cells[column].isalpha():
            column += 1
        cells[column] = point.score.letter
    lines = [
        (f"{1 - row / _HEIGHT:4.0%} +" if row % 2 == 0 else "     :") + "".join(cells).rstrip()
        for row, cells in enumerate(grid)
    ]
    rule, labels = ["-"] * (_WIDTH + 1), ""
    for at, label in chart.ticks:
        rule[round(at * _WIDTH)] = "+"
        labels = labels.ljust(6 + round(at * _WIDTH) - len(label) // 2) + f"{label} "
    title = f"Accuracy against {chart.axis}"
    return "\n".join([title, *lines, f"      {''.join(rule)}", labels.rstrip()])


def _row(accuracy: float) -> int:
    return round((1 - accuracy) * _HEIGHT)

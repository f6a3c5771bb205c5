"""Draws the chart as an SVG image."""

import re
import warnings
from io import StringIO

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ponder_service.bulk.eval.chart import Point, make_chart
from ponder_service.bulk.eval.report import Report
from ponder_service.bulk.eval.variants import BASELINE
from ponder_service.terminal import one_line

_MARKERS = "osD^vPX<>p"


@rc_context({"svg.fonttype": "none", "text.parse_math": False, "text.usetex": False})
def as_svg(report: Report) -> str:
    chart, figure = make_chart(report), Figure(figsize=(8, 4))
    axes = figure.subplots()
    models = list(dict.fromkeys(point.score.model for point in chart.points))
    modes = list(dict.fromkeys(point.score.label for point in chart.points))
    for point in chart.points:
        marker = _MARKERS[modes.index(point.score.label) % len(_MARKERS)]
        _mark(axes, point, marker, colour=f"C{models.index(point.score.model)}")
    axes.set_title(
        f"{_text(report.name, 60)}\nAccuracy on {report.compared:,} of {report.questions:,} "
        "questions, with 95% intervals. Hollow marks are one plain call."
        + ("\nThe judge's marks are model-labelled." if report.judge else ""),
        loc="left",
        fontsize="medium",
    )
    axes.set(xlabel=chart.axis.capitalize(), xlim=(0, 1), ylim=(0, 1))
    axes.set_xticks([at for at, _ in chart.ticks], [label for _, label in chart.ticks])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="0.9")
    image = StringIO()
    # Matplotlib warns of an empty legend, and of letters that the reader's own fonts will draw.
    with warnings.catch_warnings(action="ignore"):
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.15), frameon=False)
        figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    return image.getvalue()


def _mark(axes: Axes, point: Point, marker: str, colour: str) -> None:
    score, accuracy = point.score, point.accuracy
    axes.vlines(point.across, accuracy.low, accuracy.high, colour, clip_on=False)
    axes.plot(
        point.across,
        accuracy.value,
        marker,
        color=colour,
        markerfacecolor="white" if score.mode == BASELINE else colour,
        markersize=9,
        clip_on=False,
        label=f"{_text(f'{score.label} on {score.model}', 75)}: {accuracy.value:.1%}",
    )


def _text(name: str, most: int) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", one_line(name, most=most).plain)  # not XML

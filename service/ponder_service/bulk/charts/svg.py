"""Draws the chart as an SVG image."""

import re
import warnings
from io import StringIO

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ponder_service.bulk.charts.chart import Chart, Point
from ponder_service.terminal import one_line

_MARKERS = "osD^vPX<>p"


@rc_context({"svg.fonttype": "none", "text.parse_math": False, "text.usetex": False})
def as_svg(chart: Chart, name: str, caption: str) -> str:
    axes = (figure := Figure(figsize=(8, 4))).subplots()
    groups = list(dict.fromkeys(point.plot.group for point in chart.points))
    kinds = list(dict.fromkeys(point.plot.kind for point in chart.points))
    for point in chart.points:
        marker = _MARKERS[kinds.index(point.plot.kind) % len(_MARKERS)]
        _mark(axes, point, marker, colour=f"C{groups.index(point.plot.group)}")
    axes.set_title(f"{_text(name, 60)}\n{caption}", loc="left", fontsize="medium")
    axes.set(xlabel=chart.axis.capitalize(), xlim=(0, 1), ylim=(chart.lowest, 1))
    axes.set_xticks([at for at, _ in chart.ticks], [label for _, label in chart.ticks])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(color="0.9")
    image = StringIO()
    # Matplotlib warns of an empty legend, and of letters that the reader's own fonts will draw.
    with warnings.catch_warnings(action="ignore"):
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.15), frameon=False)
        figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    return image.getvalue()


def _mark(axes: Axes, point: Point, marker: str, colour: str) -> None:
    plot, accuracy = point.plot, point.plot.accuracy
    axes.vlines(point.across, accuracy.low, accuracy.high, colour, clip_on=False)
    axes.plot(
        point.across,
        accuracy.value,
        marker,
        color=colour,
        markerfacecolor="white" if plot.is_baseline else colour,
        markersize=9,
        clip_on=False,
        label=f"{_text(plot.label, 75)}: {accuracy.value:.1%}",
    )


def _text(name: str, most: int) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", one_line(name, most=most).plain)  # not XML

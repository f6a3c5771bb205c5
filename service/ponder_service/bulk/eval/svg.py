"""Draws the chart as an SVG image."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from ponder_service.bulk.eval.chart import Chart, Point, make_chart
from ponder_service.bulk.eval.report import Report
from ponder_service.bulk.eval.variants import BASELINE
from ponder_service.terminal import one_line

_LEFT, _TOP, _WIDTH, _HEIGHT = 70, 70, 620, 320
_BOTTOM = _TOP + _HEIGHT
_RADIUS, _LEGEND_LINE = 9, 24
_INK, _GRID = "#222222", "#dddddd"
_COLOURS = ("#0072b2", "#d55e00", "#007a59", "#a8508a", "#8a6500", "#555555")


def as_svg(report: Report) -> str:
    chart = make_chart(report)
    width, height = _LEFT + _WIDTH + 50, _BOTTOM + 75 + _LEGEND_LINE * len(chart.points)
    image = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    image.attrib |= {"width": str(width), "height": str(height), "font-family": "sans-serif"}
    _add(image, "title", f"Accuracy against {chart.axis}")
    _add(image, "rect", width=width, height=height, fill="white")
    _text(image, _LEFT, 28, one_line(report.name, most=60).plain, size=17)
    note = f"Accuracy on {report.compared:,} of {report.questions:,} questions, with 95% intervals."
    _text(image, _LEFT, 48, f"{note} Hollow marks are one plain call.")
    _axes(image, chart)

    models = list(dict.fromkeys(point.score.model for point in chart.points))
    colours = [_COLOURS[models.index(p.score.model) % len(_COLOURS)] for p in chart.points]
    for point, colour in zip(chart.points, colours, strict=True):
        x = _x(point.across)
        _line(image, x, _y(point.accuracy.low), x, _y(point.accuracy.high), colour)
    placed: list[tuple[float, float]] = []
    for number, (point, colour) in enumerate(zip(chart.points, colours, strict=True)):
        x, y = _x(point.across), _y(point.accuracy.value)
        while any(abs(x - a) < 1.5 * _RADIUS and abs(y - b) < 1.5 * _RADIUS for a, b in placed):
            x += _RADIUS / 2
        placed.append((x, y))
        _mark(image, x, y, point, colour)
        y = _BOTTOM + 70 + _LEGEND_LINE * number
        _mark(image, _LEFT + _RADIUS, y, point, colour)
        label = one_line(f"{point.score.label} on {point.score.model}", most=75).plain
        _text(image, _LEFT + 3 * _RADIUS, y + 4, f"{label}: {point.accuracy.value:.1%}")
    return f"{tostring(image, encoding='unicode')}\n"


def _axes(image: Element, chart: Chart) -> None:
    for share in (0, 0.25, 0.5, 0.75, 1):
        _line(image, _x(0), _y(share), _x(1), _y(share), _GRID)
        _text(image, _LEFT - 14, _y(share) + 4, f"{share:.0%}", anchor="end")
    for at, label in chart.ticks:
        _line(image, _x(at), _TOP, _x(at), _BOTTOM, _GRID)
        _text(image, _x(at), _BOTTOM + 24, label, anchor="middle")
    _text(image, _x(0.5), _BOTTOM + 44, chart.axis.capitalize(), anchor="middle")


def _mark(image: Element, x: float, y: float, point: Point, colour: str) -> None:
    fill, ink = ("white", colour) if point.score.mode == BASELINE else (colour, "white")
    _add(image, "circle", cx=x, cy=y, r=_RADIUS, fill=fill, stroke=colour)
    _text(image, x, y + 4, point.score.letter, anchor="middle", fill=ink)


def _x(across: float) -> float:
    return round(_LEFT + across * _WIDTH, 1)


def _y(accuracy: float) -> float:
    return round(_BOTTOM - accuracy * _HEIGHT, 1)


def _line(image: Element, x1: float, y1: float, x2: float, y2: float, colour: str) -> None:
    _add(image, "line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour)


def _text(
    image: Element,
    x: float,
    y: float,
    text: str,
    *,
    size: int = 12,
    anchor: str = "start",
    fill: str = _INK,
) -> None:
    _add(image, "text", text, x=x, y=y, font_size=size, text_anchor=anchor, fill=fill)


def _add(image: Element, tag: str, text: str = "", **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    SubElement(image, tag, named).text = re.sub("[\ufffe\uffff]", "\ufffd", text)  # not XML

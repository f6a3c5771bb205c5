"""How a report looks in a terminal, and as an image."""

from collections.abc import Callable

from ponder.records.text import counted
from ponder_service.bulk.charts.chart import Chart, Plot, in_characters, make_chart
from ponder_service.bulk.eval.report import Report, Score
from ponder_service.bulk.eval.variants import BASELINE
from ponder_service.terminal import out, plain, print_line, print_rows, usd


def show(report: Report) -> None:
    if report.compared == report.questions:
        print_line(f"{report.name}: every mode was run on {_questions(report.questions)}.", "bold")
    else:
        print_line(
            f"{report.name}: compared on {report.compared:,} of {_questions(report.questions)}, "
            "those that every mode finished.",
            "bold",
        )
    if report.compared:
        for columns in (_quality, _price):
            out.print()
            _table(report, columns)
        out.print()
        out.print(plain(in_characters(chart_of(report))), soft_wrap=True)
    out.print()
    for score in report.variants:
        if remarks := _remarks(score):
            on = f" on {score.model}" if score.model else ""
            print_line(f"{score.letter}, {score.label}{on}: {'; '.join(remarks)}.")
    if judge := report.judge:
        print_line(
            f"The judge, {', '.join(judge.models)}, cost {usd(judge.cost_usd)} in "
            f"{counted(judge.jobs, 'job')}, which no mode's cost includes. "
            "Its marks are model-labelled."
        )


def chart_of(report: Report) -> Chart:
    return make_chart(
        [
            Plot(
                letter=score.letter,
                label=f"{score.label} on {score.model}",
                kind=score.label,
                group=score.model,
                is_baseline=score.mode == BASELINE,
                accuracy=score.accuracy,
                usd=None if score.mean_cost_usd is None else float(score.mean_cost_usd),
                tokens=score.mean_tokens,
            )
            for score in report.variants
            if score.accuracy
        ]
    )


def image_of(report: Report) -> str:
    from ponder_service.bulk.charts.svg import as_svg  # Matplotlib is slow to import.

    caption = (
        f"Accuracy on {report.compared:,} of {report.questions:,} questions, with 95% intervals. "
        "Hollow marks are one plain call."
    )
    caption += "\nThe judge's marks are model-labelled." if report.judge else ""
    return as_svg(chart_of(report), report.name, caption)


def _table(report: Report, columns: Callable[[Score], dict[str, object]]) -> None:
    print_rows([{"": s.letter, "mode": s.label} | columns(s) for s in report.variants])


def _quality(score: Score) -> dict[str, object]:
    own, gain = score.accuracy, score.difference_from_plain
    return {
        "model": score.model,
        "accuracy (95%)": own and f"{own.value:.1%} ({own.low:.0%} to {own.high:.0%})",
        "points over plain (95%)": gain
        and f"{100 * gain.value:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})",
    }


def _price(score: Score) -> dict[str, object]:
    latency, calibration = score.latency, score.calibration
    return {
        "failed": f"{sum(score.failures.values()):,}",
        "cost": usd(score.cost_usd),
        "per question": usd(score.mean_cost_usd),
        "median": latency and f"{latency.median_ms / 1000:.2f} s",
        "p95": latency and f"{latency.p95_ms / 1000:.2f} s",
        "Brier": calibration and f"{calibration.brier:.3f}",
        "ECE": calibration and f"{calibration.ece:.3f}",
    }


def _remarks(score: Score) -> list[str]:
    remarks = []
    if gain := score.difference_from_plain:
        verdict = "better than" if gain.low > 0 else "worse than" if gain.high < 0 else None
        remarks.append(f"{verdict or 'no clear difference from'} plain")
    if score.failures:
        causes = ", ".join(f"{count:,} {code}" for code, count in score.failures.items())
        remarks.append(f"failures counted as wrong: {causes}")
    if score.not_run:
        remarks.append(f"{_questions(score.not_run)} not run to the end")
    if score.ungraded:
        remarks.append(f"{counted(score.ungraded, 'answer')} left ungraded")
    if score.model_labelled:
        remarks.append(f"{counted(score.model_labelled, 'mark')} model-labelled")
    if score.canned_tools:
        remarks.append(f"canned results for {', '.join(score.canned_tools)}")
    return remarks


def _questions(count: int) -> str:
    return counted(count, "question")

"""How a fit's findings look in a terminal, and as an image."""

from decimal import Decimal

from ponder.reasoning.grading.statistics.estimates import Estimate
from ponder.records.routes import Route
from ponder.records.text import counted
from ponder_service.bulk.charts.chart import Chart, Plot, in_characters, make_chart
from ponder_service.bulk.eval.variants import LETTERS
from ponder_service.bulk.fit.findings import Contender, Findings
from ponder_service.terminal import out, plain, print_line, print_rows, usd

_MOST_SHOWN = 12


def show(findings: Findings, route: Route | None) -> None:
    """With no `route`, nothing was stored."""
    measured, chosen = findings.route.measured, findings.chosen
    cost = usd(findings.fit_cost_usd)
    on = counted(measured.questions, "question")
    name = f"{route.name}@{route.version}" if route else f"{findings.route.name} (not stored)"
    print_line(f"{name}, fitted on {on}: {chosen.described}", "bold")
    out.print()
    print_rows([_row(letter, each, findings) for letter, each in _lettered(findings)])
    out.print()
    out.print(plain(in_characters(_chart(findings))), soft_wrap=True)
    out.print()
    print_line(findings.reason)
    for caveat in findings.caveats:
        print_line(caveat, "yellow")
    if measured.marks == "model-labelled":
        print_line("A judge graded the answers, so the accuracies are model-labelled.")
    if findings.payback_jobs is None:
        print_line(f"The strong model is kept. The fit cost {cost}.")
    else:
        print_line(
            f"It saves about {usd(Decimal(str(findings.saving_per_job_usd)))} a job. The fit cost "
            f"{cost}, and will pay for itself after {counted(findings.payback_jobs, 'job')}."
        )
    if route:
        print_line(
            f"The tenant's jobs can use it with the mode cascade and the option route={route.name}."
        )


def image_of(findings: Findings) -> str:
    from ponder_service.bulk.charts.svg import as_svg  # Matplotlib is slow to import.

    chart, measured = _chart(findings), findings.route.measured
    caption = f"{chart.measure} on {counted(measured.questions, 'question')}, with 95% intervals."
    caption += "\nThe judge's marks are model-labelled." * (measured.marks == "model-labelled")
    return as_svg(chart, findings.route.name, caption)


def _lettered(findings: Findings) -> list[tuple[str, Contender]]:
    """Of a long list, those that were plainly outside are left out."""
    tested = findings.candidates
    if len(tested) > _MOST_SHOWN:
        tested = [each for each in tested if each.verdict != "outside"][-_MOST_SHOWN:] or tested[:1]
    return list(zip(LETTERS, [findings.strong, *tested], strict=False))


def _row(letter: str, each: Contender, findings: Findings) -> dict[str, object]:
    quality = "accuracy (95%)" if each.accuracy else "same answer (95%)"
    return {
        "": letter,
        "cascade": each.described,
        quality: _interval(each.accuracy or each.agreement),
        "cost (95%)": each.cost_share and _interval(each.cost_share),
        "escalated": f"{each.escalation_rate:.0%}" if each.panel else None,
        "loses at most": None
        if each.most_lost is None
        else f"{each.most_lost:.1f} points ({each.tested_at:g}%)",
        "verdict": "chosen" if each == findings.chosen else each.verdict,
    }


def _interval(estimate: Estimate) -> str:
    return f"{estimate.value:.1%} ({estimate.low:.0%} to {estimate.high:.0%})"


def _chart(findings: Findings) -> Chart:
    plots = [
        Plot(
            letter=letter,
            label=each.described + " (chosen)" * (each == findings.chosen),
            kind=letter,
            group=each.verdict,
            is_baseline=not each.panel,
            accuracy=each.accuracy or each.agreement,
            usd=each.mean_cost_usd,
        )
        for letter, each in _lettered(findings)
    ]
    measure = "Accuracy" if findings.strong.accuracy else "Agreement with the strong model"
    return make_chart(plots, measure, zoom=True)

"""`ponder eval`, from the questions to the exit code."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ponder_service.backend import connect
from ponder_service.bulk.batch import progress
from ponder_service.bulk.batch.command import see_through, stop_requests
from ponder_service.bulk.eval import display
from ponder_service.bulk.eval.plan import EvalTerms, make_entries
from ponder_service.bulk.eval.questions import Exam
from ponder_service.bulk.eval.report import make_report
from ponder_service.bulk.eval.runner import EvalRunner
from ponder_service.bulk.eval.svg import as_svg
from ponder_service.bulk.eval.variants import Variant, pinned
from ponder_service.bulk.files import results
from ponder_service.cli.app import INTERRUPTED
from ponder_service.terminal import print_json, say, usd


def run(
    exam: Exam,
    variants: Sequence[Variant],
    terms: EvalTerms,
    *,
    output: Path | None,
    svg: Path | None,
    as_json: bool,
) -> int:
    path = results.choose_path(exam.table, output, "eval")
    if svg:
        results.writable(svg, exam.table, "--svg", [".svg"])
    with connect() as backend:
        variants = pinned(variants, backend.pin)
        entries = make_entries(terms.name, exam.questions, variants)
        runner = EvalRunner(backend, entries, terms)
        for note in exam.notes:
            say(note, "yellow")
        with stop_requests() as stop:
            see_through(runner, stop)

    table = replace(exam.table, rows=[entry.row for entry in entries])
    report = make_report(terms.name, variants, runner.grades)
    progress.summarize(table.rows, runner.tally)
    # A run that was stopped before it had read the earlier ones has less to say than they had.
    if runner.took_stock:
        results.write(path, table, runner.grades)
        say(f"The results are in {path}.")
        if svg:
            results.write_text(svg, as_svg(report), "--svg")
    if as_json:
        money = {
            "budget_usd": None if terms.budget_usd is None else float(terms.budget_usd),
            "spent_usd": None if runner.tally.unpriced else float(runner.spent_usd),
            "out_of_budget": runner.shortage is not None,
        }
        rows = {"output": str(path), "results": list(results.records(table, runner.grades))}
        print_json(report.model_dump(mode="json") | money | rows)
    else:
        display.show(report)
    _advise(runner, terms)
    if all(grade.is_final for grade in runner.grades):
        return 0
    return INTERRUPTED if stop.is_set() else 1


def _advise(runner: EvalRunner, terms: EvalTerms) -> None:
    progress.mention_active(runner.tally)
    if runner.shortage:
        of = "" if terms.budget_usd is None else f" of {usd(terms.budget_usd)}"
        whose = "--budget-usd" if "the job's budget" in runner.shortage else "the tenant's budget"
        say(
            f"The money ran out, with {usd(runner.spent_usd)}{of} spent or reserved over all runs. "
            f"Raise {whose} and run it again to carry on.",
            "yellow",
        )
    elif not all(grade.is_final for grade in runner.grades):
        say("Run the same command again to carry on. Finished calls are kept.", "yellow")

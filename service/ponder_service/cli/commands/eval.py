"""Find which modes and models are worth their cost.

Run it again to carry on, paying for nothing twice.
"""

from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ponder.errors import PonderError
from ponder_service.bulk.batch import interrupts, progress, results
from ponder_service.bulk.eval import advice, display, gates
from ponder_service.bulk.eval.canned import read_canned
from ponder_service.bulk.eval.marks.checks import Grading
from ponder_service.bulk.eval.plan import EvalTerms, make_entries
from ponder_service.bulk.eval.precedent import read_precedent
from ponder_service.bulk.eval.questions import read_exam
from ponder_service.bulk.eval.report import make_report
from ponder_service.bulk.eval.runner import EvalRunner
from ponder_service.bulk.eval.variants import BASELINE, named_modes, pinned, requested
from ponder_service.bulk.files.attachments import with_files
from ponder_service.bulk.files.reader import read_table
from ponder_service.cli import inputs
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import (
    AttachColumn,
    Column,
    Encoding,
    ExpectedColumn,
    FileFormat,
    FirstQuestions,
    Grader,
    JobsAtOnce,
    Json,
    JudgeModel,
    Output,
    Rubric,
    Svg,
    Tools,
)
from ponder_service.cli.progress import INTERRUPTED
from ponder_service.terminal import print_json, say


def command(
    file: Annotated[Path, Argument(metavar="FILE", help="Questions with their expected answers.")],
    mode: Annotated[
        list[str] | None,
        Option(
            help="A mode, or MODE@VERSION, to compare with one plain call: deliberate by default. "
            "Repeatable."
        ),
    ] = None,
    model: Annotated[list[str] | None, Option(help="A model to run them on. Repeatable.")] = None,
    option: Annotated[
        list[str] | None, Option(metavar="MODE.NAME=VALUE", help="A mode's option. Repeatable.")
    ] = None,
    tools: Tools = None,
    canned: Annotated[
        Path | None, Option(metavar="FILE", help="Results that tools give in place of running.")
    ] = None,
    allow_side_effects: Annotated[
        bool, Option("--allow-side-effects", help="Let tools with side effects run for real.")
    ] = False,
    grader: Grader = None,
    rubric: Rubric = None,
    judge_model: JudgeModel = None,
    fail_under: Annotated[
        str | None, Option(metavar="PERCENT", help="Exit with 3 if a mode's accuracy is lower.")
    ] = None,
    against: Annotated[
        str | None,
        Option(
            metavar="EVAL",
            help="Exit with 3 if a mode does worse than in this eval: a name, or saved --json.",
        ),
    ] = None,
    max_drop: Annotated[
        str | None, Option(metavar="POINTS", help="The loss that --against allows: 0 by default.")
    ] = None,
    budget_usd: Annotated[
        str | None, Option(metavar="USD", help="The most that the whole eval may cost, ever.")
    ] = None,
    limit: FirstQuestions = None,
    name: Annotated[
        str | None, Option(help="The eval to start or carry on: the file's name by default.")
    ] = None,
    output: Output = None,
    svg: Svg = None,
    concurrency: JobsAtOnce = 8,
    column: Column = None,
    expected_column: ExpectedColumn = None,
    attach_column: AttachColumn = None,
    format: FileFormat = None,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    asked = requested(mode or [], model or [], inputs.mode_options(None, option), tools or [])
    least = gates.percentage(fail_under, "--fail-under")
    drop = gates.percentage(max_drop, "--max-drop") or Decimal(0)
    if max_drop is not None and against is None:
        raise PonderError("invalid_request", "--max-drop needs an earlier eval, as --against.")
    grading = Grading.checked(grader, rubric, judge_model)
    stand_ins, notes = read_canned(canned) if canned else ([], [])
    table = read_table(file, column=column, format=format, encoding=encoding)
    exam = read_exam(with_files(table, attach_column), expected_column, limit, grading=grading)
    terms = EvalTerms.checked(table.stem if name is None else name, budget_usd, concurrency)
    path = results.choose_path(exam.table, output, "eval")
    if svg:
        results.writable(svg, exam.table, "--svg", [".svg"])
    with connect() as backend:
        variants = pinned(asked, backend, canned=stand_ins, allow_side_effects=allow_side_effects)
        held = gates.held_to_it(variants, baseline_named=BASELINE in named_modes(mode or []))
        counterparts = {}
        if against is not None:
            past = read_precedent(against, backend, terms.name, exam.questions, variants)
            counterparts = gates.counterparts(variants, held, past)
        gate = gates.Gate(held, least, drop, against or "", counterparts)
        entries = make_entries(terms.name, exam.questions, variants)
        runner = EvalRunner(backend, entries, terms)
        for note in [*exam.notes, *notes]:
            say(note, "yellow")
        with interrupts.stop_requests() as stop:
            interrupts.see_through(runner, stop)

    table = replace(exam.table, rows=[entry.row for entry in entries])
    report = make_report(terms.name, variants, runner.grades, runner.judges.summary())
    keys = [question.key for question in exam.questions]
    rulings = gate.rulings(report, keys, runner.grades)
    progress.summarize(table.rows, runner.tally)
    # A run that was stopped before it had read the earlier ones has less to say than they had.
    if runner.took_stock:
        results.write(path, table, runner.grades)
        say(f"The results are in {path}.")
        if svg:
            results.write_text(svg, display.image_of(report), "--svg")
    if json:
        rows = {"output": str(path), "results": list(results.records(table, runner.grades))}
        ruled = {"gates": [each.model_dump() for each in rulings], "question_keys": keys}
        print_json(report.model_dump(mode="json") | advice.money(runner, terms) | rows | ruled)
    else:
        display.show(report)
    advice.name_the_ungraded(entries, runner)
    advice.advise(runner, terms)
    for ruling in rulings:
        word, colour = ("Passed", "green") if ruling.passed else ("Failed", "red")
        say(f"{word}: {ruling.reason}.", colour)
    if not all(grade.is_final for grade in runner.grades):
        raise Exit(INTERRUPTED if stop.is_set() else 1)
    if not all(ruling.passed for ruling in rulings):
        raise Exit(gates.BELOW_THE_BAR if report.compared == report.questions else 1)

"""Find the cheapest cascade that keeps a strong model's accuracy, and store it as a route.

Run it again to carry on, paying for nothing twice.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ponder.errors import PonderError
from ponder.records.routes import Route
from ponder_service.backend import latest_route
from ponder_service.bulk.batch import interrupts, progress, results
from ponder_service.bulk.eval import advice
from ponder_service.bulk.eval.marks.checks import Grading
from ponder_service.bulk.eval.plan import EvalTerms, make_entries
from ponder_service.bulk.eval.questions import read_exam
from ponder_service.bulk.eval.runner import EvalRunner
from ponder_service.bulk.files.attachments import with_files
from ponder_service.bulk.files.reader import read_table
from ponder_service.bulk.fit import display, marks
from ponder_service.bulk.fit.findings import Findings, findings_of
from ponder_service.bulk.fit.past_jobs import ForkingRunner, past_questions
from ponder_service.bulk.fit.specimens import is_complete, specimens_of
from ponder_service.bulk.fit.terms import FitTerms
from ponder_service.cli import flags, inputs
from ponder_service.cli.connection import connect
from ponder_service.cli.progress import INTERRUPTED
from ponder_service.terminal import print_json, say


def command(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Questions, best with expected answers.")
    ] = None,
    *,
    strong: Annotated[str, Option(metavar="MODEL", help="The model whose accuracy to keep.")],
    cheap: Annotated[list[str], Option(metavar="A,B,C", help="The models to make a panel from.")],
    name: Annotated[str, Option(metavar="ROUTE", help="The route to store.")],
    tenant: Annotated[str | None, Option(metavar="NAME", help="Whose route it is.")] = None,
    tolerance: Annotated[
        str, Option(metavar="POINTS", help="The accuracy that it may lose.")
    ] = "2",
    confidence: Annotated[str, Option(metavar="PERCENT", help="How sure that must be.")] = "90",
    from_jobs: Annotated[
        int | None,
        Option(min=1, max=100_000, metavar="N", help="Use the tenant's last jobs, and no file."),
    ] = None,
    mode: Annotated[str | None, Option(help="With --from-jobs: only jobs in this mode.")] = None,
    compare: Annotated[
        str, Option(metavar="NAME", help="auto, number, choice, exact, text, fields or your own.")
    ] = "auto",
    field: Annotated[
        list[str] | None, Option(metavar="PATH", help="Compare only this field. Repeatable.")
    ] = None,
    output_schema: Annotated[
        Path | None, Option(metavar="FILE", help="The JSON Schema that the route's jobs will have.")
    ] = None,
    tiebreak: Annotated[bool, Option(help="Whether a third cheap model may settle a tie.")] = True,
    audit: Annotated[
        float | None, Option(metavar="SHARE", help="The share of jobs to audit, such as 0.02.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Run the questions and report, but store no route.")
    ] = False,
    grader: flags.Grader = None,
    rubric: flags.Rubric = None,
    judge_model: flags.JudgeModel = None,
    budget_usd: Annotated[
        str | None, Option(metavar="USD", help="The most that the fit may cost, over all its runs.")
    ] = None,
    limit: flags.FirstQuestions = None,
    eval: Annotated[
        str | None,
        Option(metavar="NAME", help="The eval that holds its jobs. A new one asks afresh."),
    ] = None,
    output: flags.Output = None,
    svg: flags.Svg = None,
    concurrency: flags.JobsAtOnce = 8,
    column: flags.Column = None,
    expected_column: flags.ExpectedColumn = None,
    attach_column: flags.AttachColumn = None,
    format: flags.FileFormat = None,
    encoding: flags.Encoding = None,
    json: flags.Json = False,
) -> None:
    terms = FitTerms.parse(
        {"name": name, "strong": strong.strip(), "cheap": cheap, "audit": audit}
        | {"tolerance": tolerance, "confidence": confidence, "tiebreak": tiebreak}
        | {"compare": compare, "field": field or []}
    )
    if (file is None) == (from_jobs is None):
        raise PonderError("invalid_request", "Give either a FILE of questions or --from-jobs N.")
    exam = None
    if file:
        _refuse("is only for --from-jobs", mode=mode)
        table = with_files(
            read_table(file, column=column, format=format, encoding=encoding), attach_column
        )
        grading = Grading.checked(grader, rubric, judge_model)
        exam = read_exam(table, expected_column, limit, grading=grading, may_lack_answers=True)
        if output:
            results.choose_path(exam.table, output)
    else:
        _refuse(
            "needs a FILE",
            grader=grader,
            rubric=rubric,
            judge_model=judge_model,
            output=output,
            output_schema=output_schema,
            limit=limit,
            column=column,
            expected_column=expected_column,
            attach_column=attach_column,
            format=format,
            encoding=encoding,
        )
    if svg:
        results.writable(svg, exam.table if exam else None, "--svg", [".svg"])
    schema = inputs.read_schema(output_schema) if output_schema else None

    with connect(tenant=tenant) as backend:
        backend.require_fitter(terms.compare)
        variants, last = terms.variants(backend, schema), latest_route(backend, name)
        limits = EvalTerms.checked(terms.eval_name(eval, last), budget_usd, concurrency)
        questions = (
            exam.questions
            if exam
            else past_questions(backend, from_jobs or 0, mode, limits.name, last)
        )
        entries = make_entries(limits.name, questions, variants)
        runner = (EvalRunner if exam else ForkingRunner)(backend, entries, limits)
        for note in [*(exam.notes if exam else ()), *terms.notes(questions)]:
            say(note, "yellow")
        with interrupts.stop_requests() as stop:
            interrupts.see_through(runner, stop)
        rows = [entry.row for entry in entries]
        progress.summarize(rows, runner.tally)
        if exam and output and runner.took_stock:
            results.write(output, replace(exam.table, rows=rows), runner.grades)

        if not is_complete(runner.grades):
            advice.name_the_ungraded(entries, runner)
            say("The fit is unfinished, so no route was stored.", "yellow")
            advice.advise(runner, limits)
            if json:
                print_json({"name": name, "finished": False} | advice.money(runner, limits))
            raise Exit(INTERRUPTED if stop.is_set() else 1)
        doubt = marks.doubt_about(entries, runner.grades, terms.strong)
        grades = marks.unmarked(runner.grades) if doubt else runner.grades
        specimens = specimens_of(terms, entries, grades)
        cost = runner.tally.cost_usd + (
            judge.cost_usd or 0 if (judge := runner.judges.summary()) else 0
        )
        findings = findings_of(specimens, terms, marks.marks_of(grades), limits.name, cost, doubt)
        route = None if dry_run else backend.add_route(findings.route)

    if route and last and route.version > last.version and route.described != last.described:
        say(
            f"This replaces {last.described}, which cost {last.measured.cost_share:.0%} of the "
            f"strong model. To keep using that, name the route {name}@{last.version}.",
            "yellow",
        )
    if svg:
        results.write_text(svg, display.image_of(findings), "--svg")
    if json:
        print_json(_as_json(findings, route) | advice.money(runner, limits))
    else:
        display.show(findings, route)


def _refuse(why: str, **given: object) -> None:
    for name in (name for name, value in given.items() if value is not None):
        raise PonderError("invalid_request", f"--{name.replace('_', '-')} {why}.")


def _as_json(findings: Findings, route: Route | None) -> dict[str, object]:
    """The route, then the chosen cascade's figures, then the rest."""
    return (
        findings.chosen.model_dump(mode="json")
        | {"version": None}
        | (route or findings.route).model_dump(mode="json")
        | findings.model_dump(mode="json", exclude={"route", "chosen"})
        | {"finished": True}
    )

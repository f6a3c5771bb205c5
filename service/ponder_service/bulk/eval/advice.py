"""Says what a run has left undone, and how to carry on."""

from collections.abc import Sequence

from ponder_service.bulk.batch import progress
from ponder_service.bulk.eval.plan import Entry, EvalTerms
from ponder_service.bulk.eval.runner import EvalRunner
from ponder_service.terminal import err, one_line, say, usd


def name_the_ungraded(entries: Sequence[Entry], runner: EvalRunner) -> None:
    pairs = zip(entries, runner.grades, strict=True)
    if ungraded := [(e.row.line, grade.grade_reason) for e, grade in pairs if grade.lacks_verdict]:
        (line, cause), *others = ungraded
        more = f" and {len(others):,} more" if others else ""
        err.print(
            one_line(f"Line {line}{more}: ungraded: {cause}", "red", most=600), soft_wrap=True
        )


def advise(runner: EvalRunner, terms: EvalTerms) -> None:
    progress.mention_active(runner.tally)
    if tools := ", ".join(sorted(runner.uncanned)):
        say(
            f"Some uses of {tools} failed, because no canned result fits their arguments.", "yellow"
        )
    if runner.shortage:
        of = "" if terms.budget_usd is None else f" of {usd(terms.budget_usd)}"
        whose = "--budget-usd" if "the job's budget" in runner.shortage else "the tenant's budget"
        say(
            f"The money ran out: what is left does not cover the next call. All runs have spent or "
            f"reserved {usd(runner.spent_usd)}{of}. Raise {whose} and run it again to carry on.",
            "yellow",
        )
    elif not all(grade.is_final for grade in runner.grades):
        say("Run the same command again to carry on. Finished calls are kept.", "yellow")


def money(runner: EvalRunner, terms: EvalTerms) -> dict[str, object]:
    """For `--json`."""
    return {
        "budget_usd": None if terms.budget_usd is None else float(terms.budget_usd),
        "spent_usd": None if runner.tally.unpriced else float(runner.spent_usd),
        "out_of_budget": runner.shortage is not None,
    }

"""How a batch looks on standard error."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ponder_service.bulk.batch.tally import BatchTally
from ponder_service.bulk.files.rows import Row
from ponder_service.bulk.files.source import quoted
from ponder_service.terminal import err, one_line, plain, say, usd

_LOG_EVERY_SECONDS = 5
_MOST_CAUSES = 5


@contextmanager
def showing(tally: BatchTally) -> Iterator[Callable[[], None]]:
    """Gives a function that refreshes a terminal's status line, or now and then adds to a log."""
    logged, due = _status(tally), 0.0

    def refresh() -> None:
        nonlocal logged, due
        line = _status(tally)
        if err.is_interactive:
            spinner.update(plain(line))
        elif line != logged and time.monotonic() >= due:
            say(line)
            logged, due = line, time.monotonic() + _LOG_EVERY_SECONDS

    with err.status("") as spinner:
        yield refresh


def summarize(rows: Sequence[Row], tally: BatchTally) -> None:
    """Each cause of failure once, with its first row, and then the totals."""
    causes: dict[str, list[int]] = {}
    for index, outcome in enumerate(tally.outcomes):
        if outcome.error_code and outcome.error_code != "interrupted":
            causes.setdefault(outcome.error_code, []).append(index)
    for code, (first, *others) in list(causes.items())[:_MOST_CAUSES]:
        row = rows[first]
        where = f"Line {row.line}" + (f" (id {quoted(row.id)})" if row.id else "")
        where += f" and {len(others):,} more" if others else ""
        cause = one_line(f"{where}: {code}: {tally.outcomes[first].error}", "red", most=500)
        err.print(cause, soft_wrap=True)

    totals = _status(tally)
    if tally.reused or tally.earlier_cost_usd:
        totals += (
            f" (earlier runs completed {tally.reused:,} and paid {usd(tally.earlier_cost_usd)})"
        )
    say(totals, "bold")


def mention_active(tally: BatchTally) -> None:
    if active := tally.statuses["running"] + tally.statuses["queued"]:
        say(f"Jobs left with the workers: {active:,}. `ponder cancel ID` ends one.", "yellow")


def advise(tally: BatchTally) -> None:
    mention_active(tally)
    if any(outcome.error_code == "budget_exceeded" for outcome in tally.outcomes):
        say("A higher --budget-usd gives the rows that ran out more to spend.", "yellow")
    if tally.statuses["completed"] + tally.statuses["cancelled"] < len(tally.outcomes):
        say("Run the same command again to carry on. Finished calls are kept.", "yellow")


def _status(tally: BatchTally) -> str:
    parts = [f"{tally.statuses['completed']:,} of {len(tally.outcomes):,} completed"]
    for status in ("running", "queued", "failed", "waiting", "cancelled"):
        if count := tally.statuses[status]:
            parts.append(f"{count:,} {status}")
    cost = f"cost {usd(tally.cost_usd)}"
    if tally.unpriced:
        cost = f"{cost}, and unknown for {tally.unpriced:,}" if tally.cost_usd else "cost unknown"
    return " · ".join([*parts, cost])

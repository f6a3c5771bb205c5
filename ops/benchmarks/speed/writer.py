"""Makes a worker's writes and does nothing else: no broker, no strategy, no prompt and no model.

It reads a list of running jobs from its standard input, and takes each through a chain of calls.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from uuid import UUID

from ponder.records.messages.message import PromptMessage
from ponder.store.costs import ledger
from ponder.store.postgres.database import Database
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.work import advances, links
from speed.workload import MAX_TOKENS, MODEL, PROSE, TEMPERATURE

CALLS = 20
"""In a job."""

_LEASE_SECONDS = 600
_RESERVED, _COST = Decimal("0.002"), Decimal("0.0004")
_OPENING = ledger.ModelOpening(
    operation=1,
    asked="0" * 34,
    run=1,
    model="main",
    provider_model=MODEL,
    endpoint=None,
    prompt_version="own",
    cached_prefix=None,
    temperature=TEMPERATURE,
    max_tokens=MAX_TOKENS,
    reserved_tokens=1500,
    reserved_usd=_RESERVED,
)


def _run(database: Database, job_id: UUID) -> None:
    commits = database.commits
    advance = advances.claim(commits, job_id, seconds=_LEASE_SECONDS)
    link = advance and links.after_advance(commits, advance[0], _link(1))
    for number in range(2, CALLS + 2):
        assert link
        [(lease, _)] = link.claims
        text = f"In {lease.key}: {PROSE}"
        turns = [PromptMessage(role="user", parts=[PROSE, text])]
        call = ledger.model_call(lease, _OPENING, turns, "execution", "full")
        if not ledger.open_if_clear(
            commits, lease, call, tenant=DEFAULT_TENANT, needs_usd=_RESERVED
        ):
            raise RuntimeError("A call was not opened.")
        outcome = ledger.CallOutcome(status="settled", reply=text, cost_usd=_COST)
        commits.write(job_id, ledger.model_outcome(call.id, outcome, "full", None))
        link = links.after_stage(commits, lease, text, _link(number))


def _link(number: int) -> links.NewLink:
    return links.NewLink({f"improve.{number}": "improve"}, "writer", _LEASE_SECONDS)


if __name__ == "__main__":
    run = partial(_run, Database(os.environ["PONDER_DATABASE_URL"]))
    print("Ready", flush=True)
    jobs = list(map(UUID, json.loads(sys.stdin.readline())))
    with ThreadPoolExecutor(len(jobs)) as threads:
        list(threads.map(run, jobs))

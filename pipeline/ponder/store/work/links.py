"""Adds the next link of a chain in one write, with the end of whatever came before it.

A link is one stage, or all the stages of a chord.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from ponder.store.postgres.commits import Commits, Write
from ponder.store.postgres.statements import as_json
from ponder.store.work.advances import AdvanceLease
from ponder.store.work.leases import Claim, Lease, LeaseLost
from ponder.store.work.stages import StageRow


@dataclass(frozen=True)
class NewLink:
    kinds: Mapping[str, str]
    """Each stage's kind, by its key."""
    worker: str | None
    """Gets their leases. With none they are added as sent, and the caller sends them."""
    seconds: float
    """Until the leases run out, or else until upkeep looks for the messages."""

    def after(self, ended: dict[str, Any]) -> Write:
        (key, kind), *others = self.kinds.items()
        until = "seconds" if self.worker else "resend_seconds"
        given = ended | {"key": key, "kind": kind, "worker": self.worker, until: self.seconds}
        return Write("chord", given | {"others": others}) if others else Write("link", given)


class Link(NamedTuple):
    stages: list[StageRow]
    claims: list[Claim]


def after_stage(
    commits: Commits, lease: Lease, output: Any, new: NewLink, earlier: Sequence[Write] = ()
) -> Link:
    """Complete a stage once its `earlier` writes have applied, and add the link that follows it."""
    write = new.after({**lease.values, "output": as_json(output)})
    if made := commits.write(lease.job_id, *earlier, write):
        return _link(new, made)
    raise LeaseLost


def after_advance(commits: Commits, lease: AdvanceLease, new: NewLink) -> Link | None:
    """It does nothing if the lease is lost, a stage is unfinished, or another advance is owed."""
    made = commits.write(lease.job_id, new.after({"fence": lease.fence}))
    return _link(new, made) if made else None


def _link(new: NewLink, made: dict[str, Any]) -> Link:
    """Postgres describes only the first stage, which the others are like."""
    first = made["lease"] if new.worker else made
    created_at = datetime.fromisoformat(first["created_at"])
    stages = [
        StageRow(key, kind, position, created_at, "pending", None, None, False)
        for position, (key, kind) in enumerate(new.kinds.items(), first["position"])
    ]
    if not new.worker:
        return Link(stages, [])
    lease, job = Claim.of(stages[0].key, made)
    return Link(stages, [Claim(replace(lease, key=key), job) for key in new.kinds])

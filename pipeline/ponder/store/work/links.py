"""Adds the next link of a chain in one write, with the end of whatever came before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from ponder.store.postgres.commits import Commits, Write
from ponder.store.postgres.statements import as_json
from ponder.store.work.advances import AdvanceLease
from ponder.store.work.leases import Claim, Lease, LeaseLost
from ponder.store.work.stages import StageRow


@dataclass(frozen=True)
class NewLink:
    key: str
    kind: str
    worker: str | None
    """Gets its lease for `seconds`. With none it is added as sent, and the caller sends it."""
    seconds: float
    resend_seconds: float


class Link(NamedTuple):
    stage: StageRow
    claim: Claim | None


def after_stage(
    commits: Commits, lease: Lease, output: Any, new: NewLink, earlier: Sequence[Write] = ()
) -> Link:
    """Complete a stage once its `earlier` writes have applied, and add the one that follows it."""
    ended = {**lease.values, "output": as_json(output)}
    if link := _add(commits, lease.job_id, ended, new, earlier):
        return link
    raise LeaseLost


def after_advance(commits: Commits, lease: AdvanceLease, new: NewLink) -> Link | None:
    """It does nothing if the lease is lost, a stage is unfinished, or another advance is owed."""
    return _add(commits, lease.job_id, {"fence": lease.fence}, new)


def _add(
    commits: Commits,
    job_id: UUID,
    ended: dict[str, Any],
    new: NewLink,
    earlier: Sequence[Write] = (),
) -> Link | None:
    if not (made := commits.write(job_id, *earlier, Write("link", ended | vars(new)))):
        return None
    added = made["lease"] if new.worker else made
    position, created_at = added["position"], datetime.fromisoformat(added["created_at"])
    stage = StageRow(new.key, new.kind, position, created_at, "pending", None, None, False)
    return Link(stage, Claim.of(new.key, made) if new.worker else None)

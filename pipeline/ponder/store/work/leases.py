"""A worker's hold on a stage, which keeps two workers from finishing the same one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple, Self
from uuid import UUID

from sqlalchemy import Connection

from ponder.records.base import Fault
from ponder.records.result import Result
from ponder.store.postgres.commits import Commits, Write
from ponder.store.postgres.statements import Statement, as_json
from ponder.store.work import jobs
from ponder.store.work.jobs import JobRow


@dataclass(frozen=True)
class Lease:
    job_id: UUID
    key: str
    fence: int
    lost_before: int = field(compare=False)
    """How many workers have died or hung while they held this stage."""
    created_at: datetime = field(compare=False)
    """When the stage was added."""
    setbacks: Mapping[str, float] = field(compare=False, default_factory=dict)
    """Those that stood at the claim, which reads them to save its stage a round trip."""
    last_step: int = field(compare=False, default=0)
    """Likewise, the number of the job's last step."""

    @property
    def values(self) -> dict[str, Any]:
        return {"job": self.job_id, "stage": self.key, "fence": self.fence}


class Claim(NamedTuple):
    lease: Lease
    job: JobRow

    @classmethod
    def of(cls, key: str, claimed: dict[str, Any]) -> Self:
        """Given what `ponder.claimed` makes."""
        job, own = jobs.from_json(claimed["job"]), claimed["lease"]
        added_at = datetime.fromisoformat(own["created_at"])
        seen = claimed["setbacks"], claimed["last_step"]
        return cls(Lease(job.id, key, own["fence"], own["lost_leases"], added_at, *seen), job)


class LeaseLost(BaseException):
    """The stage was taken from this worker. No `except Exception` in a stage may swallow this."""


_HOLDS = "ponder.hold(%(job)s, %(stage)s, %(fence)s)"
"""Locks the job, and says whether the lease is current."""
_HELD = f"job_id = %(job)s AND key = %(stage)s AND (SELECT {_HOLDS})"

_HOLD = Statement(f"SELECT {_HOLDS}")
_RENEW = Statement("""
    UPDATE ponder.stages SET due_at = statement_timestamp() + %(lease)s
    WHERE (job_id, key) IN (
        SELECT job_id, key
        FROM json_to_recordset(%(held)s) AS held (job uuid, stage text, claimed integer)
        JOIN ponder.stages ON (job_id, key, fence) = (job, stage, claimed) AND status = 'running'
        FOR NO KEY UPDATE OF stages SKIP LOCKED
    )
""")
# `ponder.write_link` and `ponder.complete_stage` repeat this.
_COMPLETE = Statement(f"""
    UPDATE ponder.stages
    SET status = 'completed', output = %(output)s, finished_at = statement_timestamp() WHERE {_HELD}
""")
_END = Statement(f"""
    UPDATE ponder.stages
    SET status = %(status)s, error = %(error)s,
        finished_at = CASE WHEN %(status)s <> 'waiting' THEN statement_timestamp() END
    WHERE {_HELD}
""")
_RELEASE = Statement(f"""
    UPDATE ponder.stages
    SET status = 'pending',
        not_before = statement_timestamp() + %(delay)s, due_at = statement_timestamp() + %(delay)s
    WHERE {_HELD}
""")


def claim(commits: Commits, job_id: UUID, key: str, *, worker: str, seconds: float) -> Claim | None:
    """Lease a stage, if it is pending and its time has come."""
    given = {"stage": key, "worker": worker, "seconds": seconds}
    claimed = commits.write(job_id, Write("claim", given))
    return Claim.of(key, claimed) if claimed else None


def hold(db: Connection, lease: Lease) -> None:
    """Lock the lease's job, or raise `LeaseLost`."""
    if not _HOLD.value(db, **lease.values):
        raise LeaseLost


def renew(db: Connection, leases: Collection[Lease], *, seconds: float) -> None:
    """A stage that is being written to is skipped, and renewed at the next beat."""
    held = [{"job": each.job_id, "stage": each.key, "claimed": each.fence} for each in leases]
    _RENEW.run(db, held=as_json(held), lease=timedelta(seconds=seconds))


def complete(db: Connection, lease: Lease, output: Any) -> None:
    _end(db, _COMPLETE, lease, output=as_json(output))


def complete_member(commits: Commits, lease: Lease, output: Any, parallel: str) -> bool:
    """In a shared commit. The last stage of the `parallel` leaves its job owed an advance.

    It does nothing if the lease is lost, or if any other stage is held, waits or has gone wrong.
    """
    given = {**lease.values, "output": as_json(output), "parallel": parallel}
    return bool(commits.write(lease.job_id, Write("member", given)))


def complete_last(commits: Commits, lease: Lease, output: Any, result: Result) -> bool:
    """Complete a stage and its job in a shared commit.

    It does nothing if the lease is lost, a stage was dropped, or the tenant has a webhook.
    """
    stored = {"output": as_json(output), "result": as_json(result.model_dump(mode="json"))}
    return bool(commits.write(lease.job_id, Write("result", lease.values | stored)))


def give_up(
    db: Connection, lease: Lease, status: Literal["failed", "dropped", "stopped"], why: Fault
) -> None:
    """A failed stage fails its job, a stopped one makes it wait, and a dropped one is skipped."""
    _end(db, _END, lease, status=status, error=as_json(why.model_dump()))


def suspend(db: Connection, lease: Lease) -> None:
    _end(db, _END, lease, status="waiting", error=None)


def release(db: Connection, lease: Lease, *, for_seconds: float = 0) -> None:
    """Hand a stage back. Upkeep sends it again when the time is up."""
    _end(db, _RELEASE, lease, delay=timedelta(seconds=for_seconds))


def _end(db: Connection, ending: Statement, lease: Lease, **values: Any) -> None:
    if not ending.run(db, **lease.values, **values).rowcount:
        raise LeaseLost

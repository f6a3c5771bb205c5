"""What people and evals have said of a job's answer."""

from uuid import UUID

from sqlalchemy import Connection, delete, insert, select

from ponder.errors import PonderError
from ponder.records.reports.evidence import Rating
from ponder.records.request import Feedback
from ponder.store import retention
from ponder.store.tables import feedback
from ponder.store.tenancy import memories
from ponder.store.work import jobs


def add(db: Connection, job_id: UUID, given: Feedback, *, by: str | None = None) -> None:
    if given.comment and retention.lock_is_erased(db, job_id):
        raise PonderError("job_pruned", f"Job {job_id} was erased, so it can take no comment.")
    db.execute(insert(feedback).values(job_id=job_id, given_by=by, **given.model_dump()))
    memories.rate(db, job_id)
    if complaint := _complaint(given.score, given.comment):
        memories.add_complaint(db, job_id, complaint)


def replace(db: Connection, job_id: UUID, given: Feedback, *, by: str) -> None:
    """It takes the job's lock, so that two at once leave one."""
    jobs.lock(db, job_id)
    own = delete(feedback).filter_by(job_id=job_id, given_by=by)
    for earlier in db.execute(own.returning(feedback.c.score, feedback.c.comment)).all():
        if complaint := _complaint(*earlier):
            memories.drop_complaint(db, job_id, complaint)
    add(db, job_id, given, by=by)


def of_job(db: Connection, job_id: UUID, *, reader: str | None = None) -> list[Rating]:
    """Oldest first."""
    rows = db.execute(select(feedback).filter_by(job_id=job_id).order_by(feedback.c.id))
    return [Rating(**row._asdict(), own=bool(reader) and row.given_by == reader) for row in rows]


def _complaint(score: float, comment: str | None) -> str | None:
    return comment if score < 0.5 else None

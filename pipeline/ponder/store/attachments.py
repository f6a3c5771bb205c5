"""A tenant stores a file's bytes once, for as long as any of its jobs holds the file."""

from collections.abc import Collection, Sequence
from uuid import UUID

from sqlalchemy import Connection, delete, exists, literal, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from ponder.errors import PonderError
from ponder.records.messages.parts import Attachment
from ponder.store.tables import attachments, files

_KEY = (files.c.tenant_id, files.c.digest)
_HOLDS = tuple_(attachments.c.tenant_id, attachments.c.digest) == tuple_(*_KEY)


def add(
    db: Connection, job_id: UUID, tenant_id: int, attachment: Attachment, data: bytes | None
) -> None:
    """With no `data`, the tenant must have the file. Add several in the order of their digests."""
    key = {"tenant_id": tenant_id, "digest": attachment.digest}
    # The lock keeps the file from being dropped with its last job before this one holds it.
    held = select(files.c.digest).filter_by(**key).with_for_update(read=True, key_share=True)
    while not db.scalar(held):
        if data is None:
            raise not_found(attachment.digest)
        db.execute(insert(files).values(**key, data=data).on_conflict_do_nothing())
    row = insert(attachments).values(**key, job_id=job_id, facts=attachment.model_dump())
    db.execute(row.on_conflict_do_nothing())


def of_job(db: Connection, job_id: UUID) -> list[Attachment]:
    own = select(attachments.c.facts).filter_by(job_id=job_id).order_by(attachments.c.digest)
    return [Attachment(**facts) for facts in db.scalars(own)]


def of_tenant(db: Connection, tenant_id: int, digest: str) -> Attachment:
    held = select(attachments.c.facts).filter_by(tenant_id=tenant_id, digest=digest)
    if (facts := db.scalar(held.limit(1))) is None:
        raise not_found(digest)
    return Attachment(**facts)


def bytes_of(db: Connection, job_id: UUID, digests: Collection[str]) -> dict[str, bytes]:
    own = select(files.c.digest, files.c.data).join(attachments, _HOLDS)
    rows = db.execute(own.where(attachments.c.job_id == job_id, files.c.digest.in_(digests)))
    found = {row.digest: row.data for row in rows}
    for digest in set(digests) - found.keys():
        raise not_found(digest)
    return found


def share(db: Connection, job_id: UUID, heir_id: UUID) -> None:
    """Let another job hold all that one holds."""
    own = select(literal(heir_id), *attachments.c["digest", "tenant_id", "facts"])
    own = own.join(files, _HOLDS).where(attachments.c.job_id == job_id).order_by(*_KEY)
    locked = own.with_for_update(of=files, read=True, key_share=True)
    db.execute(
        insert(attachments).from_select(list(attachments.c), locked).on_conflict_do_nothing()
    )


def release(db: Connection, job_ids: Sequence[UUID]) -> None:
    """Let go of the jobs' files, and drop those that no other job holds."""
    theirs = attachments.c.job_id.in_(job_ids)
    held = select(*_KEY).where(exists().where(_HOLDS, theirs)).order_by(*_KEY)
    if keys := db.execute(held.with_for_update(of=files)).all():
        db.execute(delete(attachments).where(theirs))
        db.execute(delete(files).where(tuple_(*_KEY).in_(keys), ~exists().where(_HOLDS)))


def not_found(digest: str) -> PonderError:
    return PonderError("attachment_not_found", f"There is no attachment {digest}.")

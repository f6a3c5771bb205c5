"""Tenants' memories. Every query here is bound to one tenant.

A user's memories are recalled for that user alone, or erasure would leave copies in others' jobs.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    delete,
    func,
    literal,
    select,
    text,
    update,
)
from sqlalchemy.dialects.postgresql import insert

from ponder.errors import PonderError
from ponder.records.memory import Memory, MemoryKind, NewMemory
from ponder.records.reports.pages import Page, paged
from ponder.records.text import storable
from ponder.store.tables import feedback, memories

_RATED_POOR = "The answer was rated poor."
_LONGEST_COMPLAINT = 1500
SEARCHED = 20_000
"""A search is exact, over this many of a tenant's newest episodes."""

_ALIKE = memories.alias()
_RATE = select(func.avg(_ALIKE.c.success)).where(
    _ALIKE.c.tenant_id == memories.c.tenant_id, _ALIKE.c.pattern == memories.c.pattern
)
_ROWS = select(
    *memories.c["id", "kind", "query", "content", "data", "pattern", "success", "created_at"],
    memories.c.job_id.label("request_id"),
    _RATE.label("success_rate"),
)
_NEWEST = f"""
    SELECT job_id, words, embedding, embedder FROM ponder.memories
    WHERE tenant_id = :tenant_id AND kind = 'episode' AND (end_user IS NULL OR end_user = :user)
    ORDER BY id DESC LIMIT {SEARCHED}
"""
_CLOSEST = "SELECT * FROM ({}) AS scored WHERE similarity >= :least ORDER BY 2 DESC LIMIT :limit"
# The cosine of two sets of words. Taking the query's words out of a set tells how many they share.
_BY_WORDS = f"""
    SELECT job_id, (length(words) - length(ts_delete(words, asked)))
        / sqrt(nullif(length(words) * cardinality(asked), 0)) AS similarity
    FROM ({_NEWEST}) AS episode, tsvector_to_array(to_tsvector('english', :query)) AS asked
    WHERE embedder IS DISTINCT FROM :embedder OR embedder IS NULL
"""
_BY_MEANING = f"""
    SELECT job_id, nullif(1 - {{schema}}.cosine_distance(
        embedding::{{schema}}.vector, (SELECT CAST(:vector AS real[])::{{schema}}.vector)
    ), 'NaN') AS similarity
    FROM ({_NEWEST}) AS episode WHERE embedder = :embedder
"""


def vector_schema(db: Connection) -> str | None:
    """Where pgvector is, quoted, if the database has it."""
    where = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
    schema: str | None = db.scalar(text(where))
    return schema


def closest_by_words(db: Connection, tenant_id: int, **search: Any) -> dict[UUID, float]:
    """Of the episodes that `embedder` did not embed, those that share most words with `query`."""
    rows = db.execute(text(_CLOSEST.format(_BY_WORDS)), {"tenant_id": tenant_id, **search})
    return {row.job_id: row.similarity for row in rows}


def closest_by_meaning(
    db: Connection, tenant_id: int, schema: str, **search: Any
) -> dict[UUID, float]:
    query = text(_CLOSEST.format(_BY_MEANING.format(schema=schema)))
    return {r.job_id: r.similarity for r in db.execute(query, {"tenant_id": tenant_id, **search})}


def add(
    db: Connection,
    tenant_id: int,
    job_id: UUID,
    query: str,
    new: Sequence[NewMemory],
    *,
    user: str | None,
    embedder: str | None,
    vector: list[float] | None,
) -> None:
    own = {"tenant_id": tenant_id, "end_user": user, "job_id": job_id, "query": query}
    episode, *others = (storable(memory.model_dump()) | own for memory in new)
    found_by = {"words": func.to_tsvector("english", query), "embedder": embedder}
    once = insert(memories).values(episode | found_by | {"embedding": vector})
    if db.scalar(once.on_conflict_do_nothing().returning(memories.c.id)):
        if others:
            db.execute(insert(memories), others)
        rate(db, job_id)


def rate(db: Connection, job_id: UUID) -> None:
    """Let a job's feedback, if it has any, say how well it did."""
    mean = select(func.avg(feedback.c.score)).filter_by(job_id=job_id).scalar_subquery()
    rated = update(memories).filter_by(job_id=job_id)
    db.execute(rated.values(success=func.coalesce(mean, memories.c.success)))


def add_complaint(db: Connection, job_id: UUID, comment: str) -> None:
    """Keep what was said against a remembered job, as a failure with its mitigation."""
    given: dict[str, ColumnElement[Any]] = {
        "kind": literal("failure"),
        "content": literal(_RATED_POOR),
        "data": func.jsonb_build_object("mitigation", literal(comment[:_LONGEST_COMPLAINT])),
    }
    kept = ("tenant_id", "end_user", "job_id", "query", "success")
    episode = select(*memories.c[kept], *given.values()).filter_by(job_id=job_id, kind="episode")
    db.execute(insert(memories).from_select([*kept, *given], episode))


def drop_complaint(db: Connection, job_id: UUID, comment: str) -> None:
    """Only one, because someone else may have said the same."""
    kept = select(memories.c.id).filter_by(job_id=job_id, kind="failure", content=_RATED_POOR)
    same = kept.where(memories.c.data["mitigation"].astext == comment[:_LONGEST_COMPLAINT])
    db.execute(delete(memories).where(memories.c.id.in_(same.limit(1))))


def of_job(db: Connection, tenant_id: int, job_id: UUID) -> list[Memory]:
    own = _ROWS.where(memories.c.tenant_id == tenant_id, memories.c.job_id == job_id)
    return _read(db, own.order_by(memories.c.id))


def page(
    db: Connection,
    tenant_id: int,
    *,
    kind: MemoryKind | None = None,
    request_id: UUID | None = None,
    cursor: int | None = None,
    limit: int = 50,
) -> Page[Memory]:
    """Newest first."""
    equal = {"tenant_id": tenant_id, "kind": kind, "job_id": request_id}
    query = _ROWS.where(*(memories.c[name] == value for name, value in equal.items() if value))
    query = query.where(memories.c.id < cursor) if cursor else query
    found = _read(db, query.order_by(memories.c.id.desc()).limit(limit + 1))
    return paged(found, limit, lambda memory: memory.id)


def forget(db: Connection, tenant_id: int, memory_id: int) -> int:
    """An episode takes its job's other memories with it. Returns how many went."""
    own = (memories.c.tenant_id == tenant_id) & (memories.c.id == memory_id)
    if (row := db.execute(select(*memories.c["job_id", "kind"]).where(own)).first()) is None:
        raise PonderError("memory_not_found", f"There is no memory {memory_id}.")
    if row.kind == "episode":
        return forget_all(db, tenant_id, row.job_id)
    return db.execute(delete(memories).where(own)).rowcount


def forget_all(db: Connection, tenant_id: int, job_id: UUID | None = None) -> int:
    own = delete(memories).filter_by(tenant_id=tenant_id)
    return db.execute(own.filter_by(job_id=job_id) if job_id else own).rowcount


def _read(db: Connection, query: Select[*tuple[Any, ...]]) -> list[Memory]:
    return [Memory(**row._asdict()) for row in db.execute(query)]

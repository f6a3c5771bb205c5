"""Fitted routes, and how each cascade went."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Numeric,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)

from ponder.records.routes import Answerer
from ponder.store.tables.columns import Json, Time, metadata, one_of, required, stamp, tenant_id

routes = Table(
    "routes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    tenant_id(),
    required("name", Text),
    required("version", Integer),
    required("panel", ARRAY(Text)),
    required("staggered", Boolean),
    Column("tiebreaker", Text),
    required("fallback", Text),
    required("compare", Text),
    required("fields", ARRAY(Text)),
    required("tolerance", Float),
    required("confidence", Float),
    required("measured", Json),
    required("audit", Float),
    required("models", Json),
    required("stale", ARRAY(Text), default="{}"),
    # When the tenant was last told that it is stale.
    Column("stale_told_at", Time),
    Column("broken_at", Time),
    # A deleted route stays for the views, and so that no version's number is used twice.
    Column("deleted_at", Time),
    stamp("created_at"),
    UniqueConstraint("tenant_id", "name", "version"),
)

# One row for each completed cascade. It holds no text, and so outlives the pruning of its job.
cascades = Table(
    "cascades",
    metadata,
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("route_id", BigInteger, ForeignKey("routes.id")),
    required("answered_by", Text),
    # For a job that was drawn for an audit: whether the fallback alone would have answered
    # otherwise. Null for the others, and where the audit could not be made.
    Column("differs", Boolean),
    Column("cost_usd", Numeric),
    Column("fallback_alone_usd", Numeric),
    stamp("finished_at"),
    one_of("answered_by", Answerer),
    Index("cascades_of_route", "route_id", "finished_at"),
    Index(
        "cascades_sampled",
        *("route_id", "finished_at"),
        postgresql_where=text("differs IS NOT NULL"),
    ),
)

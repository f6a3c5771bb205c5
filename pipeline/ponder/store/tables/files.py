"""Images and PDFs: each tenant's bytes, and the jobs that hold them."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    LargeBinary,
    Table,
    Text,
    Uuid,
)

from ponder.store.tables.columns import Json, metadata, required, tenant_id

files = Table(
    "files",
    metadata,
    tenant_id(primary_key=True),
    Column("digest", Text, primary_key=True),
    required("data", LargeBinary),
)

attachments = Table(
    "attachments",
    metadata,
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", Text, primary_key=True),
    required("tenant_id", BigInteger),
    # Its name, type and measures.
    required("facts", Json),
    ForeignKeyConstraint(["tenant_id", "digest"], ["files.tenant_id", "files.digest"]),
    Index("attachments_of_file", "tenant_id", "digest"),
)

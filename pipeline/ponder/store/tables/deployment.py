"""The state of the deployment itself."""

from sqlalchemy import (
    ARRAY,
    Column,
    Float,
    Integer,
    Table,
    Text,
)

from ponder.store.tables.columns import Json, Time, metadata, required, stamp

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    # Empty for a private worker.
    required("queues", ARRAY(Text)),
    required("concurrency", Integer),
    required("expires_at", Time),
    # The modes, models and tools that it has. Null from a release that does not say.
    Column("offers", Json),
)

# The oldest revision whose code still runs on this schema.
compatibility = Table("compatibility", metadata, Column("revision", Text, primary_key=True))

# Which views are Ponder's, among whatever else their schema holds. Analysts get only these.
own_views = Table("views", metadata, Column("name", Text, primary_key=True))

pauses = Table(
    "pauses",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("reason", Text),
    stamp("created_at"),
)

# The sums of every process's counts, for monitoring. Unlike the ledger, they lose a second or two
# when a process is killed.
counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("labels", ARRAY(Text), primary_key=True),
    required("value", Float),
)

# What a model or one of its endpoints has lately refused, which no worker need find out again.
setbacks = Table(
    "setbacks",
    metadata,
    Column("subject", Text, primary_key=True),
    required("until", Time),
)

"""Alembic runs this, on the connection that `upgrade` hands it."""

from alembic import context

from ponder_migrations.schemas import SCHEMA

context.configure(connection=context.config.attributes["connection"], version_table_schema=SCHEMA)
context.run_migrations()

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import ponder_migrations
from ponder.store.postgres.database import Database
from ponder.store.tables import metadata

# Postgres's own account of a schema covers what Alembic's comparison skips: checks and predicates.
CATALOG = """
    SELECT concat_ws(' ', table_name, column_name, udt_name, is_nullable, column_default,
        is_identity)
    FROM information_schema.columns WHERE table_schema = 'ponder'
    UNION SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE connamespace = 'ponder'::regnamespace
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'ponder'
"""

PROMISED = {
    "chains": """request_id parent_id root_id tenant task_id agent_id metadata mode model
        strategy_version status error_code failed_stage query answer confidence complexity_score
        passes total_steps llm_calls tool_calls total_tokens total_cost_usd created_at
        finished_at""",
    "steps": """request_id tenant step_id step_number stage type phase visibility correlation_id
        sources content data tokens cost_usd created_at""",
    "calls": """request_id tenant stage correlation_id kind model tool prompt_version started_at
        duration_ms error_code status input_tokens output_tokens cached_tokens reasoning_tokens
        cost_usd reserved_usd""",
    "tenant_costs_daily": "tenant day model calls cost_usd",
}


def test_the_migrations_build_exactly_the_tables(site):
    url = site.new_database()
    with closing(Database(url)) as database, database.transaction() as db:
        db.exec_driver_sql("CREATE SCHEMA ponder")
        metadata.create_all(db)
    migrated = {line for (line,) in site.sql(CATALOG) if "alembic_version" not in line}
    assert migrated == {line for (line,) in site.sql(CATALOG, url=url)}


def test_the_views_have_their_promised_columns_and_money_is_never_a_float(site):
    columns = site.sql(
        "SELECT table_schema AS schema, table_name AS view, column_name AS name, data_type AS type "
        "FROM information_schema.columns WHERE table_schema IN ('ponder', 'analytics')"
    )
    for view, names in PROMISED.items():
        found = {c.name for c in columns if (c.schema, c.view) == ("analytics", view)}
        assert set(names.split()) <= found
    assert {column.type for column in columns if column.name.endswith("_usd")} == {"numeric"}


def test_migrations_started_at_once_take_turns(site):
    url = site.new_database()

    def migrate(_):
        with closing(Database(url)) as database, database.transaction() as db:
            ponder_migrations.upgrade(db)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(migrate, range(4)))
    assert site.sql("SELECT name FROM ponder.tenants", url=url) == [("default",)]

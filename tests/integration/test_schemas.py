"""Ponder in a database that is shared with other people, or that an administrator has prepared."""

import json
import re
from contextlib import closing
from functools import partial
from uuid import uuid4

import pytest
from alembic import command
from alembic.config import Config
from psycopg.errors import InsufficientPrivilege
from sqlalchemy import make_url

import ponder_migrations
from harness import EASY, ponder, ponder_json, refusal
from ponder.errors import PonderError
from ponder.store.postgres.database import Database
from ponder.store.tenancy import analysts
from ponder.store.tenancy.analysts import Analyst
from ponder_service.cli.commands import sql
from ponder_service.cli.commands.analyst import login_url

THEIRS = """
    CREATE SCHEMA {0};
    COMMENT ON SCHEMA {0} IS 'Theirs.';
    CREATE TABLE {0}.salaries AS SELECT 1 AS usd;
    CREATE TABLE {0}.alembic_version AS SELECT '0001' AS version_num;
    CREATE VIEW {0}.chains AS SELECT * FROM {0}.salaries;
"""
STATE = """
    SELECT nspname, nspacl::text, obj_description(space.oid), relname, relacl::text, class.oid
    FROM pg_namespace AS space LEFT JOIN pg_class AS class ON relnamespace = space.oid
    WHERE nspname ~ %s AND nspname !~ '^pg_' ORDER BY 1, 4
"""
DEPENDENT = """
    CREATE TABLE public.mine (id bigint, day date, FOREIGN KEY (id, day) REFERENCES ponder.spending)
"""
WIDEST = "ALTER TABLE ponder.spending " + ", ".join(f"ADD c{n} int" for n in range(1596))
OLDER = ponder_migrations._revisions()[1:]


def migrate(url, schema=None):
    with closing(Database(url)) as database, database.transaction() as db:
        return ponder_migrations.upgrade(db, schema)


def migrate_as_released(url, revision):
    with closing(Database(url)) as database, database.transaction() as db:
        db.exec_driver_sql("CREATE SCHEMA ponder")
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", "ponder_migrations:")
        command.upgrade(config, revision)


def new_login(site, url):
    name = f"login_{uuid4().hex}"
    site.sql(f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    return name, login_url(url, name, "secret")


def test_the_views_go_beside_a_foreign_analytics_and_everything_follows(site, monkeypatch, capsys):
    url = site.new_database()
    there = partial(site.sql, url=url)
    there(THEIRS.format("analytics"))
    before = there(STATE, "analytics")
    monkeypatch.setenv("PONDER_DATABASE_URL", url)
    assert "PONDER_ANALYTICS_SCHEMA" in refusal(ponder("migrate"))

    # It is a keyword, so it works only if it is quoted everywhere.
    assert ponder("migrate", "--analytics-schema", "order").returncode == 0
    assert not migrate(url)
    monkeypatch.setenv("PONDER_ANALYTICS_SCHEMA", "other")
    assert "already in the schema order" in refusal(ponder("migrate"))
    monkeypatch.delenv("PONDER_ANALYTICS_SCHEMA")
    checks = {check["name"]: check["detail"] for check in ponder_json("doctor")}
    assert checks["postgres"].endswith("The views are in order.")

    there('CREATE TABLE "order".earlier ()')
    login = f"analyst_{uuid4().hex}"
    analyst = ponder_json("analyst", "add", login)["url"]
    there('CREATE VIEW "order".later AS SELECT * FROM analytics.salaries')
    for foreign in ("analytics.salaries", "analytics.chains", "earlier", "later"):
        with pytest.raises(InsufficientPrivilege):
            site.sql(f"SELECT FROM {foreign}", url=analyst)

    assert ponder_json("run", EASY, "--mode", "plain")["status"] == "completed"
    for reader in (url, analyst):
        monkeypatch.setenv("PONDER_DATABASE_URL", reader)
        sql.command("SELECT count(request_id) AS jobs FROM chains", None, csv=False, json=True)
        assert json.loads(capsys.readouterr().out) == [{"jobs": 1}]
    with closing(Database(url)) as database:
        assert analysts.remove(database, login)
    assert there(STATE, "analytics") == before


def test_a_schema_that_is_not_ponders_is_refused_and_nothing_changes(site):
    url = site.new_database()
    there = partial(site.sql, url=url)
    other, _ = new_login(site, url)
    for name in ("analytics", "ponder", "ponder_visible"):
        for making in (
            THEIRS,
            "CREATE SCHEMA {0}; CREATE FUNCTION {0}.f() RETURNS int RETURN 1",
            f"CREATE SCHEMA {{0}} AUTHORIZATION {other}",
        ):
            there(making.format(name))
            before = there(STATE, "")
            with pytest.raises(PonderError, match=f"schema {name} .*PONDER_ANALYTICS_SCHEMA"):
                migrate(url)
            assert there(STATE, "") == before
            there(f"DROP SCHEMA {name} CASCADE")
    for name in (
        "",
        "Views",
        'a"; DROP',
        "a.b",
        "a%s",
        "a\n",
        "a" * 64,
        "pg_a",
        "public",
        "ponder",
    ):
        with pytest.raises(PonderError, match="cannot name the schema"):
            migrate(url, name)


def test_a_login_that_may_not_create_schemas_is_told_what_to_ask_for(site):
    url = site.new_database()
    name, own_url = new_login(site, url)
    site.sql(f"CREATE SCHEMA ponder_visible AUTHORIZATION {name}", url=url)
    with pytest.raises(PonderError, match="may not create schemas") as refused:
        migrate(own_url, "reports")
    asked = refused.value.message.partition(": ")[2]
    assert re.findall(r'CREATE SCHEMA "(\w+)"', asked) == ["ponder", "reports"]

    site.sql(f"{asked} COMMENT ON SCHEMA reports IS 'Ticket 7.'", url=url)
    assert migrate(own_url, "reports")
    assert site.sql("SELECT FROM reports.chains", url=own_url) == []
    assert site.sql("SELECT obj_description('reports'::regnamespace)", url=url) == [("Ticket 7.",)]


@pytest.mark.parametrize(
    "revision", [*(pytest.param(each, marks=pytest.mark.soak) for each in OLDER[:-1]), OLDER[-1]]
)
def test_such_a_login_migrates_an_older_revision_and_analysts_get_only_the_new_views(
    site, revision
):
    url = site.new_database()
    (owner, own_url), (ann, anns_url) = new_login(site, url), new_login(site, url)
    as_owner, database = partial(site.sql, url=own_url), make_url(url).database
    site.sql(f"GRANT CREATE ON DATABASE {database} TO {owner}")
    migrate_as_released(own_url, revision)
    site.sql(f"REVOKE CREATE ON DATABASE {database} FROM {owner}")
    if revision < "0006":  # which adds a view of that name
        as_owner("CREATE TABLE analytics.audit ()")
        with pytest.raises(PonderError, match=r"Rename analytics\.audit"):
            migrate(own_url)
        as_owner("ALTER TABLE analytics.audit RENAME TO earlier")
    as_owner(f"""
        INSERT INTO ponder.analysts (login, role) VALUES ('{ann}', 'viewer'), ('gone', 'viewer');
        GRANT USAGE ON SCHEMA analytics TO {ann};
        ALTER DEFAULT PRIVILEGES IN SCHEMA analytics GRANT SELECT ON TABLES TO {ann};
    """)

    assert migrate(own_url)
    as_owner("CREATE TABLE analytics.later ()")
    readable = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'analytics'"
    assert sorted(site.sql(readable, url=anns_url)) == sorted(site.sql(readable))


def test_a_later_migration_finds_the_views_where_they_are(site):
    url = site.new_database()
    migrate_as_released(url, OLDER[0])
    site.sql("ALTER SCHEMA analytics RENAME TO reports;" + THEIRS.format("analytics"), url=url)
    before = site.sql(STATE, "analytics", url=url)
    assert migrate(url)
    assert site.sql("SELECT FROM reports.audit", url=url) == []
    assert site.sql(STATE, "analytics", url=url) == before

    site.sql("DROP VIEW reports.chains CASCADE", url=url)
    with closing(Database(url)) as database, pytest.raises(PonderError, match="cannot find its"):
        analysts.add(database, Analyst(f"analyst_{uuid4().hex}", None, "viewer"))


@pytest.mark.parametrize(
    ("revision", "alteration", "cause"),
    [
        ("0009", "DROP FUNCTION ponder.write_member", "write_member(uuid, jsonb) does not exist"),
        ("0006", DEPENDENT, "on table public.mine depends on index ponder.spending_pkey"),
        ("0006", WIDEST, "tables can have at most 1600 columns"),
    ],
)
def test_a_migration_that_postgres_refuses_gives_the_cause_and_changes_nothing(
    site, monkeypatch, revision, alteration, cause
):
    url = site.new_database()
    migrate_as_released(url, revision)
    site.sql(alteration, url=url)
    monkeypatch.setenv("PONDER_DATABASE_URL", url)
    said = refusal(ponder("migrate"))
    assert "refused the migration" in said
    assert cause in said
    assert site.sql("TABLE ponder.alembic_version", url=url) == [(revision,)]


@pytest.mark.parametrize(
    ("alteration", "cause"),
    [
        ("ALTER TABLE ponder.jobs RENAME TO jobs_old", "it lacks ponder.jobs."),
        ("DROP TABLE ponder.calls, ponder.stages CASCADE", "lacks ponder.calls, ponder.stages."),
        ("DROP TABLE ponder.alembic_version", "it lacks ponder.alembic_version."),
        ("DELETE FROM ponder.alembic_version", "names none"),
        ("ALTER TABLE ponder.alembic_version RENAME version_num TO v", "names none"),
        ("UPDATE ponder.alembic_version SET version_num = '9'", "names '9'"),
        ("INSERT INTO ponder.alembic_version VALUES ('0002')", "names '000.', '00..'"),
    ],
)
@pytest.mark.parametrize("revision", ["0001", "head"])
def test_a_damaged_schema_is_known_as_ponders_own_and_left_alone(site, revision, alteration, cause):
    assert re.search(cause, damage_found(site, revision, alteration))


@pytest.mark.parametrize(
    ("alteration", "missing"),
    [
        ("ALTER TABLE ponder.workers RENAME TO w", "workers"),
        ("ALTER SCHEMA ponder RENAME TO ponder_old", "jobs"),
        ("DROP SCHEMA ponder CASCADE", "jobs"),
        (
            "UPDATE ponder.alembic_version SET version_num = '9999';"
            "DROP TABLE ponder.compatibility",
            "compatibility",
        ),
    ],
)
def test_whichever_table_a_current_schema_has_lost_is_named(site, alteration, missing):
    assert f"ponder.{missing}" in damage_found(site, "head", alteration)


def test_a_function_that_only_shares_a_name_does_not_make_a_schema_ponders(site):
    url = site.new_database()
    site.sql(
        "CREATE SCHEMA ponder; CREATE FUNCTION ponder.close_call() RETURNS int RETURN 1", url=url
    )
    with pytest.raises(PonderError, match="not Ponder's"):
        migrate(url)


def damage_found(site, revision, alteration):
    url = site.new_database()
    migrate_as_released(url, revision)
    site.sql(alteration, url=url)
    before = site.sql(STATE, "ponder|analytics", url=url)
    for use in (ponder_migrations.require_usable, ponder_migrations.upgrade):
        with (
            closing(Database(url)) as database,
            pytest.raises(PonderError) as refused,
            database.transaction() as db,
        ):
            use(db)
        assert refused.value.code == "schema_damaged"
    assert site.sql(STATE, "ponder|analytics", url=url) == before
    return refused.value.message

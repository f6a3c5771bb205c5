"""What an analyst's login may read, and how it comes and goes."""

from contextlib import closing
from uuid import uuid4

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege
from sqlalchemy import make_url

import ponder_migrations
from ponder.errors import PonderError
from ponder.store.postgres.database import Database
from ponder.store.tenancy import analysts
from ponder.store.tenancy.analysts import Analyst
from ponder_service.cli.commands.analyst import login_url


def new_name():
    """Logins belong to the server, which every test shares."""
    return f"analyst-{uuid4().hex}"


def admit(site, tenant=None, role="viewer", *, login=None, database=None, replace=False):
    login, database = login or new_name(), database or site.database
    password = analysts.add(database, Analyst(login, tenant, role), replace=replace)
    return login_url(database.url, login, password)


def views(site):
    query = (
        "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'analytics'::regnamespace"
    )
    return [name for (name,) in site.sql(query)]


def everything(site, url):
    return str([site.sql(f"SELECT * FROM {view}", url=url) for view in views(site)])


def run_for(site, tenant):
    labels = {"eval": {"name": "e", "question": "q"}}
    job = site.run(f"A question from {tenant}", metadata=labels, options={"memory": "write"})
    site.model.script("react", "Action: mine[]")
    waiting = site.run(mode="react", tools=[{"name": "mine"}])
    [(id,)] = site.sql("INSERT INTO ponder.tenants (name) VALUES (%s) RETURNING id", tenant)
    site.sql("UPDATE ponder.jobs SET tenant_id = %s WHERE id IN (%s, %s)", id, job.id, waiting.id)
    site.sql("UPDATE ponder.memories SET tenant_id = %s WHERE job_id = %s", id, job.id)
    site.sql("INSERT INTO ponder.feedback (job_id, score) VALUES (%s, 1)", job.id)
    measured = {"questions": 1, "marks": "none", "cost_share": 1, "allowed_disagreement": 0}
    route = {"name": "r", "fallback": "scripted", "tolerance": 2, "confidence": 90}
    admin = site.http(tenant)
    admin.post("/v1/routes", json=route | {"measured": measured}).raise_for_status()
    admin.patch("/v1/users/ann", json={"budget_usd": 1}).raise_for_status()
    judging = {"eval": {"name": "e", "judge": "j"}}
    site.run(tenant=tenant, mode="cascade", options={"route": "r"}, metadata=judging)


def run_with_secrets(site, visibility):
    site.model.script("thought", {"reasoning": "secret", "assumptions": ["secret"]})
    site.model.script("planner", {"goal": "secret", "steps": ["secret"]})
    site.model.script("critic", {"verdict": "revise", "issues": ["secret"]})
    site.run()
    site.sql(
        "UPDATE ponder.steps SET visibility = %s, summary = 'In short.' WHERE type = 'thinking'",
        visibility,
    )


def test_one_tenants_login_sees_no_others_rows_in_any_view(site):
    run_for(site, "acme")
    run_for(site, "globex")
    acme, both = admit(site, "acme", "admin"), admit(site)
    for view in views(site):
        query = f"SELECT DISTINCT tenant FROM {view} ORDER BY 1"
        assert site.sql(query, url=acme) == [("acme",)]
        assert site.sql(query) == [("acme",), ("globex",)]
        assert site.sql(query, url=both) == ([] if view.endswith("audit") else site.sql(query))

    # This condition would fail on any row of the other tenant.
    risky = "SELECT tenant FROM chains WHERE 1 / (strpos(query, 'globex') = 0)::integer = 1"
    assert set(site.sql(risky, url=acme)) == {("acme",)}


def test_every_view_is_a_security_barrier(site):
    barriers = (
        "SELECT oid::regclass::text FROM pg_class WHERE 'security_barrier=true' = ANY(reloptions)"
    )
    assert set(views(site)) <= {name for (name,) in site.sql(barriers)}


def test_a_login_reads_nothing_else_and_writes_nothing(site):
    private = site.sql(
        "SELECT table_schema || '.' || table_name FROM information_schema.tables "
        "WHERE starts_with(table_schema, 'ponder')"
    )
    refused = [f"SELECT FROM {name}" for (name,) in private] + [
        "DELETE FROM ponder.analysts",
        "CREATE TABLE analytics.mine ()",
        "CREATE TABLE public.mine ()",
        f"SET ROLE {make_url(site.url).username}",
    ]
    with psycopg.connect(admit(site, role="admin"), autocommit=True) as db:
        assert db.execute("SHOW transaction_read_only").fetchone() == ("on",)
        db.execute("SET default_transaction_read_only = off")
        for statement in refused:
            with pytest.raises(InsufficientPrivilege):
                db.execute(statement)


def test_a_login_that_is_granted_the_views_but_is_no_analyst_sees_no_rows(site):
    url = admit(site)
    site.run(mode="quick")
    site.sql("DELETE FROM ponder.analysts")
    assert [view for view in views(site) if site.sql(f"SELECT FROM {view}", url=url)] == []


def test_only_an_admin_sees_more_of_a_summary_step_than_its_summary(site):
    run_with_secrets(site, "summary")
    viewer, admin = admit(site), admit(site, role="admin")
    steps = "SELECT DISTINCT content, data FROM steps WHERE type = 'thinking'"
    assert site.sql(steps, url=viewer) == [("In short.", None)]
    assert site.sql("SELECT reasoning, confidence FROM thoughts", url=viewer) == [(None, None)] * 2
    assert site.sql("SELECT FROM steps WHERE content LIKE '%secret%'", url=viewer) == []
    assert "secret" not in everything(site, viewer) + everything(
        site, admit(site, role="submitter")
    )
    for view in ("steps", "thoughts", "plan_steps", "critiques"):
        assert "secret" in str(site.sql(f"SELECT * FROM {view}", url=admin))


def test_only_an_admin_sees_more_of_a_hidden_step_than_its_number(site):
    run_with_secrets(site, "hidden")
    viewer = admit(site)
    steps = site.sql("SELECT * FROM steps ORDER BY step_number", url=viewer)
    assert [step.step_number for step in steps] == list(range(1, len(steps) + 1))
    hidden = [step._asdict() for step in steps if step.visibility == "hidden"]
    shown = {name for step in hidden for name, value in step.items() if value is not None}
    assert shown == {"request_id", "tenant", "step_number", "visibility"}
    for view in ("thoughts", "plan_steps", "critiques"):
        assert site.sql(f"SELECT FROM {view}", url=viewer) == []
    passes = "SELECT confidence_after, verdict_after FROM passes"
    assert site.sql(passes, url=viewer) == [(None, None)] * 2
    assert "secret" not in everything(site, viewer)
    assert "secret" in everything(site, site.url)


def test_the_answer_of_a_stage_run_alone_is_as_visible_as_its_step(site):
    site.run()
    viewer, admin = admit(site), admit(site, role="admin")
    answer = "SELECT answer FROM chains"
    for mode in ("complexity", "thought", "planner", "critic"):
        site.sql("UPDATE ponder.jobs SET mode = %s", mode)
        for visibility in ("full", "summary", "hidden"):
            site.sql("UPDATE ponder.steps SET visibility = %s", visibility)
            expected = "A scripted answer." if visibility == "full" else None
            assert site.sql(answer, url=viewer) == [(expected,)]
    assert site.sql(answer, url=admin) == [("A scripted answer.",)]


def test_replacing_or_removing_a_login_ends_its_password_and_its_connections(site):
    login = new_name()
    old = admit(site, login=login)
    with pytest.raises(PonderError, match="--replace"):
        admit(site, login=login)

    with psycopg.connect(old, autocommit=True) as db:
        new = admit(site, "default", "admin", login=login, replace=True)
        with pytest.raises(psycopg.OperationalError):
            db.execute("SELECT FROM chains")
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(old)
    with site.database.transaction() as db:
        assert analysts.listed(db) == [Analyst(login, "default", "admin")]

    with psycopg.connect(new, autocommit=True) as db:
        assert analysts.remove(site.database, login)
        with pytest.raises(psycopg.OperationalError):
            db.execute("SELECT FROM chains")
    assert site.sql("SELECT FROM pg_roles WHERE rolname = %s", login) == []


def test_a_login_that_something_depends_on_is_locked_out_instead_of_dropped(site):
    login = new_name()
    url = admit(site, login=login)
    site.sql(f'CREATE SCHEMA scratch AUTHORIZATION "{login}"')
    assert not analysts.remove(site.database, login)
    with pytest.raises(psycopg.OperationalError, match="not permitted to log in"):
        psycopg.connect(url)


def test_another_databases_login_is_neither_let_in_nor_taken_over(site):
    login = new_name()
    url = admit(site, login=login)
    with closing(Database(site.new_database())) as other:
        with other.transaction() as db:
            ponder_migrations.upgrade(db)
        with pytest.raises(PonderError, match="already has a role"):
            admit(site, login=login, database=other, replace=True)
        with pytest.raises(PonderError, match="no analyst"):
            analysts.remove(other, login)
        elsewhere = login_url(other.url, login, make_url(url).password)
    with pytest.raises(InsufficientPrivilege):
        site.sql("SELECT FROM analytics.chains", url=elsewhere)
    assert site.sql("SELECT FROM chains", url=url) == []


def test_an_owner_needs_createrole_and_need_not_be_a_superuser(site):
    owner, login, url = new_name(), new_name(), site.new_database()
    site.sql(f"""CREATE ROLE "{owner}" LOGIN PASSWORD 'owner'""")
    site.sql(f'ALTER DATABASE {make_url(url).database} OWNER TO "{owner}"')
    with closing(Database(login_url(url, owner, "owner"))) as database:
        with database.transaction() as db:
            ponder_migrations.upgrade(db)
        assert site.sql("SELECT name FROM ponder_visible.tenants", url=database.url)
        with pytest.raises(PonderError, match="CREATEROLE"):
            admit(site, login=login, database=database)

        site.sql(f'ALTER ROLE "{owner}" CREATEROLE')
        admit(site, login=login, database=database)
        analyst = admit(site, login=login, database=database, replace=True)
        with closing(psycopg.connect(analyst)) as db:
            assert db.execute("SELECT count(*) FROM chains").fetchall() == [(0,)]
            assert analysts.remove(database, login)


def test_a_bad_name_or_an_unknown_tenant_makes_no_login(site):
    for name in ("", "Ann", "a b", 'a"b', "pg_ann", "public", "a" * 64, "ann\n"):
        with pytest.raises(PonderError, match="cannot name a login"):
            analysts.add(site.database, Analyst(name, None, "viewer"))
    for tenant, message in (("defualt", "Did you mean 'default'"), ("", "no tenant")):
        with pytest.raises(PonderError, match=message):
            admit(site, tenant)
    assert site.sql("SELECT FROM ponder.analysts") == []


def test_a_logins_url_keeps_the_address_and_none_of_the_operators_credentials():
    operators = "postgresql+psycopg://op:pw@db:6432/ponder?sslmode=require&password=pw&sslkey=k"
    expected = "postgresql://ann:new@db:6432/ponder?sslmode=require"
    assert login_url(operators, "ann", "new") == expected

"""A connection is used again while it is sound, and never after it was broken or hung up."""

from contextlib import closing

import pytest
from psycopg.errors import AdminShutdown
from sqlalchemy import make_url, text

from harness import eventually
from ponder.errors import Unavailable
from ponder.store.postgres.connections import Connections, KeptConnection
from ponder.store.postgres.database import Database
from ponder.store.postgres.statements import Statement

BACKEND = Statement("SELECT pg_backend_pid()")
DIE = "SELECT pg_terminate_backend(pg_backend_pid())"


def driver_url(site):
    return make_url(site.url).set(drivername="postgresql+psycopg")


@pytest.fixture(params=["pool", "kept"])
def pool(request, site):
    url = driver_url(site)
    pool = KeptConnection(url) if request.param == "kept" else Connections(url, 1)
    yield pool
    pool.hang_up()


def backend_of(pool, meanwhile=lambda: None):
    db = pool.lend(5, as_one=False)
    pid = BACKEND.value(db)
    meanwhile()
    pool.take_back(db)
    return pid


def await_end_of(site, pid):
    eventually(lambda: not site.sql("SELECT FROM pg_stat_activity WHERE pid = %s", pid))


def test_a_sound_connection_is_used_again(pool):
    assert backend_of(pool) == backend_of(pool)


def test_one_that_the_server_ended_is_replaced_before_it_is_used(site, pool):
    site.sql("SELECT pg_terminate_backend(%s)", first := backend_of(pool))
    await_end_of(site, first)
    assert backend_of(pool) != first


def test_hanging_up_closes_an_idle_connection(site, pool):
    first = backend_of(pool)
    pool.hang_up()
    await_end_of(site, first)
    assert first != backend_of(pool) == backend_of(pool)


def test_one_that_was_in_use_at_the_hanging_up_is_not_used_again(pool):
    assert backend_of(pool, meanwhile=pool.hang_up) != backend_of(pool)


def test_a_kept_one_that_was_in_use_at_the_hanging_up_closes_when_it_comes_back(site):
    kept = KeptConnection(driver_url(site))
    await_end_of(site, backend_of(kept, meanwhile=kept.hang_up))


def test_one_that_broke_in_use_is_not_lent_again(pool, monkeypatch):
    """Its next borrower would hang up on all the others, and strand those who wait for one."""
    db = pool.lend(5, as_one=False)
    with pytest.raises(AdminShutdown):
        Statement(DIE).run(db)
    pool.salvage(db)
    with monkeypatch.context() as patch:
        patch.setattr(pool, "hang_up", lambda: pytest.fail("It was lent again."))
        assert backend_of(pool)


@pytest.mark.parametrize("use", [Database.statements, Database.transaction])
@pytest.mark.parametrize("run", [Statement(DIE).run, lambda db: db.execute(text(DIE))])
def test_a_connection_that_breaks_in_use_fails_only_that_use(site, use, run):
    with closing(Database(site.url, connections=1)) as database:
        for _ in range(3):
            with pytest.raises(Unavailable, match="Cannot reach"), use(database) as db:
                run(db)
            with use(database) as db:
                assert BACKEND.value(db)

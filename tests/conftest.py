import gc
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("harness", "odd_defaults")

from fault_suite.upgrade import RELEASED  # noqa: E402
from harness import ROOT, Site  # noqa: E402
from ponder.testing.processes import forget_users_settings  # noqa: E402
from ponder.testing.servers import execute, running_servers  # noqa: E402
from ponder_workers.app import RedisTransport  # noqa: E402
from shop import Shop  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.register_profile("fuzz", max_examples=10_000, database=None, deadline=None)
settings.load_profile("seeded")

# A worker that is stopping waits out its blocking read of Redis. Spawned ones keep Kombu's second.
RedisTransport.brpop_timeout = 0.1


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail a test that would skip, unless it needs the public data sets or git's history",
    )


def pytest_configure():
    forget_users_settings()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """No package manager has these two. Anything else that a test lacks can be installed."""
    report = yield
    is_excused = {"data_folder", "history"} & set(item.fixturenames)
    return report if is_excused else _without_skip(report, item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _without_skip((yield), collector.config)


def _without_skip(report, config):
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[-1]}. With --no-skips, that is a failure."
    return report


def pytest_collection_modifyitems(items):
    """A long test that started last would leave the other processes idle."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_collection_finish():
    """What is imported by now stays, so the garbage collector need not scan it again."""
    gc.freeze()


@pytest.fixture(scope="session")
def data_folder():
    if not (folder := os.environ.get("PONDER_TEST_DATA")):
        pytest.skip("PONDER_TEST_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture
def history():
    if subprocess.run(["git", "-C", ROOT, "cat-file", "-e", RELEASED]).returncode:
        pytest.skip(f"This checkout's history does not go back to {RELEASED}")


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


def _start_containers(stack):
    from testcontainers.postgres import PostgresContainer
    from testcontainers.redis import RedisContainer

    postgres = stack.enter_context(PostgresContainer("pgvector/pgvector:pg15", driver=None))
    broker = stack.enter_context(RedisContainer("redis:7"))
    address = f"{broker.get_container_host_ip()}:{broker.get_exposed_port(6379)}"
    return postgres.get_connection_url(), f"redis://{address}/0"


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """The URLs of a real Postgres and a real Redis."""
    with ExitStack() as stack:
        if _docker_answers():
            urls = _start_containers(stack)
        else:
            embedded = running_servers(tmp_path_factory.mktemp("servers"))
            urls = [server.url for server in stack.enter_context(embedded)]
        # Flushes guard against a crash of the machine, which no test's database needs to outlive.
        for setting in ("fsync", "full_page_writes"):
            execute(urls[0], f"ALTER SYSTEM SET {setting} = off")
        execute(urls[0], "SELECT pg_reload_conf()")
        yield urls


@pytest.fixture
def site(servers, tmp_path, monkeypatch):
    """A fresh database, an empty Redis and a scripted model, with no worker yet."""
    with Site(*servers, tmp_path, monkeypatch) as site:
        yield site


@pytest.fixture
def model(site):
    return site.model


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop

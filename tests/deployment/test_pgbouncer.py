"""Every connection through PgBouncer in transaction mode, with fewer servers than clients."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from harness import EASY, eventually, in_background
from odd_defaults import ODD, check_everything_works, database_with

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")

pytestmark = [
    pytest.mark.deployment,
    pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not installed"),
]


@pytest.fixture
def pooled(site):
    """A function from a database's direct URL to its URL through the pooler."""
    server = urlsplit(site.url)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # PgBouncer refuses root, and another account cannot enter pytest's folders.
    folder = Path(site.enter_context(tempfile.TemporaryDirectory()))
    account = "nobody" if os.geteuid() == 0 else None
    shutil.chown(folder, account or os.geteuid())
    (folder / "users").write_text(f'"{server.username}" "{server.password}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={server.hostname} port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = scram-sha-256\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    process = subprocess.Popen([PGBOUNCER, "-q", "pgbouncer.ini"], cwd=folder, user=account)
    site.callback(site.enter_context(process).kill)

    def through(url):
        return url.replace(f"{server.hostname}:{server.port}", f"127.0.0.1:{port}")

    def answers():
        assert process.poll() is None
        with suppress(psycopg.OperationalError):
            return site.sql("SELECT 1", url=through(site.url))

    eventually(answers)
    return through


@pytest.mark.parametrize("listener", ["polling", "direct"])
def test_jobs_run_and_stream(site, model, pooled, monkeypatch, caplog, listener):
    monkeypatch.setenv("PONDER_DATABASE_URL", pooled(site.url))
    if listener == "direct":
        monkeypatch.setenv("PONDER_DIRECT_DATABASE_URL", site.url)
    site.start_worker()
    client = site.client()
    jobs = [client.submit(EASY) for _ in range(12)]
    for job in reversed(jobs):
        events = list(client.stream(job.id))
        assert [event.id for event in events] == list(range(1, len(events) + 1))
        assert site.audit(job.id).status == "completed"
    assert len(model.requests) == 5 * len(jobs)
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_odd_defaults_harm_nothing_and_other_clients_keep_them(site, pooled, monkeypatch, capsys):
    url = pooled(database_with(site, ODD))
    check_everything_works(site, url, monkeypatch, capsys)
    kept = ["search_path", "IntervalStyle", "default_transaction_read_only", "lock_timeout"]
    query = "SELECT " + ", ".join(f"current_setting('{name}') AS {name}" for name in kept)
    for _ in range(6):  # The pooler takes its sessions in turn.
        assert site.sql(query, url=url) == [("shadow, pg_catalog", "sql_standard", "on", "1ms")]


def test_two_migrate_commands_at_once_take_turns(site, pooled, monkeypatch):
    url = site.new_database()
    monkeypatch.setenv("PONDER_DATABASE_URL", pooled(url))
    both = [site.enter_context(in_background("migrate")) for _ in range(2)]
    assert [(process.communicate()[1], process.returncode) for process in both] == [("", 0)] * 2
    assert site.sql("SELECT name FROM ponder.tenants", url=url) == [("default",)]

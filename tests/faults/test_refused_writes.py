"""Servers that answer, but refuse writes. Ponder says so, and carries on afterwards."""

import json
import os
import socket
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import httpx
import pytest
import redis

from fault_suite.relay import TcpRelay
from harness import EASY, HARD, Site, eventually, ponder
from ponder.settings import Settings
from ponder.testing import Hold
from ponder.testing.servers import running_servers
from ponder_service.local.process import ServerProcess
from ponder_service.local.valkey import Valkey
from ponder_workers.app import create_app
from ponder_workers.flower_site import serving_flower

mounts = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount a small disk")


def start_redis(site, name):
    return site.enter_context(Valkey(Settings(home=site.folder / name)).running())


@pytest.fixture
def broker(site, monkeypatch):
    """A Redis of this test's own, which it may spoil."""
    broker = start_redis(site, "broker")
    monkeypatch.setenv("PONDER_REDIS_URL", broker.url)
    return broker


@contextmanager
def set_to(broker, name, value):
    with redis.Redis.from_url(broker.url) as client:
        [before] = client.config_get(name).values()
        client.config_set(name, value)
        yield client
        client.config_set(name, before)


@contextmanager
def replica(broker, serves_stale_data="yes"):
    with set_to(broker, "replica-serve-stale-data", serves_stale_data) as client:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            client.replicaof(*closed.getsockname())
            yield
        client.replicaof("NO", "ONE")


@contextmanager
def unable_to_save(broker):
    (broker.folder / "dump.rdb").mkdir()
    with set_to(broker, "save", "3600 1") as client:
        client.bgsave()
        eventually(lambda: client.info()["rdb_last_bgsave_status"] == "err")
        yield
    (broker.folder / "dump.rdb").rmdir()


@contextmanager
def busy(broker):
    with set_to(broker, "lua-time-limit", 10) as client:
        looping = client.connection_pool.make_connection()
        looping.send_command("EVAL", "while true do end", 0)
        yield
        client.script_kill()
        with suppress(redis.ResponseError):
            looping.read_response()
        looping.disconnect()


FAULTS = {
    "READONLY": (replica, "it is a replica"),
    "MASTERDOWN": (lambda broker: replica(broker, "no"), "it is a replica"),
    "OOM": (lambda broker: set_to(broker, "maxmemory", 1), "maxmemory"),
    "NOREPLICAS": (lambda broker: set_to(broker, "min-replicas-to-write", 1), "fewer replicas"),
    "MISCONF": (unable_to_save, "cannot save"),
    "BUSY": (busy, "busy with a script"),
}


def diagnosis(site, server):
    """What both `/readyz` and `ponder doctor` say of a server that refuses writes."""
    eventually(lambda: "reason" in httpx.get(f"{site.api_url}/readyz").json())
    ready = httpx.get(f"{site.api_url}/readyz")
    assert (ready.status_code, ready.json()["status"]) == (200, "degraded")
    assert "127.0.0.1" not in ready.text
    checks = {check["name"]: check for check in json.loads(ponder("doctor", "--json").stdout)}
    assert [name for name, check in checks.items() if check["status"] != "ok"] == [server]
    assert checks[server]["detail"].endswith(ready.json()["reason"])
    return ready.json()["reason"]


def start_flower(site):
    listening = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    site.enter_context(serving_flower(site.deployment.redis_url, listening, "secret"))
    url = "http://{}:{}".format(*listening.getsockname())
    return site.enter_context(httpx.Client(base_url=url, auth=("ponder", "secret"), timeout=60))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_worker_and_flower_outlive_a_redis_that_refuses_writes(site, model, broker, fault):
    spoiled, why = FAULTS[fault]
    model.script("critic", held := Hold())
    [worker] = site.spawn_workers(1).values()
    [log] = site.folder.glob("worker-*.log")
    client, flower = site.client(), start_flower(site)
    in_a_chord = client.submit(HARD)
    held.wait()
    with spoiled(broker):
        held.release()
        late = client.submit(EASY, mode="quick")
        assert why in diagnosis(site, "redis")
        flower.get("/api/workers?refresh=1")
        with redis.Redis.from_url(broker.url) as admin, suppress(redis.ResponseError):
            admin.client_kill_filter(_type="pubsub")  # Some faults meet only a new connection.
        eventually(lambda: ("BUSY" if fault == "BUSY" else "Cannot connect") in log.read_text())
    after = client.submit(HARD)
    assert {site.finish(job.id).status for job in (in_a_chord, late, after)} == {"completed"}
    assert worker.poll() is None
    assert "Frequent restarts" not in log.read_text()
    eventually(lambda: str(after.id) in flower.get("/api/tasks").text)


def test_a_worker_outlives_a_redis_that_is_loading(site, broker):
    [worker] = site.spawn_workers(1).values()
    with redis.Redis.from_url(broker.url) as client:
        client.mset({str(number): os.urandom(1024) for number in range(100)})
        client.save()
    ServerProcess.noted_in(broker.folder).stop()
    slowly = ("--key-load-delay", "80000", "--loading-process-events-interval-bytes", "1024")
    spawn = broker.spawn
    broker.spawn = lambda command: spawn([*command, *slowly])
    broker.revive()
    assert site.finish(site.submit(mode="quick")).status == "completed"
    assert worker.poll() is None


def test_after_a_failover_jobs_and_chords_go_to_the_new_primary(site, broker, monkeypatch):
    promoted = start_redis(site, "promoted")
    with redis.Redis.from_url(promoted.url) as client:
        client.acl_setuser("default", enabled=True, passwords=[f"+{broker.password}"])
    address = site.enter_context(closing(TcpRelay(broker.url)))
    monkeypatch.setenv("PONDER_REDIS_URL", address.url)
    site.spawn_workers(1)
    backend = site.enter_context(create_app(address.url)).backend
    backend.set_chord_size("before", 2)

    address.target = urlsplit(promoted.url)
    with replica(broker):
        assert site.finish(site.submit(HARD)).status == "completed"
        with suppress(redis.ReadOnlyError):
            backend.set_chord_size("lost", 2)
        backend.set_chord_size("after", 2)


def refuses_jobs(http):
    """A full disk takes rows for as long as the pages that it has have room."""

    def refusal():
        response = http.post("/v1/jobs", json={"query": os.urandom(20_000).hex(), "mode": "plain"})
        return response.is_error and (response.status_code, response.json()["code"])

    return eventually(refusal) == (503, "database_refuses_writes")


@contextmanager
def small_disk(megabytes):
    with TemporaryDirectory() as folder:
        options = f"size={megabytes}m,mode=700,uid=65534"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))
    yield
    (disk / "filler").unlink()


@pytest.fixture
def disk():
    with small_disk(200) as disk:
        yield disk


@contextmanager
def own_site(folder, monkeypatch):
    """With a Postgres that it may spoil."""
    with (
        running_servers(folder) as servers,
        Site(*(server.url for server in servers), folder, monkeypatch) as site,
    ):
        yield site, servers[0]


def test_a_standby_is_named_and_used_again_once_it_is_promoted(tmp_path, monkeypatch):
    with own_site(tmp_path, monkeypatch) as (site, postgres):
        http = site.http()
        site.spawn_workers(1)
        (signal := postgres.folder / "cluster/data/standby.signal").touch()
        signal.chmod(0o666)  # The server may run under another account.
        ServerProcess.noted_in(postgres.folder).stop()
        postgres.revive()
        assert refuses_jobs(http)
        eventually(lambda: "standby" in httpx.get(f"{site.api_url}/readyz").text)
        assert "standby" in ponder("doctor").stdout
        assert ponder("sql", "SELECT count(*) FROM chains").returncode == 0

        site.sql("SELECT pg_promote()")
        eventually(lambda: httpx.get(f"{site.api_url}/readyz").json()["status"] == "ok")
        assert site.client().run(EASY, mode="plain").status == "completed"


def test_a_standby_is_named(tmp_path, monkeypatch):
    with own_site(tmp_path, monkeypatch) as (site, postgres):
        http = site.http()
        ServerProcess.noted_in(postgres.folder).stop()
        (postgres.folder / "cluster" / "data" / "standby.signal").touch()
        postgres.revive()
        assert refuses_jobs(http)
        assert "it is a standby" in diagnosis(site, "postgres")
        site.sql("SELECT pg_promote()")
        assert http.post("/v1/jobs", json={"query": EASY}).status_code == 202


@mounts
@pytest.mark.deployment
def test_a_full_tablespace_is_named_and_jobs_go_on_once_it_has_room(disk, tmp_path, monkeypatch):
    with own_site(tmp_path, monkeypatch) as (site, _):
        site.sql(f"CREATE TABLESPACE \"Jobs\" LOCATION '{disk}'")
        for table in ("jobs", "stages", "calls", "steps", "events", "prompt_parts"):
            site.sql(f'ALTER TABLE ponder.{table} SET TABLESPACE "Jobs"')
        site.model.script("thought", held := Hold())
        site.spawn_workers(1)
        http, job_id = site.http(), site.submit(mode="quick")
        held.wait()
        with filled(disk):
            held.release()
            assert refuses_jobs(http)
            assert "tablespace Jobs is full" in diagnosis(site, "postgres")
        assert site.finish(job_id).status == "completed"


@mounts
@pytest.mark.deployment
def test_a_full_disk_is_named(disk, monkeypatch):
    os.chown(disk, 0, 0)
    with own_site(disk, monkeypatch) as (site, _):
        http = site.http()
        with filled(disk):
            assert refuses_jobs(http)
            assert "its disk is full" in diagnosis(site, "postgres")
        assert http.post("/v1/jobs", json={"query": EASY}).status_code == 202

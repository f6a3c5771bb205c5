"""Postgres and Redis with certificates from a private authority."""

import shutil
import socket
import subprocess
from contextlib import closing, suppress

import httpx
import psycopg
import pytest

from harness import EASY, Site, eventually, ponder
from ponder.errors import Unavailable
from ponder.settings import Settings
from ponder.store.postgres.database import Database
from ponder_service.local.postgres import Postgres
from ponder_service.local.programs import program_folder
from ponder_workers.app import create_app
from ponder_workers.flower_site import serving_flower
from ponder_workers.health import check_broker

pytestmark = pytest.mark.deployment


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """The server's names 127.0.0.1 and not localhost. `other` is an authority that is not its."""
    folder = tmp_path_factory.mktemp("certificates")

    def issue(name, *more):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*command, *more], cwd=folder, check=True, capture_output=True)

    for authority in ("ca", "other"):
        issue(authority, "-addext", "keyUsage=keyCertSign")
    issue("server", "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    return folder


@pytest.fixture(scope="module")
def postgres_url(certificates):
    """Of a server that refuses connections without TLS."""
    with Postgres(Settings(home=certificates / "home")).running() as postgres:
        data = postgres.folder / "cluster/data"
        for name in ("server.crt", "server.key"):
            shutil.chown(shutil.copy(certificates / name, data), data.stat().st_uid)
        with psycopg.connect(postgres.url, autocommit=True) as db:
            (data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
            db.execute("ALTER SYSTEM SET ssl = on")
            db.execute("SELECT pg_reload_conf()")
        eventually(lambda: not postgres.answers())
        yield postgres.url


@pytest.fixture(scope="module")
def redis_url(certificates):
    """Of a server that has no plain port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"rediss://:secret@127.0.0.1:{port}/0?ssl_ca_certs={certificates}/ca.crt"
    flags = f"""--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no
        --tls-cert-file server.crt --tls-key-file server.key --requirepass secret"""
    program = program_folder(Settings().cache, "redis-server 8.*") / "redis-server"

    def answers():
        assert server.poll() is None
        with suppress(Unavailable):
            return check_broker(url)

    with subprocess.Popen([program, *flags.split(), "--save", ""], cwd=certificates) as server:
        try:
            eventually(answers)
            yield url
        finally:
            server.kill()


def verified(url, certificates):
    return f"{url}?sslmode=verify-full&sslrootcert={certificates}/ca.crt"


def test_jobs_streams_and_flower_work(postgres_url, redis_url, certificates, tmp_path, monkeypatch):
    with Site(postgres_url, redis_url, tmp_path, monkeypatch) as site:
        monkeypatch.setenv("PONDER_DATABASE_URL", verified(site.url, certificates))
        assert ponder("migrate").returncode == 0
        listening = site.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        site.enter_context(serving_flower(redis_url, listening, "password"))
        flower = site.enter_context(httpx.Client(base_url=url, auth=("ponder", "password")))
        site.spawn_workers(1)

        client = site.client()
        job = client.submit(EASY)
        assert list(client.stream(job.id))[-1].type == "reasoning.completed"
        # Only a chord that Redis has counted runs this task.
        eventually(lambda: "ponder.advance" in flower.get("/api/tasks").text)
        assert flower.get("/api/queues/length").json()["active_queues"][0]["name"] == "ponder"
        assert "secret" not in flower.get("/broker").raise_for_status().text
        assert ponder("doctor").returncode == 0


@pytest.mark.parametrize(("right", "wrong"), [("ca.crt", "other.crt"), ("127.0.0.1", "localhost")])
def test_the_wrong_authority_or_name_is_refused(
    postgres_url, redis_url, certificates, right, wrong
):
    database = Database(verified(postgres_url, certificates).replace(right, wrong))
    with closing(database), pytest.raises(Unavailable) as refused, database.transaction():
        pass
    assert "certificate" in str(refused.value.__cause__)

    redis_url = redis_url.replace(right, wrong)
    with pytest.raises(Unavailable, match="certificate"):
        check_broker(redis_url)
    with create_app(redis_url) as app, app.connection_for_write() as broker:
        for connect in (broker.connect, app.backend.client.ping):
            with pytest.raises(Exception, match="certificate"):
                connect()

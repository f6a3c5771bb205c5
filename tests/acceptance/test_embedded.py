"""The embedded stack's life: sharing, crashes, and what it leaves behind."""

import json
import os
import signal
from contextlib import suppress

import psutil
import psycopg
import pytest
import redis

from harness import EASY, PONDER, eventually, in_background, left_running, ponder_json
from ponder.testing import Hold, ScriptedModel
from ponder_service.local.process import ServerProcess


@pytest.fixture
def model(home):
    with ScriptedModel() as model:
        (home.parent / "ponder.toml").write_text(model.config())
        yield model


@pytest.mark.soak
def test_two_commands_at_once_share_private_servers_and_the_last_stops_them(home, model):
    model.script("thought", first := Hold(), second := Hold())
    with (
        in_background("run", "One", "--json", command=PONDER) as one,
        in_background("run", "Two", "--json") as two,
    ):
        first.wait()
        second.wait()
        postgres, valkey = (
            ServerProcess.noted_in(home / "postgres"),
            ServerProcess.noted_in(home / "valkey"),
        )
        listening = {
            connection.laddr.ip
            for connection in psutil.net_connections()
            if connection.status == "LISTEN"
            and connection.laddr.port in (postgres.port, valkey.port)
        }
        assert listening == {"127.0.0.1"}
        assert home.stat().st_mode & 0o077 == 0
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(f"postgresql://ponder@127.0.0.1:{postgres.port}/postgres")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", valkey.port).ping()

        first.release()
        eventually(lambda: one.poll() is not None or two.poll() is not None)
        assert postgres.alive
        assert valkey.alive
        second.release()
        jobs = [json.loads(run.communicate()[0]) for run in (one, two)]
    assert [(job["status"], job["metrics"]["llm_calls"]) for job in jobs] == [("completed", 5)] * 2
    assert left_running(home) == []


def test_a_command_that_is_killed_leaves_no_process(home, model):
    model.script("thought", held := Hold())
    with in_background("run", EASY) as run:
        held.wait()
        assert left_running(home)
        os.killpg(run.pid, signal.SIGKILL)
    eventually(lambda: left_running(home) == [])


def test_a_job_resumes_after_everything_was_killed_and_left_stale_files(home, model):
    model.script("planner", held := Hold())
    with in_background("run", EASY) as run:
        held.wait()
        run.send_signal(signal.SIGSTOP)  # or it would revive the servers
        for process in psutil.Process(run.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # Postgres's children follow it by themselves.
                process.kill()
    # As after a reboot: the recorded process IDs now belong to something else.
    lock = home / "postgres/cluster/data/postmaster.pid"
    lock.write_text("\n".join([str(os.getpid()), *lock.read_text().splitlines()[1:]]))
    note = home / "valkey/process.json"
    note.write_text(json.dumps(json.loads(note.read_text()) | {"pid": os.getpid()}))

    job = ponder_json("resume", model.requests[0].request_id)
    assert (job["status"], job["metrics"]["llm_calls"]) == ("completed", 6)
    assert left_running(home) == []

"""Workers as separate hosts: each in a network namespace, with one link to the servers' own."""

import ctypes
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pytest

import harness
from fault_suite.relay import TcpRelay
from harness import eventually
from ponder.testing import Hold

pytestmark = [
    pytest.mark.deployment,
    pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"), reason="needs root and `ip`"),
]

SERVERS = "192.0.2.1"
"""Set aside for examples. It exists in these namespaces alone, and they have no route out."""


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def new_namespace(site):
    name = f"ponder-{uuid4().hex[:8]}"
    ip(f"netns add {name}")
    site.callback(ip, f"netns delete {name}")
    ip(f"-n {name} link set lo up")
    return name


def offer(site, namespace, url):
    """Relay a loopback server's port from the namespace, so that the machine gains no address."""

    def listen():
        with Path("/run/netns", namespace).open() as handle:
            assert ctypes.CDLL(None).setns(handle.fileno(), 0) == 0  # moves this thread alone
        return socket.create_server((SERVERS, 0))

    with ThreadPoolExecutor(1) as thread:
        return site.enter_context(closing(TcpRelay(url, thread.submit(listen).result()))).url


def test_hosts_share_a_job_and_one_that_is_cut_off_is_replaced_and_comes_back(
    site, model, monkeypatch
):
    hub = new_namespace(site)
    ip(f"-n {hub} link add lan up type bridge")
    ip(f"-n {hub} address add {SERVERS}/24 dev lan")
    site.runtime  # noqa: B018 - the test's own side keeps the loopback addresses
    for variable in ("PONDER_DATABASE_URL", "PONDER_REDIS_URL"):
        monkeypatch.setenv(variable, offer(site, hub, os.environ[variable]))
    config = model.config().replace(model.url, offer(site, hub, model.url))
    site.config_file.write_text(config)
    monkeypatch.setenv("no_proxy", SERVERS)
    monkeypatch.setenv("NO_PROXY", SERVERS)
    links = {}
    for number in (2, 3):
        host, link = new_namespace(site), f"host{number}"
        ip(f"-n {hub} link add {link} master lan up type veth peer eth0 netns {host}")
        ip(f"-n {host} address add 192.0.2.{number}/24 dev eth0")
        ip(f"-n {host} link set eth0 up")
        inside = ["ip", "netns", "exec", host, *harness.PONDER]
        [name] = site.spawn_workers(1, "--concurrency", 1, command=inside)
        links[name] = link

    def critics_of_a_job_that_needs_both():
        model.script("critic", first := Hold(), second := Hold())
        job_id = site.submit()
        first.wait()
        second.wait()
        first.release()
        second.release()
        return {stage.worker for stage in site.finish(job_id).stages if stage.kind == "critic"}

    assert critics_of_a_job_that_needs_both() == set(links)

    model.script("planner", held := Hold())
    job_id = site.submit(mode="quick")
    held.wait()
    [cut_off] = [stage.worker for stage in site.job(job_id).stages if stage.status == "running"]
    ip(f"-n {hub} link set {links[cut_off]} down")
    held.release()
    before = site.finish(job_id)
    assert before.status == "completed"
    assert [call.status for call in site.calls(job_id, "planner.1")] == ["unknown", "settled"]

    ip(f"-n {hub} link set {links[cut_off]} up")
    eventually(lambda: {call.status for call in site.calls(job_id)} == {"settled"})
    assert site.audit(job_id).result == before.result
    assert critics_of_a_job_that_needs_both() == set(links)

"""`ponder up`, with the operator's commands beside it and a user's commands through its API."""

import os
import re
import signal

import httpx

from harness import EASY, eventually, in_background, left_running, ponder, ponder_json, refusal
from ponder import Client
from ponder.testing import ScriptedModel


def test_up_serves_tenants_until_it_is_stopped(home):
    with ScriptedModel() as model:
        (home.parent / "ponder.toml").write_text(model.config())
        with in_background("up", "--port", 0, "--flower-port", 0) as up:
            url, key = (up.stdout.readline().split()[1] for _ in range(2))
            with Client(url, key) as client:
                assert client.run(EASY).status == "completed"
            label, viewer = up.stdout.readline().split()[:2]
            assert label == "Viewer"
            assert "<title>Ponder</title>" in httpx.get(viewer).text
            line = next(line for line in up.stdout if line.startswith("Flower"))
            pattern = r"Flower +(http://127\.0\.0\.1:\d+) \(user (\w+), password (\w{24})\)"
            flower, *login = re.match(pattern, line).groups()
            tasks = f"{flower}/api/tasks"
            eventually(lambda: "ponder.answer" in httpx.get(tasks, auth=tuple(login)).text)
            assert "in use" in refusal(ponder("api", "--port", url.rpartition(":")[2]))

            acme = ponder_json("tenant", "add", "acme", "--budget-usd", 5)
            remote = os.environ | {"PONDER_URL": url, "PONDER_API_KEY": acme["api_key"]}
            job = ponder_json("run", EASY, "--mode", "quick", env=remote)
            fork = ponder_json("fork", job["id"][:8], "--stage", "answer", env=remote)
            assert (job["tenant"], fork["metrics"]["llm_calls"]) == ("acme", 1)
            assert len(ponder_json("jobs", env=remote)) == 2

            [limits] = ponder_json("tenant", "set", "acme", "--models", "scripted")
            assert (limits["budget_usd"], limits["spent_usd"]) == (5, 0.00056)
            assert ponder("tenant", "revoke", acme["api_key"]).returncode == 0
            assert "PONDER_API_KEY" in refusal(ponder("jobs", env=remote))

            up.send_signal(signal.SIGINT)
            assert "Traceback" not in up.communicate()[1]
    assert (up.returncode, left_running(home)) == (0, [])


def test_the_operator_issues_keys_and_sets_webhooks(site):
    assert ponder_json("tenant", "key", "default", "--role", "viewer")["api_key"]
    assert [key["role"] for key in ponder_json("tenant", "keys", "default")] == ["viewer"]
    hook = ponder_json("tenant", "webhook", "default", "http://127.0.0.1:9/hook")
    assert hook["secret"].startswith("whsec_")
    assert ponder_json("tenant", "webhook", "default", hook["url"], "--remove") == []
    assert "budget_usd" in refusal(ponder("tenant", "add", "acme", "--budget-usd", "-1"))
    assert "Unknown model" in refusal(ponder("tenant", "set", "default", "--models", "scriptd"))
    assert "no such key" in refusal(ponder("tenant", "revoke", os.fsdecode(b"\xff")))
    assert "requests_per_minute" in ponder("tenant", "list").stdout
    assert [tenant["tenant"] for tenant in ponder_json("tenant", "list")] == ["default"]

"""The commands that decide a wait, over the HTTP API."""

import json

from harness import EASY, ponder, ponder_json
from ponder.testing import ToolCalls


def test_a_tool_is_approved_and_another_is_answered_over_http(site, model, shop, monkeypatch):
    site.configure(shop.table("refund", "approval = true"))
    site.start_worker()
    calls = [ToolCalls(("refund", {"order": "7"})), ToolCalls(("locate", {}))]
    model.script("react", *calls, {"thought": "Done.", "final_answer": "Refunded."})
    client, own = site.client(), {"name": "locate", "description": "Finds the caller."}
    job = client.wait(client.submit(EASY, mode="react", tools=["refund", own]).id)
    monkeypatch.setenv("PONDER_URL", site.api_url)
    monkeypatch.setenv("PONDER_API_KEY", site.key())

    assert json.loads(ponder("approve", job.id, "--json").stdout)["waiting_for"] == "tool_result"
    done = ponder_json("tool-result", job.id, "--value", '"Tromsø"')
    assert done["result"]["answer"] == "Refunded."
    assert "Troms" in json.dumps(site.asked("react")[-1].body)

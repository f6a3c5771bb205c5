"""A real worker dies by `kill -9` at each boundary of a model call, and of an effect.

| Boundary    | What has happened                                            |
| claim       | The stage is leased.                                         |
| reservation | The call has its row, and is not yet sent.                   |
| reply       | The reply has arrived, and is not yet recorded.              |
| deferral    | A step is made of the reply, and neither is yet recorded.    |
| commit      | The reply is recorded, and the stage's output is not.        |
| publish     | The output and the next stage are committed, with no message. |
"""

import os
import signal

import pytest

from harness import ponder
from ponder.runtime.upkeep import lost_leases
from ponder.testing import ToolCalls

REFUND = ToolCalls(("refund", {"order": "7"}))


@pytest.fixture
def crash(site, shop, monkeypatch):
    """Runs a job until its worker dies at a boundary, then gives it as another worker leaves it."""

    def crash(boundary, stage):
        monkeypatch.setenv("PONDER_LEASE_SECONDS", "600")  # so that no lease ends by itself
        monkeypatch.setattr(lost_leases, "_OUTAGE_SECONDS", 600)  # A slow import is no outage.
        site.configure(shop.table("refund"))
        site.model.script("react.1", REFUND, REFUND)
        job_id = site.submit(mode="react", tools=["refund"])
        doomed = site.folder / "doomed.toml"
        doomed.write_text(
            'modules = ["crash_points"]\n' + (site.folder / "ponder.toml").read_text()
        )
        own = {"PONDER_CONFIG": str(doomed), "CRASH_AT": f"{boundary} {stage}"}
        assert ponder("worker", env=os.environ | own).returncode == -signal.SIGKILL

        [left] = [each.status for each in site.job(job_id).stages if each.key == stage]
        assert left == ("completed" if boundary == "publish" else "running")
        site.sql("UPDATE ponder.stages SET due_at = now()")
        site.start_worker()
        return site.finish(job_id)

    return crash


@pytest.mark.parametrize(
    ("boundary", "requests", "rows"),
    [
        ("claim", 1, ["settled"]),
        ("reservation", 1, ["unknown", "settled"]),
        ("reply", 2, ["unknown", "settled"]),
        ("deferral", 2, ["unknown", "settled"]),
        ("commit", 1, ["settled"]),
        ("publish", 1, ["settled"]),
    ],
)
def test_only_a_reply_that_was_never_recorded_is_asked_for_again(
    site, shop, crash, boundary, requests, rows
):
    job = crash(boundary, "react.1")
    calls = site.calls(job.id, "react.1")
    assert (job.status, len(shop.runs)) == ("completed", 1)
    assert (len(site.asked("react.1")), [call.status for call in calls]) == (requests, rows)
    assert job.metrics.reserved_usd == sum(call.reserved_usd for call in calls[:-1])


@pytest.mark.parametrize(
    ("boundary", "runs", "row"),
    [
        ("claim", 1, "settled"),
        ("reservation", 0, "unknown"),
        ("reply", 1, "unknown"),
        ("commit", 1, "settled"),
        ("publish", 1, "settled"),
    ],
)
def test_an_effect_runs_at_most_once_and_a_hidden_outcome_waits_for_a_person(
    site, shop, crash, boundary, runs, row
):
    job = crash(boundary, "tool.1")
    assert (len(shop.runs), [call.status for call in site.calls(job.id, "tool.1")]) == (runs, [row])
    if row == "unknown":
        assert (job.waiting_for, job.error.code) == ("operator", "outcome_unknown")
        site.client().tool_result(job.id, job.waits[0].id, "done")
    assert (site.finish(job.id).status, len(shop.runs)) == ("completed", runs)
    assert len(site.model.requests) == 2

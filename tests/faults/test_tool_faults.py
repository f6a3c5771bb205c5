import json

from harness import ponder
from ponder.testing import ToolCalls
from shop import Gate

SAFETIES = ("read", "idempotent", "effect", "undeclared")


def test_after_a_worker_is_killed_inside_tools_only_the_safe_ones_run_again(site, model, shop):
    tables = (shop.table(s, "" if s == "undeclared" else f'safety = "{s}"') for s in SAFETIES)
    site.configure("".join(tables))
    gates = {safety: Gate() for safety in SAFETIES}
    for safety, gate in gates.items():
        shop.script(safety, gate)
    model.script("react", ToolCalls(*((safety, {"order": "7"}) for safety in SAFETIES)))
    [victim] = site.spawn_workers(1).values()
    job_id = site.submit(mode="react", tools=list(SAFETIES))
    for gate in gates.values():
        gate.wait()
    victim.kill()
    site.start_worker()

    job = site.finish(job_id)
    assert [len(shop.ran(safety)) for safety in SAFETIES] == [2, 2, 1, 1]
    keys = {run.headers["Idempotency-Key"] for run in shop.runs if run.tool == "idempotent"}
    assert len(keys) == 1
    waits = {wait.tool: wait.id for wait in job.waits}
    assert (job.waiting_for, set(waits)) == ("operator", {"effect", "undeclared"})

    supplied = ponder("tool-result", job_id, "--wait", waits["effect"], "--value", '"paid"')
    assert (
        f"ponder tool-result {job_id} --wait {str(waits['undeclared'])[:8]} (--value"
        in supplied.stderr
    )
    retried = ponder("tool-result", job_id, "--retry", "--json")
    assert json.loads(retried.stdout)["status"] == "completed"
    assert [len(shop.ran(safety)) for safety in SAFETIES] == [2, 2, 1, 2]
    assert "paid" in site.audit(job_id).model_dump_json()

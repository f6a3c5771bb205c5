"""A small database with finished, waiting and half-run jobs of every mode, as plain SQL."""

import hashlib
import json
import lzma
import re
import subprocess
from pathlib import Path

from harness import HARD, eventually
from ponder.settings import Settings
from ponder.testing import Failure, Hold, ToolCalls
from ponder_service.local.programs import POSTGRES, program_folder
from released import workflow  # noqa: F401 - it declares a mode
from shop import Gate

FOLDER = Path(__file__).parent

# A half-run job of each mode is cut off in this kind of stage.
CUT_OFF_IN = {
    "deliberate": "critic",
    "quick": "planner",
    "react": "react",
    "tot": "score",
    "reflexion": "evaluate",
    "multi-agent": "verifier",
    "program": "program",
    "vote": "sample",
    "plain": "plain",
    "cascade": "cascade-vote",
}
_ROUTE = {"name": "support", "panel": ["scripted"], "fallback": "scripted", "audit": 1}
_ROUTE |= {"tolerance": 2, "confidence": 90}
_MEASURED = {"questions": 300, "marks": "none", "cost_share": 0.5, "allowed_disagreement": 0.02}
_REFUND = ToolCalls(("refund", {"order": "7"}))


def tools(shop):
    return shop.table("refund", "approval = true") + shop.table("ship")


def record(site, shop, dump):
    """Each job's `task_id` says what state it was left in."""
    site.configure(tools(shop))
    site.start_worker(concurrency=32)
    site.tenant("acme", budget_usd=100)
    client, model = site.client("acme"), site.model

    site.http("acme").post("/v1/routes", json=_ROUTE | {"measured": _MEASURED}).raise_for_status()

    def submit(state, mode, options=None, **fields):
        options = (options or {}) | ({"route": "support"} if mode == "cascade" else {})
        labels = {"task_id": state, "user": "ann"}
        return client.submit(HARD, mode=mode, options=options, **labels, **fields).id

    for mode in CUT_OFF_IN:
        client.feedback(client.wait(submit("finished", mode, options={"memory": "on"})).id, 0.75)
        client.wait(submit("budget", mode, budget_usd=0.000001, on_budget="wait"))
    submit("workflow", "released-workflow")
    eventually(
        lambda: (
            len(site.sql("SELECT FROM ponder.jobs WHERE mode ~ 'workflow' AND status = 'waiting'"))
            == 2
        )
    )
    model.script("plain", Failure(401))
    client.wait(submit("failed", "plain"))
    model.script("react", _REFUND, _REFUND)
    client.wait(submit("approval", "react", tools=["refund"]))
    client.wait(submit("tool_result", "react", tools=[{"name": "refund"}]))
    model.script("react", ToolCalls(("ship", {"order": "7"})))
    shop.script("ship", shipping := Gate())
    submit("effect", "react", tools=["ship"])
    shipping.wait()
    held = []
    for mode, kind in CUT_OFF_IN.items():
        model.script(kind, hold := Hold())
        submit("half-run", mode)
        hold.wait()
        held.append(hold)
    site.tenant("acme", max_running_jobs=1)
    submit("queued", "quick")
    open_stages = "SELECT FROM ponder.stages WHERE status IN ('pending', 'running')"
    eventually(lambda: len(site.sql(open_stages)) == len(held) + 1)

    dump.write_bytes(lzma.compress(_dumped(site.url).encode()))
    readings_of(dump).write_text(json.dumps(readings(site), indent=0, sort_keys=True) + "\n")
    for hold in held:
        hold.release()
    shipping.opened.set()


def readings_of(dump):
    return dump.with_name(dump.name.replace(".sql.xz", ".readings.json"))


def readings(site):
    """A digest of each column of `analytics`, by which a change in its meaning shows."""
    found = {}
    url = f"{site.url}?options=-cTimeZone%3DUTC"
    views = "SELECT viewname FROM pg_views WHERE schemaname = 'analytics'"
    for (view,) in site.sql(views):
        rows = [row for (row,) in site.sql(f"SELECT to_json(v) FROM analytics.{view} v", url=url)]
        # These grow with the clock while a stage is unfinished.
        steady = (
            [name for name in rows[0] if not re.fullmatch(r"total_\w+_ms", name)] if rows else []
        )
        for column in steady:
            values = "\n".join(sorted(json.dumps(row[column]) for row in rows))
            found[f"{view}.{column}"] = hashlib.sha256(values.encode()).hexdigest()[:12]
    return found


def restore(site, dump):
    site.sql("DROP SCHEMA analytics, ponder_visible, ponder CASCADE")
    site.sql(lzma.decompress(dump.read_bytes()).decode())


def _dumped(url):
    """Without psql's commands or a newer server's settings, so that any client can restore it."""
    program = program_folder(Settings().cache, POSTGRES) / "pg_dump"
    flags = ["--no-owner", "--no-privileges", "--rows-per-insert=100"]
    flags += ["--schema=ponder*", "--schema=analytics", "--exclude-table-data=ponder.workers"]
    lines = subprocess.check_output([program, *flags, url], text=True).splitlines(keepends=True)
    skipped = ("\\restrict", "\\unrestrict", "SET transaction_timeout")
    return "".join(line for line in lines if not line.startswith(skipped))

"""How the viewer copes with a chain of 2,000 steps, and then with a tenant of 100,000 jobs.

Usage: python ops/benchmarks/viewer.py [JOBS]

It runs in headless Chromium on an embedded stack. The jobs are copies of three real ones, with
their calls, over 30 days and 10,000 users. A fifth took one route, and a tenth are in five evals.
"""

import json
import os
import sys
from pathlib import Path
from statistics import median

import psycopg
from playwright.sync_api import Browser, Page

from copies import copy_rows
from ponder import ReasoningEngine, Result, Task, stage, strategy
from ponder.store import tables
from ponder.testing import ScriptedModel
from ponder.testing.processes import forget_users_settings
from ponder.testing.stack import Stack

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from browsing import chromium, new_page, sign_in

RUNS = 5
STAGES, STEPS_A_STAGE = 100, 20
USERS = 10_000

ROUTE = {
    "name": "support",
    "panel": ["a", "b"],
    "fallback": "scripted",
    "tolerance": 2,
    "confidence": 90,
    "measured": {
        "questions": 300,
        "marks": "expected",
        "cost_share": 0.2,
        "allowed_disagreement": 0.03,
    },
}

# What differs between copies, which `n` numbers.
JOB_ID = "md5(%(job)s::text || n)::uuid"
MARK = """jsonb_build_object('eval', jsonb_build_object(
    'name', 'eval-' || mod(n, 5), 'variant', 'v' || mod(n, 4), 'question', 'q' || n / 20
))"""
CHANGES = {
    tables.jobs: {
        "id": JOB_ID,
        "root_id": JOB_ID,
        "idempotency_key": "NULL",
        "end_user": f"'user-' || mod(n, {USERS})",
        "metadata": f"CASE mode WHEN 'plain' THEN {MARK} ELSE metadata END",
    },
    tables.calls: {"job_id": JOB_ID, "id": "gen_random_uuid()"},
    tables.feedback: {"job_id": JOB_ID, "id": "id + n", "score": "(mod(n, 7) > 0)::integer"},
    tables.cascades: {
        "job_id": JOB_ID,
        "differs": "CASE mod(n, 10) WHEN 0 THEN mod(n, 47) = 0 END",
    },
}

ACT = """async ([address, steps]) => {
  const frame = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  const start = performance.now();
  if (address) location.hash = address;
  else scrollTo(0, scrollY / 2);
  do await frame();
  while (document.getElementsByClassName("step").length < steps);
  await frame();
  return performance.now() - start;
}"""

OPEN = """async ([address, selector]) => {
  const frame = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  location.hash = "#/nowhere";
  while (!document.title.startsWith("Not found")) await frame();
  const start = performance.now();
  location.hash = `#/${address}`;
  while (!document.querySelector(selector)) {
    const fault = document.querySelector(".state");
    if (fault && !document.title.startsWith("Not found")) throw new Error(fault.textContent);
    await frame();
  }
  await frame();
  return performance.now() - start;
}"""


@stage("muse")
def muse(engine: ReasoningEngine, last: int) -> int:
    lists = {name: ["One point", "And another"] for name in ("approaches", "uncertainties")}
    for _ in range(STEPS_A_STAGE):
        data = {"pass_number": last + 1, "confidence": 0.8, **lists}
        last = engine.add_thinking(
            "A sentence of a thought. " * 12, data=data, sources=[last]
        ).number
    return last


@strategy("musing")
async def musing(task: Task) -> Result:
    last = 0
    for _ in range(STAGES):
        last = await muse(last)
    return Result(answer="Done.", confidence=None)


def measure(
    browser: Browser, page: Page, address: str | None, steps: int
) -> tuple[float, float, float]:
    """Milliseconds on the clock, then of processor time in all and in the longest task.

    Only the page's own thread is counted, since its tasks are what keep input waiting.
    """
    browser.start_tracing(page=page, categories=["toplevel"])
    clock = page.evaluate(ACT, [address, steps])
    events = json.loads(browser.stop_tracing())["traceEvents"]
    threads = {e["tid"] for e in events if e.get("args", {}).get("name") == "CrRendererMain"}
    tasks = [
        event.get("tdur", 0) / 1000
        for event in events
        if event["tid"] in threads and event["name"] == "ThreadControllerImpl::RunTask"
    ]
    return clock, sum(tasks), max(tasks)


def time_long_chain(stack: Stack, browser: Browser) -> None:
    job = stack.client().run("Muse.", mode="musing")
    steps = job.metrics.total_steps
    acts = {
        "Open the job": f"#/jobs/{job.id}",
        "Follow a link to a far step": f"#/jobs/{job.id}?step={steps - 100}",
        "Scroll to steps not yet seen": None,
    }
    visits = []
    for _ in range(RUNS):
        with new_page(browser, 1300, 860) as page:
            page.goto(stack.api_url)
            sign_in(page, stack.key())
            visits.append([measure(browser, page, address, steps) for address in acts.values()])
    print(f"{steps} steps, median of {RUNS} visits")
    for name, times in zip(acts, zip(*visits, strict=True), strict=True):
        clock, busy, longest = map(median, zip(*times, strict=True))
        print(f"{name}: {clock:.0f} ms, busy for {busy:.0f} ms, longest task {longest:.0f} ms")


def fill(stack: Stack, jobs: int) -> dict[str, str]:
    """Gives the address of each page, and what is on it once it is whole."""
    client = stack.client()
    stack.http().post("/v1/routes", json=ROUTE).raise_for_status()
    usual, graded = client.run("Plan the upgrade."), client.run("What is 2 + 2?", mode="plain")
    client.feedback(graded.id, 1, 'Eval expected: ["4"]')
    routed = client.run("Is it late?", mode="cascade", options={"route": "support"})
    fork = client.wait(client.fork(usual.id, stage="thought.1").id)
    agent = client.wait(client.agent("thought", "Plan the upgrade.").id)
    with psycopg.connect(stack.url, autocommit=True) as db:
        for job, tenths in ((usual, 7), (routed, 2), (graded, 1)):
            copy_rows(db, CHANGES, jobs * tenths // 10, job=job.id)
        db.execute("VACUUM ANALYZE")
        db.execute("CHECKPOINT")
        for table in (tables.jobs, tables.calls):
            [(count,)] = db.execute(f"SELECT count(*) FROM {table}")
            print(f"{count:,} {table.name}")
    return {
        "jobs": ".jobs tbody tr",
        "usage": ".sheet",
        "usage?by=user": ".sheet",
        "usage?user=user-7": ".sheet",
        "usage/evals": ".sheet",
        "usage/evals?name=eval-0": ".estimate button",
        "usage/evals?name=eval-0&variant=v0": ".mistakes li",
        "usage/routes": ".sheet",
        "usage/routes?name=support": ".plot",
        f"jobs/{fork.id}/compare": ".stages",
        f"try/agents?jobs={agent.id}": ".step",
    }


def time_pages(stack: Stack, browser: Browser, pages: dict[str, str]) -> None:
    with new_page(browser, 1300, 860) as page:
        page.goto(f"{stack.api_url}/#/nowhere")
        sign_in(page, stack.key())
        for address, selector in pages.items():
            times = [page.evaluate(OPEN, [address, selector]) for _ in range(RUNS)]
            print(f"{address[:36]:36} median {median(times):5.0f} ms, worst {max(times):5.0f} ms")
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def config_of(model: ScriptedModel) -> str:
    prices = "input_usd_per_mtok = 0.1\noutput_usd_per_mtok = 0.1\n"
    return model.config() + "".join(
        f'[models.{name}]\nmodel = "openai/{name}"\napi_base = "{model.url}"\n{prices}'
        for name in "ab"
    )


def main(jobs: int) -> None:
    forget_users_settings()
    with ScriptedModel() as model, Stack(config_of(model)) as stack, chromium() as browser:
        stack.start_worker()
        time_long_chain(stack, browser)
        time_pages(stack, browser, fill(stack, jobs))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)

"""How the viewer copes with a chain of 2,000 steps, in headless Chromium on the embedded stack.

Usage: python ops/benchmarks/viewer.py
"""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import pytest

from ponder import ReasoningEngine, Result, Task, stage, strategy
from ponder.settings import Settings
from ponder_service.local.postgres import Postgres
from ponder_service.local.valkey import Valkey

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from browsing import chromium, new_page, sign_in
from harness import Site

RUNS = 5
STAGES, STEPS_A_STAGE = 100, 20

VISIT = """async ([id, steps]) => {
  const frame = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  const timed = async (act) => {
    const start = performance.now();
    await act();
    await frame();
    return performance.now() - start;
  };
  const shown = document.getElementsByClassName("step");
  const frames = [];
  const until = async (count) => {
    while (shown.length < count) frames.push(await timed(() => {}));
  };
  location.hash = `#/jobs/${id}`;
  const first = await timed(() => until(1));
  return {
    "First steps shown": first,
    "All steps shown": first + (await timed(() => until(steps))),
    "Longest frame meanwhile": Math.max(...frames),
    "Following a link to a far step": await timed(async () => {
      location.hash += `?step=${steps - 100}`;
      await new Promise((go) => addEventListener("hashchange", go, { once: true }));
    }),
    "Scrolling to steps not yet seen": await timed(() => scrollTo(0, scrollY / 2)),
  };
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


def measure(page, job):
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    times = page.evaluate(VISIT, [str(job.id), job.metrics.total_steps])
    metrics = devtools.send("Performance.getMetrics")["metrics"]
    [busy] = [metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
    return times | {"Processor time of the page's thread, in all": busy * 1000}


def main():
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp())
        stack.callback(shutil.rmtree, folder)
        settings = Settings(home=folder / "servers")
        urls = [stack.enter_context(kind(settings).running()).url for kind in (Postgres, Valkey)]
        site = stack.enter_context(Site(*urls, folder, pytest.MonkeyPatch()))
        job = site.run(mode="musing")
        browser = stack.enter_context(chromium())
        visits = []
        for _ in range(RUNS):
            with new_page(browser, 1300, 860) as page:
                page.goto(site.api_url)
                sign_in(page, site.key())
                visits.append(measure(page, job))
    print(f"{job.metrics.total_steps} steps, median of {RUNS} visits")
    for name in visits[0]:
        print(f"{name}: {median(visit[name] for visit in visits):.0f} ms")


if __name__ == "__main__":
    main()

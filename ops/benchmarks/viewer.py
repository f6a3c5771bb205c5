"""How the viewer copes with a chain of 2,000 steps, in headless Chromium on the embedded stack.

Usage: python ops/benchmarks/viewer.py
"""

import json
import sys
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

from ponder import ReasoningEngine, Result, Task, stage, strategy
from ponder.testing import ScriptedModel
from ponder.testing.processes import forget_users_settings
from ponder.testing.stack import Stack

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from browsing import chromium, new_page, sign_in

RUNS = 5
STAGES, STEPS_A_STAGE = 100, 20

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


def main() -> None:
    forget_users_settings()
    with ScriptedModel() as model, Stack(model.config()) as stack, chromium() as browser:
        stack.start_worker()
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


if __name__ == "__main__":
    main()

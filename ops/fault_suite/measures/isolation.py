"""How long a well-behaved tenant's jobs take, alone and beside each hazard."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median, quantiles

from fault_suite.cluster import Cluster
from fault_suite.measures.hazards import HAZARDS, POLITE, RUDE, Arena
from ponder import Client
from ponder.testing import Failure, ScriptedModel
from ponder.testing.model import ModelRequest, Script
from ponder.testing.processes import Broken

ALONE = "alone"

_CALL_SECONDS = 0.5
_JOBS_A_SECOND = 3
_SLOTS = 8
_OTHER_MODELS = {
    "padding": "",
    "oversized": "",
    "refusing": "",
    "paused": "",
    "limited": "requests_per_minute = 2",
}
_numbers = count()


def measure(folder: Path, jobs: int) -> bool:
    limit, worst = 0.0, 0.0
    print(f"{'Seconds for a job':<34}Median   95th")
    for name, times in job_times(folder, jobs):
        slow = quantiles(times, n=20, method="inclusive")[-1]
        limit, worst = limit or 2 * slow + _CALL_SECONDS, max(worst, slow)
        print(f"{name:<34}{median(times):6.2f} {slow:6.2f}", flush=True)
    print(f"The target is {limit:.2f}: twice the time alone, plus one call.")
    return worst <= limit


def job_times(folder: Path, jobs: int) -> Iterator[tuple[str, list[float]]]:
    with ScriptedModel() as model, Cluster(_config(model), folder, ["hazards"]) as cluster:
        for kind in ("plain", "sample", "propose", "score"):
            model.script(kind, *[_reply] * 1_000_000)
        cluster.start(workers=1, slots=_SLOTS)
        polite, arena = cluster.client(POLITE), Arena(cluster, cluster.client(RUDE))
        _timed(polite)  # A worker's first call loads the providers' library.
        yield ALONE, _steadily(polite, jobs)
        for name, hazard in HAZARDS.items():
            with hazard(arena):
                times = _steadily(polite, jobs)
            yield name, times
        if cluster.sql("SELECT FROM ponder.stages WHERE lost_leases > 0"):
            raise Broken("A hazard cost the worker a lease.")


def _steadily(client: Client, jobs: int) -> list[float]:
    """Each job is sent on time, however late the others are."""
    with ThreadPoolExecutor(jobs) as threads:
        sent = []
        for _ in range(jobs):
            time.sleep(1 / _JOBS_A_SECOND)
            sent.append(threads.submit(_timed, client))
        return [each.result() for each in sent]


def _timed(client: Client) -> float:
    started = time.monotonic()
    if (job := client.run("What is the capital of Peru?", mode="plain")).status != "completed":
        raise Broken(f"A well-behaved job is {job.status}: {job.error}")
    return time.monotonic() - started


def _config(model: ScriptedModel) -> str:
    return model.config() + "".join(
        f'[models.{name}]\nmodel = "openai/{name}"\napi_base = "{model.url}"\n{more}\n'
        for name, more in _OTHER_MODELS.items()
    )


def _reply(request: ModelRequest) -> Script:
    match request.body["model"], request.kind:
        case "refusing", _:
            return Failure(429, retry_after=600)
        case _, "propose":
            return {"thoughts": [f"Way {next(_numbers)}" for _ in range(100)]}
        case _, "score":
            return None
    time.sleep(_CALL_SECONDS)
    match request.body["model"], request.kind:
        case "padding", _:
            return f"The two ways compare as in this table.\n| Way |{' ' * 300_000}| Risk |"
        case "oversized", _:
            return "word " * 4_000_000
        case _, "sample":
            return {"reasoning": "A guess.", "answer": str(next(_numbers))}
    return None

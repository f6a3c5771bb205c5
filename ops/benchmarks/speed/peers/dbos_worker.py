"""A DBOS queue worker: a job is a workflow, and each call is a step."""

import asyncio
import os

from dbos import DBOS

from speed.peers import calling
from speed.workload import SLOTS

# At the default of 1 s, its slots would stand empty most of the time before an instant model.
_POLL_SECONDS = 0.1


@DBOS.step()
async def ask(number: int, link: int, stage: str) -> str:
    return await calling.ask(number, link, stage)


@DBOS.workflow(name="job")
async def job(number: int) -> list[str]:
    found: list[str] = []
    for link, stages in enumerate(calling.LINKS):
        calls = [ask(number, link, stage) for stage in stages]
        found = await asyncio.gather(*calls) if len(calls) > 1 else [await calls[0]]
    return found


async def main() -> None:
    url = os.environ["DATABASE_URL"]
    DBOS(config={"name": "jobs", "system_database_url": url, "enable_otlp": False})
    DBOS.launch()
    await DBOS.register_queue_async(
        "jobs", worker_concurrency=SLOTS, polling_interval_sec=_POLL_SECONDS
    )
    print("Ready", flush=True)
    await asyncio.Event().wait()


asyncio.run(main())

"""A DBOS queue worker: a job is a workflow, and each call is a step."""

import asyncio
import os

from dbos import DBOS

from speed.peers import calling
from speed.workload import CALLS, SLOTS

# At the default of 1 s, its slots would stand empty most of the time before an instant model.
_POLL_SECONDS = 0.1


@DBOS.step()
async def improve(query: str, number: int, earlier: str) -> str:
    return await calling.improve(query, number, earlier)


@DBOS.workflow(name="relay")
async def relay(query: str) -> str:
    found = ""
    for number in range(CALLS):
        found = await improve(query, number, found)
    return found


async def main() -> None:
    url = os.environ["DATABASE_URL"]
    DBOS(config={"name": "relay", "system_database_url": url, "enable_otlp": False})
    DBOS.launch()
    await DBOS.register_queue_async(
        "jobs", worker_concurrency=SLOTS, polling_interval_sec=_POLL_SECONDS
    )
    print("Ready", flush=True)
    await asyncio.Event().wait()


asyncio.run(main())

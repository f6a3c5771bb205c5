"""What streaming thoughts to an editor adds to a job's time, on the embedded stack.

Usage: python ops/benchmarks/editors.py [SECONDS_A_MODEL_CALL [ROUNDS]]
"""

import asyncio
import random
import sys
import time
from statistics import median
from typing import cast

import acp
from acp.schema import TextContentBlock

from ponder import AsyncClient, Job
from ponder.testing import ModelRequest, Script, ScriptedModel
from ponder.testing.processes import PONDER, bare_environment, forget_users_settings
from ponder.testing.stack import Stack

QUERY = "Analyze our facilities, compare them with last year, and suggest improvements."
THOUGHT = {"reasoning": "A thought of a likely length. " * 50, "confidence": 0.8}

Times = dict[str, list[tuple[float, float]]]
"""For each way of running the job: its seconds by the record, and as its caller saw them."""


class SilentEditor:
    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        pass


async def measure(url: str, key: str, rounds: int) -> Times:
    environment = bare_environment() | {"PONDER_URL": url, "PONDER_API_KEY": key}
    editor = cast("acp.Client", SilentEditor())  # These jobs ask nothing else of an editor.
    spawning = acp.spawn_agent_process(editor, *PONDER, "acp", env=environment)
    async with AsyncClient(url, key) as client, spawning as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)

        async def run(way: str) -> tuple[Job, float]:
            if way == "no editor":
                began = time.monotonic()
                return await client.run(QUERY), time.monotonic() - began
            session = (await agent.new_session(cwd="/", mcp_servers=[])).session_id
            await agent.set_config_option(session_id=session, config_id="verbosity", value=way)
            began = time.monotonic()
            reply = await agent.prompt(session_id=session, prompt=[TextContentBlock(text=QUERY)])
            seen = time.monotonic() - began
            return await client.get((reply.field_meta or {})["requestId"]), seen

        times: Times = {way: [] for way in ("no editor", "off", "detailed")}
        await run("detailed")  # The first job pays for imports and connections.
        for _ in range(rounds):
            for way in random.sample(list(times), len(times)):
                job, seen = await run(way)
                assert job.finished_at
                times[way].append(((job.finished_at - job.created_at).total_seconds(), seen))
        print(f"{job.metrics.llm_calls} model calls and {job.metrics.total_steps} steps a job")
        return times


def report(times: Times) -> None:
    base = [median(column) for column in zip(*times["no editor"], strict=True)]
    for way, pairs in times.items():
        jobs, turns = zip(*pairs, strict=True)
        job, turn = median(jobs), median(turns)
        print(
            f"{way:10} job {job:.3f} s ({job / base[0] - 1:+.1%}; {min(jobs):.2f} to "
            f"{max(jobs):.2f}), caller {turn:.3f} s ({turn / base[1] - 1:+.1%})"
        )


def main(seconds: str = "2", rounds: str = "10") -> None:
    def slowly(request: ModelRequest) -> Script:
        time.sleep(float(seconds))
        return THOUGHT if request.kind == "thought" else None

    forget_users_settings()
    with ScriptedModel() as model, Stack(model.config()) as stack:
        for kind in ("thought", "planner", "critic", "answer"):
            model.script(kind, *[slowly] * 20 * (int(rounds) + 1))
        stack.spawn_api("up", "--flower-port", 0)
        report(asyncio.run(measure(stack.api_url, stack.key(), int(rounds))))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What streaming thoughts to an editor adds to a job's time, on the embedded stack.

Usage: python ops/benchmarks/editors.py [SECONDS_A_MODEL_CALL [ROUNDS]]
"""

import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import acp
from acp.schema import TextContentBlock

from ponder import AsyncClient
from ponder.testing import ScriptedModel

QUERY = "Analyze our facilities, compare them with last year, and suggest improvements."
THOUGHT = {"reasoning": "A thought of a likely length. " * 50, "confidence": 0.8}
PONDER = [sys.executable, "-m", "ponder_service.cli"]


class Editor:
    async def session_update(self, session_id, update, **_):
        pass


async def measure(environment, rounds):
    """For each way of running the job: its time by the record, and as its caller saw it."""
    url, key = environment["PONDER_URL"], environment["PONDER_API_KEY"]
    spawning = acp.spawn_agent_process(Editor(), *PONDER, "acp", env=environment)
    async with AsyncClient(url, key) as client, spawning as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)

        async def run(way):
            if way == "no editor":
                began = time.monotonic()
                return await client.run(QUERY), time.monotonic() - began
            session = (await agent.new_session(cwd="/", mcp_servers=[])).session_id
            await agent.set_config_option(session_id=session, config_id="verbosity", value=way)
            began = time.monotonic()
            reply = await agent.prompt(session_id=session, prompt=[TextContentBlock(text=QUERY)])
            seen = time.monotonic() - began
            return await client.get(reply.field_meta["requestId"]), seen

        times = {way: [] for way in ("no editor", "off", "detailed")}
        await run("detailed")  # The first job pays for imports and connections.
        for _ in range(rounds):
            for way in random.sample(list(times), len(times)):
                job, seen = await run(way)
                times[way].append(((job.finished_at - job.created_at).total_seconds(), seen))
        print(f"{job.metrics.llm_calls} model calls and {job.metrics.total_steps} steps a job")
        return times


def report(times):
    base = [median(column) for column in zip(*times["no editor"], strict=True)]
    for way, pairs in times.items():
        jobs, turns = zip(*pairs, strict=True)
        job, turn = median(jobs), median(turns)
        print(
            f"{way:10} job {job:.3f} s ({job / base[0] - 1:+.1%}; {min(jobs):.2f} to "
            f"{max(jobs):.2f}), caller {turn:.3f} s ({turn / base[1] - 1:+.1%})"
        )


def main(seconds="2", rounds="10"):
    def slowly(request):
        time.sleep(float(seconds))
        return THOUGHT if request.kind == "thought" else None

    with tempfile.TemporaryDirectory() as home, ScriptedModel() as model:
        for kind in ("thought", "planner", "critic", "answer"):
            model.script(kind, *[slowly] * 20 * (int(rounds) + 1))
        Path(home, "ponder.toml").write_text(model.config())
        ours = {name for name in os.environ if name.startswith("PONDER_")} - {"PONDER_CACHE"}
        environment = {name: os.environ[name] for name in os.environ.keys() - ours}
        with subprocess.Popen(
            [*PONDER, "up", "--port", "0"],
            cwd=home,
            env=environment | {"PONDER_HOME": home},
            stdout=subprocess.PIPE,
            text=True,
        ) as up:
            try:
                url, key = (up.stdout.readline().split()[1] for _ in range(2))
                environment |= {"PONDER_URL": url, "PONDER_API_KEY": key}
                report(asyncio.run(measure(environment, int(rounds))))
            finally:
                up.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])

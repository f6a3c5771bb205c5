"""LangGraph with Postgres checkpoints: a job is a thread, and each call is a node."""

import asyncio
import json
import os
import sys
from functools import partial
from typing import Annotated, TypedDict

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph

from speed.peers import calling
from speed.workload import SLOTS


class State(TypedDict):
    number: int
    found: Annotated[str, lambda _earlier, latest: latest]


async def ask(link: int, stage: str, state: State) -> dict[str, str]:
    return {"found": await calling.ask(state["number"], link, stage)}


async def main() -> None:
    builder, before = StateGraph(State), [START]
    for link, stages in enumerate(calling.LINKS):
        for stage in stages:
            builder.add_node(stage, partial(ask, link, stage))
            builder.add_edge(before if len(before) > 1 else before[0], stage)
        before = list(stages)
    async with AsyncPostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
        await saver.setup()
        graph, slots = builder.compile(checkpointer=saver), asyncio.Semaphore(SLOTS)

        async def run(number: int) -> None:
            config = {"configurable": {"thread_id": str(number)}}
            async with slots:
                # As in the other two, a call's reply is committed before the next call is made.
                await graph.ainvoke(State(number=number, found=""), config, durability="sync")

        print("Ready", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            await asyncio.gather(*map(run, json.loads(line)))


asyncio.run(main())

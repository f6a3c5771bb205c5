"""LangGraph with Postgres checkpoints: a job is a thread, and each call is a node."""

import asyncio
import json
import os
import sys
from functools import partial
from typing import TypedDict

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph

from speed.peers import calling
from speed.workload import CALLS, SLOTS, query


class State(TypedDict):
    query: str
    found: str


async def improve(number: int, state: State) -> dict[str, str]:
    return {"found": await calling.improve(state["query"], number, state["found"])}


async def main() -> None:
    nodes = [(f"improve{number}", partial(improve, number)) for number in range(CALLS)]
    builder = StateGraph(State).add_sequence(nodes).add_edge(START, "improve0")
    async with AsyncPostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
        await saver.setup()
        graph, slots = builder.compile(checkpointer=saver), asyncio.Semaphore(SLOTS)

        async def run(number: int) -> None:
            config = {"configurable": {"thread_id": str(number)}}
            async with slots:
                # As in the other two, a call's reply is committed before the next call is made.
                await graph.ainvoke(State(query=query(number), found=""), config, durability="sync")

        print("Ready", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            await asyncio.gather(*map(run, json.loads(line)))


asyncio.run(main())

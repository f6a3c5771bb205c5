"""Guarantee 2: a recorded reply is given back only for the request that it answered."""

import pytest

from ponder import GiveUp, ReasoningEngine, Result, Task, stage, strategy
from ponder.runtime.jobs import control

CAPITALS = {"France": "Paris", "Peru": "Lima", "Chad": "N'Djamena"}
RUNS = []
"""What the stage asks in each run. Every run but the last then breaks."""


@stage("capitals")
def capitals(engine: ReasoningEngine) -> list[str]:
    asks = RUNS.pop(0)
    replies = [engine.call_llm(f"Capital of {country}?", **how) for country, how in asks]
    if RUNS:
        raise GiveUp("broke", "The stage broke.")
    return replies


@strategy("capitals")
async def capitals_mode(task: Task) -> Result:
    return Result(answer=", ".join(await capitals()), confidence=None)


def asks(*countries, **how):
    return [(country, how) for country in countries]


@pytest.mark.parametrize(
    ("before", "after", "answer"),
    [
        (asks("France"), asks("France"), "Paris 1"),
        (asks("France"), asks("Peru"), "Lima 2"),
        (asks("France", "Peru"), asks("Peru", "France"), "Lima 2, Paris 1"),
        (asks("France", "Peru"), asks("Chad", "Peru"), "N'Djamena 3, Lima 2"),
        (asks("Peru", "Peru"), asks("Peru", "Peru", "Peru"), "Lima 1, Lima 2, Lima 3"),
        (asks("Peru", temperature=0.1), asks("Peru", temperature=0.9), "Lima 2"),
    ],
)
def test_a_reply_is_matched_to_its_request(site, model, before, after, answer):
    def reply(request):
        [city] = [city for country, city in CAPITALS.items() if country in request.prompt]
        return f"{city} {len(model.requests)}"

    RUNS[:] = before, after
    model.script("capitals", *[reply] * 5)
    job = site.run(mode="capitals")
    assert job.error.code == "broke"
    control.resume(site.runtime, job.id)
    assert site.finish(job.id).result.answer == answer

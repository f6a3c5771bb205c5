"""One fixed request, with scripted replies of a likely length for every built-in mode."""

import json
import time
from typing import Any

from ponder import Client
from ponder.testing import ModelRequest, Script, ScriptedModel, ToolCalls
from ponder.testing.processes import Broken
from speed.workload import PROSE

REQUEST = (
    "Analyze the nitrate readings of all facilities, identify contamination patterns, compare "
    "them with historical data, and suggest improvements. We can afford one new sampling station, "
    "and must report to the regulator within six weeks. The readings are in milligrams a litre.\n"
) + "\n".join(f"Facility {n}: {3 + n % 4}.{n} last year, {3 + n % 7}.{n} now." for n in range(1, 9))

_WITH_TOOLS = ("react", "reflexion")
_LOOK_UPS = 2
"""In each attempt of a mode that has the tool."""
_MOST_CALLS = 50
"""Of one kind of stage, in one job."""


class Scenario(ScriptedModel):
    seconds = 0.0
    """How long a reply takes."""

    def play(self, client: Client, mode: str) -> list[ModelRequest]:
        """Run the request as a job, and give what the model was sent."""
        self.reset()
        for kind in replies(""):
            self.script(kind, *[self._reply] * _MOST_CALLS)
        tools = ["readings"] if mode in _WITH_TOOLS else []
        job = client.run(REQUEST, mode=mode, tools=tools, budget_usd=10, timeout=300)
        if job.status != "completed":
            raise Broken(f"The {mode} job is {job.status}: {job.error}")
        if len({request.stage for request in self.requests}) != job.metrics.llm_calls:
            raise Broken(f"A stage of the {mode} job asked again, so the script no longer fits.")
        return list(self.requests)

    def _reply(self, request: ModelRequest) -> Script:
        time.sleep(self.seconds)
        if "tools" in request.body:
            seen = sum(message["role"] == "tool" for message in request.body["messages"])
            if seen < _LOOK_UPS:
                return ToolCalls(("readings", {"facility": seen + 1}))
            return f"{PROSE}\nConfidence: 0.8"
        if request.stage.endswith("evaluate.1"):  # so that `reflexion` reflects once
            return {"passed": False, "feedback": "It names no site for the new station."}
        reply = replies(request.stage)[request.kind]
        return reply if isinstance(reply, str) else json.dumps(reply)


def replies(stage: str) -> dict[str, Any]:
    """By kind of stage. Each text names its stage, so that no two replies are alike."""
    text = f"In {stage}: {PROSE}"
    lines = [f"In {stage}: {sentence}" for sentence in PROSE.split(". ")]
    steps = [{"id": str(n), "description": line} for n, line in enumerate(lines, 1)]
    return {
        "plain": {"answer": text, "confidence": 0.8},
        "thought": {
            "reasoning": text,
            "approaches": lines[:1],
            "assumptions": lines[1:2],
            "uncertainties": lines[2:3],
            "confidence": 0.8,
        },
        "planner": {"goal": lines[0], "steps": steps, "confidence": 0.8},
        "critic": {"verdict": "accept", "issues": lines[2:3]},
        "answer": {"answer": text},
        "react": {"thought": text, "final_answer": lines[-1], "confidence": 0.8},
        "evaluate": {"passed": True},
        "reflect": {"reflection": text},
        "propose": {"thoughts": lines[:3]},
        "score": {"reasoning": lines[0], "score": 0.5},
        "tree_answer": {"answer": text},
        "panel_critic": {"issues": lines[2:3]},
        "verifier": {"reasoning": text, "sound": [1, 2, 3]},
        "synthesizer": {"answer": text, "agreeing": [1, 2, 3]},
        "program": "ans = 9.6 - 5.6",
        "sample": {"reasoning": text, "answer": "Facility 6"},
    }

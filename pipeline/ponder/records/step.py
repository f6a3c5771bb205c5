"""One numbered entry in a job's chain."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from ponder.records.base import Record, Usd

Visibility = Literal["full", "summary", "hidden"]
Phase = Literal[
    "prompt_analysis",
    "strategy_planning",
    "tool_selection",
    "problem_decomposition",
    "execution",
    "result_evaluation",
]


class Step(Record):
    """One numbered entry in a job's chain."""

    id: UUID
    number: int
    """Counts 1, 2, 3… within the job, with no gaps."""
    stage: str
    """The key of the stage that made it, such as `thought.2`."""
    type: str
    """`thinking`, `tool_call`, `tool_result`, `synthesis`, `notice`, or a custom type."""
    phase: Phase
    visibility: Visibility
    summary: str
    """What the step did, with none of its text."""
    content: str
    data: dict[str, Any]
    sources: list[int]
    """The numbers of the steps that it rests on."""
    correlation_id: UUID | None
    """Shared by a call's `tool_call` step, its `tool_result` step and its ledger row."""
    tokens: int | None
    """A call's tokens, on its result. Zero on every other step, and None where unknown."""
    cost_usd: Usd | None
    """A call's cost, on its result. Zero on every other step, and None where unknown."""
    created_at: datetime

    @property
    def is_model_call(self) -> bool:
        return self.correlation_id is not None and self.data.get("kind") == "llm"

    @property
    def is_model_thinking(self) -> bool:
        """Whether it is what a provider showed of a model's own thinking, within one call."""
        return self.type == "thinking" and self.data.get("kind") == "model_thinking"


class HiddenStep(Record):
    """All that those who are not admins see of a hidden step."""

    number: int
    visibility: Literal["hidden"] = "hidden"


def kind_in(key: str) -> str:
    """Of a stage: `critic`, in `parallel.1/0/critic.1`."""
    return key.rpartition("/")[2].partition(".")[0]

"""The stages of a tree of thoughts. A user may replace the first two."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, computed_field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import FinalReply, Line, Lines, Reply, Score
from ponder.reasoning.finding import Finding
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import PathEntry

_ANSWER = re.compile(r"\W*(?:final )?answer\W{0,2}:\**\s*(\S.*)", re.IGNORECASE | re.DOTALL)
_VERDICTS = {"sure": 1.0, "likely": 0.5, "impossible": 0.0}


class ProposalsReply(Reply):
    prose_field = "thoughts"

    thoughts: Lines = Field(
        min_length=1,
        description="different next steps, one to an item",
        validation_alias=AliasChoices("thoughts", "candidates", "proposals", "steps"),
    )


def _verdict(value: Any) -> Any:
    return _VERDICTS.get(str(value).lower().strip(" .*"), value)


class ScoreReply(Reply):
    reasoning: Line = Field("", description="a brief check of the last step")
    score: Annotated[Score, BeforeValidator(_verdict)] = Field(
        description="from 0 to 1", validation_alias=AliasChoices("score", "value")
    )


class TreeNode(Finding):
    thought: str
    score: float
    parent: "TreeNode | None" = Field(None, exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def parent_step_number(self) -> int | None:
        return self.parent.step_number or None if self.parent else None

    @property
    def lineage(self) -> "list[TreeNode]":
        return [*self.parent.lineage, self] if self.parent else []

    @property
    def thoughts(self) -> list[str]:
        return [node.thought for node in self.lineage]

    @property
    def answer(self) -> str | None:
        return found[1] if (found := _ANSWER.match(self.thought)) else None

    @property
    def confidence(self) -> float:
        return min(max(self.score, 0), 1)

    def note(self) -> str:
        return f"[{self.step_number}] {self.thought}"

    def path_entry(self) -> PathEntry:
        return PathEntry(step_number=self.step_number, type="thought", content=self.thought)


class Kept(Record):
    step_numbers: list[int]


@stage("propose", phase="problem_decomposition")
def propose(
    engine: ReasoningEngine, task: Task, thoughts: list[str], count: int, last: bool
) -> list[str]:
    """Up to `count` thoughts that could follow. One that starts with `Answer:` ends its branch."""
    prompt = compose("propose", task, notes=_notes(thoughts), count=count, last=last)
    return engine.call_llm(prompt, ProposalsReply, temperature=0.8).thoughts


@stage("score", phase="result_evaluation")
def score(engine: ReasoningEngine, task: Task, thoughts: list[str]) -> float:
    """How likely these thoughts are to lead to a right answer, from 0 to 1."""
    prompt = compose("score", task, notes=_notes(thoughts))
    return engine.call_llm(prompt, ScoreReply, temperature=0, max_tokens=2048).score


@stage("beam", phase="result_evaluation")
def record_level(
    engine: ReasoningEngine, depth: int, kept: Sequence[TreeNode], pruned: Sequence[TreeNode]
) -> Kept:
    """Add a step for each new node, and give the numbers of those that are kept."""

    def record(node: TreeNode, is_kept: bool) -> int:
        if node.step_number:
            return node.step_number
        data = {"depth": depth, "score": node.score, "confidence": node.confidence, "kept": is_kept}
        return engine.add_thinking(
            node.thought,
            data=data,
            sources=[node.parent.step_number] if node.parent else [],
            summary=f"{'Kept' if is_kept else 'Pruned'} a thought at depth {depth}.",
        ).number

    numbers = [record(node, True) for node in kept]
    for node in pruned:
        record(node, False)
    return Kept(step_numbers=numbers)


@stage("tree_answer")
def answer_from(engine: ReasoningEngine, task: Task, best: TreeNode) -> str:
    """The node's own answer. The model is asked only if the search ended without one."""
    notes = [node.note() for node in best.lineage]
    prompt = compose("tree_answer", task, notes=notes)
    answer = best.answer or engine.call_llm(prompt, FinalReply, temperature=0.3, final=True).answer
    engine.add_synthesis(
        answer,
        data={"confidence": best.confidence},
        sources=[best.step_number],
        summary=f"Answered, with confidence {best.confidence:.2f}.",
    )
    return answer


def _notes(thoughts: list[str]) -> list[str]:
    return [f"Step {number}: {thought}" for number, thought in enumerate(thoughts, 1)]

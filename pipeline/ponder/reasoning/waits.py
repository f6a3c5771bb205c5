"""What a strategy can wait for with no worker held: a time, an answer or another job.

Each is a stage, so it has a key, is replayed, and works inside `parallel` as any other does.
"""

import json
from collections.abc import Awaitable, Generator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, Generic, TypedDict, TypeVar, Unpack, overload

from pydantic import TypeAdapter

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.stage import Invocation, reserved_stage
from ponder.records.job import Job, OnBudget
from ponder.records.messages.message import Message
from ponder.records.tools import ToolDefinition

T = TypeVar("T")

MAX_WAIT_SECONDS = 366 * 24 * 3600
MAX_QUESTION_CHARACTERS = 20_000


class ChildFields(TypedDict, total=False):
    """The keywords of `child`, as in `POST /v1/jobs`."""

    messages: Sequence[Message | Mapping[str, Any]]
    mode: str
    model: str | None
    options: dict[str, Any]
    tools: Sequence[str | ToolDefinition | Mapping[str, Any]]
    output_schema: dict[str, Any]
    budget_usd: Decimal | float | None
    on_budget: OnBudget
    deadline_seconds: float | None
    priority: int
    task_id: str | None
    agent_id: str | None
    metadata: dict[str, Any]


def sleep(seconds: float | timedelta) -> Invocation[None]:
    """Pause this branch of a strategy for up to a year, as in `await ponder.sleep(3600)`."""
    return _sleep(max(_seconds(seconds, "A sleep"), 0))


@overload
def ask(
    question: str, schema: type[T], *, expires_in: float | timedelta | None = None
) -> Awaitable[T]: ...
@overload
def ask(
    question: str, schema: object = None, *, expires_in: float | timedelta | None = None
) -> Awaitable[Any]: ...
def ask(
    question: str, schema: Any = None, *, expires_in: float | timedelta | None = None
) -> Awaitable[Any]:
    """Put a question to whoever follows the job, and return the answer.

    `schema` is a JSON Schema, or a type such as `int` or a Pydantic model, of which the answer is
    then an instance. Without one, the answer is any JSON value. If nobody answers within
    `expires_in` seconds, this raises `StageFailed` with the code `question_expired`.
    """
    if not 0 < len(question.strip()) <= MAX_QUESTION_CHARACTERS:
        raise ValueError(f"A question has 1 to {MAX_QUESTION_CHARACTERS:,} characters.")
    seconds = None if expires_in is None else max(_seconds(expires_in, "expires_in"), 0)
    if schema is None or isinstance(schema, dict):
        return _Asked(_answer(question, schema, seconds), TypeAdapter(Any))
    shape: TypeAdapter[Any] = TypeAdapter(schema)
    return _Asked(_answer(question, shape.json_schema(), seconds, schema), shape)


def child(query: str | None = None, **fields: Unpack[ChildFields]) -> Invocation[Job]:
    """Run another job, and return it once it has ended. Read its `status`: it may have failed.

    By default it has this job's model, priority and
    `on_budget`. It spends from this job's budget, keeps to its deadline, and is cancelled with it.
    """
    return _child({"query": query, **fields})


@reserved_stage("wait-time")
def _sleep(engine: ReasoningEngine, seconds: float) -> None:
    engine._waiter.sleep(seconds)


@reserved_stage("wait-answer")
def _answer(
    engine: ReasoningEngine,
    question: str,
    answer_schema: dict[str, Any] | None,
    seconds: float | None,
    shape: Any = Any,
) -> Any:
    def check(value: Any) -> object:
        return TypeAdapter(shape).validate_json(json.dumps(value))

    return engine._waiter.answer(question, answer_schema, seconds, check)


@reserved_stage("wait-child")
def _child(engine: ReasoningEngine, fields: dict[str, Any]) -> Job:
    return engine._waiter.child(fields)


@dataclass(frozen=True)
class _Asked(Generic[T]):
    answer: Invocation[Any]
    shape: TypeAdapter[T]

    def __bool__(self) -> bool:
        raise TypeError("ponder.ask() has no answer until a strategy awaits it.")

    def __await__(self) -> Generator[Any, Any, T]:
        return self.shape.validate_json(json.dumps((yield from self.answer.__await__())))


def _seconds(span: float | timedelta, subject: str) -> float:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if not seconds <= MAX_WAIT_SECONDS:
        raise ValueError(f"{subject} is a number of seconds, up to {MAX_WAIT_SECONDS:,}.")
    return seconds

"""A job's uses of tools, as the editor shows them. An approval and its call are one entry."""

from collections.abc import Container, Iterator
from typing import Any, Literal
from uuid import UUID

from acp.schema import ContentToolCallContent, TextContentBlock, ToolCallProgress, ToolCallStart

from ponder.records.job import Wait
from ponder.records.step import Step
from ponder_service.acp.wording import Wording

_CALLED = "Called "


def is_tool_call(step: Step) -> bool:
    """A reader who gets only a step's summary has nothing else to tell a tool from a model by."""
    is_tool = step.data.get("kind") == "tool" if step.data else step.summary.startswith(_CALLED)
    return step.type == "tool_call" and step.correlation_id is not None and is_tool


def text_content(text: str) -> list[Any]:
    return [ContentToolCallContent(content=TextContentBlock(text=text))]


class ToolCalls:
    def __init__(self, job_id: UUID, wording: Wording, editors_own: Container[str]) -> None:
        self._job_id, self._wording, self._editors_own = job_id, wording, editors_own
        self._ids: dict[int, str] = {}
        """By the number of the step that asked for approval or made the call."""
        self._unapproved: dict[str, str] = {}
        """By stage, which uses one tool at a time."""
        self._calls: dict[UUID | None, str] = {}
        self._open: dict[str, None] = {}

    def take(self, step: Step) -> Iterator[ToolCallStart | ToolCallProgress]:
        data = step.data
        if step.type == "notice" and data.get("code") == "approval_needed":
            yield self._start(step.number, data["tool"], data["arguments"], "pending")
            self._unapproved[step.stage] = self._ids[step.number]
        elif step.type == "notice" and data.get("code") == "late_outcome":
            if id := self._ids.get(step.sources[0]):
                yield self._end(id, data["status"] == "settled", step.content)
        elif is_tool_call(step):
            yield self._called(step)
            self._calls[step.correlation_id] = self._ids[step.number]
        elif step.type == "tool_result" and (id := self._calls.get(step.correlation_id)):
            self._ids[step.number] = id
            settled = data["status"] == "settled" if data else step.summary.endswith(" settled.")
            yield self._end(id, settled, step.content, data.get("value"))

    def id_of(self, wait: Wait) -> str:
        return self._ids[wait.step_number]

    def introduce(self, wait: Wait) -> Iterator[ToolCallStart]:
        """A wait is known even to a reader from whom its step is kept."""
        if wait.step_number not in self._ids:
            yield self._start(wait.step_number, wait.tool, wait.arguments, "pending")
            if wait.waiting_for == "approval":
                self._unapproved[wait.stage] = self.id_of(wait)

    def close(self, *, completed: bool) -> Iterator[ToolCallProgress]:
        """So that nothing is left spinning once the job has ended."""
        for id in list(self._open):
            why = self._wording.say("tool_hidden" if completed else "tool_stopped")
            yield self._end(id, completed, why)

    def _called(self, step: Step) -> ToolCallStart | ToolCallProgress:
        tool = step.data.get("tool") or step.summary.removeprefix(_CALLED).removesuffix(".")
        arguments = step.data.get("arguments")
        if id := self._unapproved.pop(step.stage, None):
            self._ids[step.number] = id
            return ToolCallProgress(tool_call_id=id, status="in_progress", raw_input=arguments)
        is_ours = tool in self._editors_own
        return self._start(step.number, tool, arguments, "pending" if is_ours else "in_progress")

    def _start(
        self, number: int, tool: str, arguments: Any, status: Literal["pending", "in_progress"]
    ) -> ToolCallStart:
        id = self._ids[number] = f"{self._job_id}/{number}"
        self._open[id] = None
        title = self._wording.say("tool_title", tool=tool, arguments=arguments)
        return ToolCallStart(
            tool_call_id=id, title=title, kind="other", status=status, raw_input=arguments
        )

    def _end(self, id: str, succeeded: bool, text: str, value: Any = None) -> ToolCallProgress:
        self._open.pop(id, None)
        return ToolCallProgress(
            tool_call_id=id,
            status="completed" if succeeded else "failed",
            content=text_content(text),
            raw_output=value,
        )

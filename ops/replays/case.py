"""One job of a replay: what is asked, and who plays its model and its tools."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ponder.records.job import Job
from ponder.records.step import Step
from ponder.testing import ModelRequest
from ponder.testing.model import Script

Row = dict[str, Any]


class CaseCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]


@dataclass
class Case:
    request: dict[str, Any]
    """The job's fields. Its `model` is `text` unless it says `native`, which has tool calls."""
    replies: Mapping[str, Callable[[ModelRequest], Script]]
    """By kind of stage. Any other kind gets the scripted model's plain reply."""
    tool: Callable[[CaseCall], Any] = lambda _: None
    """Gives the result of any HTTP tool, and of any tool that the caller runs."""
    calls: list[CaseCall] = field(default_factory=list)
    """What reached the tools' end, in order."""

    def run_tool(self, call: CaseCall) -> Any:
        self.calls.append(call)
        return self.tool(call)


class Played(NamedTuple):
    job: Job
    steps: list[Step]
    calls: list[CaseCall]

    @property
    def ending(self) -> str:
        error = self.job.error
        return f"{error.code}: {error.message}" if error else self.job.status

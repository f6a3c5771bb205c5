"""A job that is run to be measured, and so must leave the world as it is."""

from typing import Any, Self

from pydantic import Field, model_validator

from ponder.records.base import Body
from ponder.records.tools import ToolName

MAX_CANNED_RESULTS = 1_000
MAX_CANNED_CHARACTERS = 400_000


class CannedResult(Body):
    """What a tool gives in place of running."""

    tool: ToolName
    """A tool, or an MCP server for all of its tools."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """It is for the uses that have at least these."""
    result: Any = None
    error: str | None = Field(None, min_length=1, max_length=10_000)
    """If given, the tool fails with this."""

    def is_for(self, tool: str) -> bool:
        return self.tool in (tool, tool.partition(".")[0])


class Rehearsal(Body):
    """It holds for the job's children and forks too."""

    canned: list[CannedResult] = Field(default_factory=list, max_length=MAX_CANNED_RESULTS)
    """A tool that has any never runs, and needs no approval. Only an admin's key may send them."""
    side_effects: bool = False
    """Whether another tool may run though its `safety` is not `read`. If not, the stage fails."""

    @property
    def tools(self) -> list[str]:
        return sorted({each.tool for each in self.canned})

    def results_for(self, tool: str) -> list[CannedResult]:
        return [each for each in self.canned if each.is_for(tool)]

    @model_validator(mode="after")
    def _is_small(self) -> Self:
        if len(self.model_dump_json(exclude_defaults=True)) > MAX_CANNED_CHARACTERS:
            raise ValueError(f"The canned results are over {MAX_CANNED_CHARACTERS:,} characters")
        return self

"""What a key may ask for, and how a request would be run."""

from typing import Literal

from ponder.records.base import Fault, Record
from ponder.records.job import Role
from ponder.records.reports.pages import Page
from ponder.records.tools import ToolInfo


class Preview(Record):
    """How a request would be run, as the process that accepts it has things."""

    mode: str
    version: int
    model: str
    digest: str
    """Changes with whatever can alter the answer or its cost, apart from the query."""
    parts: dict[str, str]
    """A digest of each of those things, such as `the options`."""
    tools: list[str]
    """Its own, its strategy's, and those that the strategy's code names for children."""
    side_effects: list[str]
    """Those of the tools that are not `read`, and have no canned result."""
    starts_children: bool


class KeyInfo(Record):
    tenant: str
    role: Role


class ModelInfo(Record):
    id: str
    kind: Literal["model", "mode"]
    default: bool
    priced: bool
    """Whether its price is known, without which it cannot run under a budget."""
    context_tokens: int | None = None
    """The size of its window, where that is known."""
    # OpenAI's clients read these.
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "ponder"


class ModelList(Page[ModelInfo]):
    object: Literal["list"] = "list"


class ToolList(Page[ToolInfo]):
    unavailable: list[Fault]
    """Why each MCP server that is down could not list its tools."""

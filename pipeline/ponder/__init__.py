"""Durable LLM reasoning jobs. The names here and in `ponder.testing` are public; no others are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ponder.client import AsyncClient, Client
    from ponder.errors import PonderError
    from ponder.reasoning.complexity import assess_complexity
    from ponder.reasoning.engine import ReasoningEngine
    from ponder.reasoning.replay import parallel
    from ponder.reasoning.stage import stage
    from ponder.reasoning.strategy import strategy
    from ponder.tools.functions import tool
    from ponder.tools.tool import ToolContext

__all__ = [
    "AsyncClient",
    "Client",
    "PonderError",
    "ReasoningEngine",
    "ToolContext",
    "assess_complexity",
    "parallel",
    "stage",
    "strategy",
    "tool",
]

_HOMES = {
    "AsyncClient": "ponder.client",
    "Client": "ponder.client",
    "PonderError": "ponder.errors",
    "ReasoningEngine": "ponder.reasoning.engine",
    "assess_complexity": "ponder.reasoning.complexity",
    "parallel": "ponder.reasoning.replay",
    "stage": "ponder.reasoning.stage",
    "strategy": "ponder.reasoning.strategy",
    "tool": "ponder.tools.functions",
    "ToolContext": "ponder.tools.tool",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that `import ponder` costs nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ponder' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

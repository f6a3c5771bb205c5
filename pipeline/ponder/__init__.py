"""Durable LLM reasoning jobs.

The names here, in `ponder.events` and in `ponder.testing` are public, with those of their members
that the docs name. No others are.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ponder.client import AsyncClient, Client
    from ponder.client.attachments import attach
    from ponder.client.blocking import Operator
    from ponder.client.operator import AsyncOperator
    from ponder.errors import PonderError
    from ponder.reasoning.engine import AsyncReasoningEngine, ReasoningEngine
    from ponder.reasoning.grading.complexity import assess_complexity
    from ponder.reasoning.grading.matching.agreement import comparison
    from ponder.reasoning.grading.validator import rule
    from ponder.reasoning.replay import GiveUp, parallel
    from ponder.reasoning.stage import StageFailed, stage
    from ponder.reasoning.strategy import Options, strategy
    from ponder.reasoning.waits import ask, child, sleep
    from ponder.records.request import Task
    from ponder.records.result import Result
    from ponder.tools.functions import tool
    from ponder.tools.tool import OutcomeUnknown, ToolContext

__all__ = [
    "AsyncClient",
    "AsyncOperator",
    "AsyncReasoningEngine",
    "Client",
    "GiveUp",
    "Operator",
    "Options",
    "OutcomeUnknown",
    "PonderError",
    "ReasoningEngine",
    "Result",
    "StageFailed",
    "Task",
    "ToolContext",
    "ask",
    "assess_complexity",
    "attach",
    "child",
    "comparison",
    "parallel",
    "rule",
    "sleep",
    "stage",
    "strategy",
    "tool",
]

_HOMES = {
    "AsyncClient": "ponder.client",
    "AsyncOperator": "ponder.client.operator",
    "AsyncReasoningEngine": "ponder.reasoning.engine",
    "Client": "ponder.client",
    "GiveUp": "ponder.reasoning.replay",
    "Operator": "ponder.client.blocking",
    "Options": "ponder.reasoning.strategy",
    "OutcomeUnknown": "ponder.tools.tool",
    "PonderError": "ponder.errors",
    "ReasoningEngine": "ponder.reasoning.engine",
    "Result": "ponder.records.result",
    "StageFailed": "ponder.reasoning.stage",
    "Task": "ponder.records.request",
    "ToolContext": "ponder.tools.tool",
    "ask": "ponder.reasoning.waits",
    "assess_complexity": "ponder.reasoning.grading.complexity",
    "attach": "ponder.client.attachments",
    "child": "ponder.reasoning.waits",
    "comparison": "ponder.reasoning.grading.matching.agreement",
    "parallel": "ponder.reasoning.replay",
    "rule": "ponder.reasoning.grading.validator",
    "sleep": "ponder.reasoning.waits",
    "stage": "ponder.reasoning.stage",
    "strategy": "ponder.reasoning.strategy",
    "tool": "ponder.tools.functions",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that `import ponder` costs nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ponder' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

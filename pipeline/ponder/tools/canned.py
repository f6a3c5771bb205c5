"""Stands in for a tool in a rehearsal."""

from dataclasses import replace
from typing import Any

from ponder.errors import PonderError
from ponder.records.rehearsal import Rehearsal
from ponder.settings.tools import ToolConfig
from ponder.tools.tool import Tool, ToolContext, ToolFailed


def rehearsed(tool: Tool, rehearsal: Rehearsal | None) -> Tool:
    """The tool itself, or a stand-in that is free, has no effect and waits for nobody."""
    if rehearsal is None:
        return tool
    if not (results := rehearsal.results_for(tool.name)):
        if has_side_effects(tool) and not rehearsal.side_effects:
            raise PonderError(
                "side_effects_refused",
                f"The tool {tool.name} has side effects, which this rehearsal does not allow. "
                "Give it a canned result, or allow side effects.",
            )
        return tool

    async def run(arguments: dict[str, Any], _context: ToolContext) -> Any:
        fitting = [each for each in results if each.arguments.items() <= arguments.items()]
        if not fitting:
            message = f"{tool.name} has no result for these arguments."
            raise ToolFailed("no_canned_result", message, ran="no")
        best = max(fitting, key=lambda each: (each.tool == tool.name, len(each.arguments)))
        if best.error is not None:
            raise ToolFailed("tool_failed", best.error)
        return best.result

    return replace(tool, config=ToolConfig(safety="read"), run=run)


def has_side_effects(tool: Tool) -> bool:
    """An idempotent tool changes things too, if only once."""
    return tool.config.safety != "read"

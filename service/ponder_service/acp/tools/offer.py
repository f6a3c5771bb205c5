"""Chooses the tools that a prompt's job is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ponder.client import AsyncClient
from ponder.records.request import MAX_TOOL_CHARACTERS, MAX_TOOLS
from ponder.records.tools import ToolDefinition
from ponder_service.acp.tools.servers import Servers
from ponder_service.acp.wording import Wording


@dataclass
class JobTools:
    tools: dict[str, str | Mapping[str, Any]] = field(default_factory=dict)
    """By name, the entries for the job's `tools`."""
    problems: list[str] = field(default_factory=list)


async def offer_tools(
    client: AsyncClient, servers: Servers, named: Sequence[str], wording: Wording
) -> JobTools:
    """Of the operator's tools, one that acts with no approval is offered only if it is `named`."""
    offer = JobTools({name: name for name in named}, await servers.refresh())
    configured = (await client.tools()).data
    taken = {tool.name for tool in configured}
    room, left_out = MAX_TOOL_CHARACTERS, 0
    for name, tool in servers.tools.items():
        definition = ToolDefinition(
            name=name,
            description=tool.description[:10_000],
            parameters=tool.parameters,
            safety=tool.config.safety,
        )
        size = len(definition.model_dump_json())
        if size > room or len(offer.tools) >= MAX_TOOLS or name in taken:
            left_out += 1
        else:
            offer.tools[name], room = definition.model_dump(), room - size
    for info in configured:
        if info.kind != "caller" and (info.safety == "read" or info.approval):
            if len(offer.tools) < MAX_TOOLS:
                offer.tools[info.name] = info.name
            else:
                left_out += 1
    if left_out:
        offer.problems.append(wording.say("tools_left_out", count=left_out))
    return offer

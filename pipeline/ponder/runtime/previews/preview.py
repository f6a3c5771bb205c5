"""Digests all that can alter a request's answer or its cost, part by part."""

import hashlib
import json
from decimal import Decimal
from importlib.resources import files
from typing import Any

from pydantic import BaseModel

from ponder.errors import PonderError
from ponder.models.catalog import Catalog
from ponder.reasoning.stage import STAGES
from ponder.reasoning.stages.output import shape_output
from ponder.reasoning.strategies.plain import plain
from ponder.reasoning.strategies.react import ReactOptions, react
from ponder.reasoning.strategy import STRATEGIES, VERSIONS, Options, Strategy
from ponder.records.rehearsal import Rehearsal
from ponder.records.reports.offers import Preview
from ponder.records.request import Request
from ponder.records.text import texts_in
from ponder.records.tools import User
from ponder.runtime.context import Runtime
from ponder.runtime.previews.reach import CodeReach
from ponder.tools.canned import has_side_effects
from ponder.tools.tool import Tool, ToolFailed

_MOST_PARTS = 60
"""The parts go into a job's metadata, which is small."""
_IN_ANY_PROMPT = ("system", "ask_again")
_WITH_TOOLS = ("tools_note", "exchange_note", "react_native", "react_json", "react_text")
_OPERATIONAL = {"timeout_seconds", "max_attempts", "requests_per_minute", "tokens_per_minute"}
"""These decide whether and when a call is made, and not what it gives."""
_OF_A_MODEL = _OPERATIONAL | {"api_key_env", "endpoints"}
_OF_A_TOOL = _OPERATIONAL | {"approval", "approval_expiry_seconds", "tenants", "roles", "each"}
_OF_A_TOOL |= {"headers_env", "oauth", "pass_env", "fails_cleanly"}
_PARAMETERS = {"timeout", "request_timeout", "stream_timeout", "max_retries", "num_retries"}
_PARAMETERS |= {"rpm", "tpm", "api_key", "azure_ad_token", "vertex_credentials", "keep_alive"}
_PARAMETERS |= {"aws_access_key_id", "aws_secret_access_key", "aws_session_token"}


def preview_of(
    runtime: Runtime, request: Request, strategy: Strategy, options: Options, model: str, user: User
) -> Preview:
    """Of a request that has been checked. Its query has no part in it."""
    config, rehearsal = runtime.config, request.rehearsal or Rehearsal(side_effects=True)
    pinned = options.model_dump(mode="json")
    reach, strategies = _reach(request, strategy, pinned)
    tools = _tools(runtime, request, strategies, reach, user)
    stages = {kind: _settings(config.stage(kind), {"queue"}) for kind in reach.kinds}
    models = {model, *options.models_named(), *(reach.texts & config.models.keys())}
    models |= {table["model"] for table in stages.values() if "model" in table}
    templates = [*reach.templates, *_IN_ANY_PROMPT, *(_WITH_TOOLS if "react" in stages else ())]

    parts: dict[str, Any] = {
        "the strategy's version": [strategy.mode, strategy.version],
        "the strategy's code": reach.digest,
        "the built-in prompts": {name: _template(name) for name in templates},
        "the options": pinned,
        "the output schema": request.output_schema and json.dumps(request.output_schema),
        "[program]": "run_python" in reach.attributes and _settings(config.program, _OF_A_TOOL),
        "the canned results": [each.model_dump() for each in rehearsal.canned],
        # A child may meet a tool that is not known here, and be refused it.
        "whether side effects are allowed": reach.starts_children and rehearsal.side_effects,
    }
    parts |= {f"[stages.{kind}]": table for kind, table in stages.items()}
    for name in {each for named in models for each in runtime.catalog.with_fallbacks(named)}:
        parts[f"the model {name}"] = _model(runtime.catalog, name)
    defined = {f"the tool {each.name}": _tool(each, rehearsal) for each in tools}
    parts |= defined if len(defined) <= _MOST_PARTS else {"the tools": defined}
    digests = {name: _digest(part)[:12] for name, part in sorted(parts.items()) if part}
    real = [each for each in tools if not rehearsal.results_for(each.name)]
    return Preview(
        mode=strategy.mode,
        version=strategy.version,
        model=model,
        digest=_digest([model, digests]),
        parts=digests,
        tools=[each.name for each in tools],
        side_effects=[each.name for each in real if has_side_effects(each)],
        starts_children=reach.starts_children,
    )


def _reach(
    request: Request, strategy: Strategy, pinned: dict[str, Any]
) -> tuple[CodeReach, list[Strategy]]:
    """With the strategy, and then those that its children may follow."""
    one_call = strategy.function is plain and not request.tools
    reach = CodeReach(leaving_out=[react, ReactOptions] if one_call else [])
    if strategy.output_follows(request.task):
        reach.add(shape_output)
    found: list[Strategy] = []
    due = [(strategy, pinned)]
    while due:
        each, options = due.pop()
        found.append(each)
        reach.add((each.function, each.options))
        reach.texts.update(chosen := set(texts_in(options)))
        for kind in sorted(chosen & STAGES.keys()):  # An option may name a stage of the user's.
            reach.add(STAGES[kind])
        if reach.starts_children and not due:
            known = STRATEGIES | {f"{m}@{v}": declared for (m, v), declared in VERSIONS.items()}
            modes = sorted(known.keys() & {*reach.texts, Request.model_fields["mode"].default})
            due = [(known[m], _defaults(known[m])) for m in modes if known[m] not in found][:1]
            for child, defaults in due:
                reach.add(
                    json.dumps([child.mode, child.version, defaults], sort_keys=True, default=str)
                )
    return reach, found


def _tools(
    runtime: Runtime, request: Request, strategies: list[Strategy], reach: CodeReach, user: User
) -> list[Tool]:
    toolbox, owned = runtime.toolbox, [name for each in strategies for name in each.tools]
    handed = sorted(reach.texts) if reach.starts_children else []
    handed = [name for name in handed if toolbox.holder_of(name) in toolbox.names]
    offer = toolbox.offer([*owned, *request.tools, *handed], user.granting(owned))
    for why in offer.missing.values():
        if isinstance(why, ToolFailed):
            raise PonderError("tool_unreachable", f"The job's tools are not known. {why.message}")
    return sorted(offer.tools.values(), key=lambda tool: tool.name)


def _tool(tool: Tool, rehearsal: Rehearsal) -> list[Any]:
    shown = [tool.description, json.dumps(tool.parameters), tool.config.safety]
    if rehearsal.results_for(tool.name):
        return shown
    reach = CodeReach(reads_files=False)  # What a tool reads is the world, and not its definition.
    if tool.function:
        reach.add(tool.function, is_own=True)
    return [*shown, tool.kind, _settings(tool.config, _OF_A_TOOL), reach.digest]


def _model(catalog: Catalog, name: str) -> list[str]:
    """More keys for one endpoint, or endpoints in another order, are the same model."""
    found = set()
    for target in catalog.targets(name):
        entry = catalog.entry(name).at(target.endpoint)
        sent = {key: value for key, value in entry.parameters.items() if key not in _PARAMETERS}
        found.add(_digest(_settings(entry, _OF_A_MODEL) | {"parameters": sent}))
    return sorted(found)


def _settings(table: BaseModel, without: set[str]) -> dict[str, Any]:
    """Without the defaults, a setting that a later release adds changes no digest."""
    return table.model_dump(exclude=without, exclude_defaults=True)


def _template(name: str) -> str:
    return files("ponder.reasoning").joinpath("prompts", f"{name}.j2").read_text("utf-8")


def _defaults(strategy: Strategy) -> dict[str, Any]:
    fields = (strategy.options or Options).model_fields.items()
    return {n: f.default for n, f in fields if isinstance(f.default, str | int | float | list)}


def _digest(value: Any) -> str:
    def spelled(other: object) -> object:
        return float(other) if isinstance(other, Decimal) else getattr(other, "name", str(other))

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=spelled).encode()).hexdigest()

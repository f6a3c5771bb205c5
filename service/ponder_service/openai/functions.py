"""Sorts the caller's functions, by `tool_choice`, into a job's tools and its output.

A call that must be made is the job's output, so it works in any mode and leaves no job waiting.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Self

from ponder.errors import PonderError
from ponder.records.job import Job
from ponder.records.request import Terms
from ponder.records.tools import ToolDefinition
from ponder_service.openai.items import Called, call_of
from ponder_service.openai.parameters import Asked, KeptTerms, unsupported

_OUTPUT_PREFIX = "final_result"
"""Of the functions through which Pydantic AI asks for its `output_type`."""
_DEFINITIONS = ("$defs", "definitions")
_DEFINED = re.compile(r"#/(?:\$defs|definitions)/")


@dataclass(frozen=True)
class Functions:
    offered: list[ToolDefinition] = field(default_factory=list)
    """The job may call these, and wait for their results."""
    outputs: list[ToolDefinition] = field(default_factory=list)
    """The job's answer is delivered as a call of one of these."""

    @classmethod
    def of(cls, asked: Asked, *, uses_tools: bool) -> Self:
        if asked.tool_choice == "none":
            return cls()
        parsed = Terms.parse({"tools": asked.tools or []}).tools
        given = [each for each in parsed if isinstance(each, ToolDefinition)]
        required, allowed = _choice(asked.tool_choice, given)
        if not required:
            return cls(allowed)
        if not allowed:
            raise PonderError("invalid_request", "tool_choice: it needs a function in tools.")
        if len(allowed) == 1:
            return cls([], allowed)
        final = [each for each in allowed if each.name.startswith(_OUTPUT_PREFIX)]
        others = [each for each in allowed if not each.name.startswith(_OUTPUT_PREFIX)]
        return cls(others if uses_tools else [], final or allowed)

    @property
    def kept(self) -> dict[str, Any]:
        sole = self.outputs[0].name if len(self.outputs) == 1 else None
        return {"function": sole, "chooses": len(self.outputs) > 1}

    @property
    def schema(self) -> dict[str, Any]:
        return self.outputs[0].parameters if len(self.outputs) == 1 else _one_of(self.outputs)

    @property
    def note(self) -> str:
        """For the stages that reason, which see no output schema."""
        lines = [
            "Your final answer will be turned into a call of a function below. So in that answer, "
            "name the function and say in words what each of its arguments is."
        ]
        for each in self.outputs:
            parameters = json.dumps(each.parameters, ensure_ascii=False, sort_keys=True)
            about = f"{each.description} Its parameters: {parameters}"
            lines.append(
                f"- {each.name}: {'One of your tools.' if each in self.offered else about}"
            )
        return "\n".join(lines)


def output_call(job: Job) -> Called | None:
    """The call that delivers a completed job's output, if its request required one."""
    kept, output = KeptTerms.of(job), getattr(job.result, "output", None)
    match output:
        case dict() if kept.function:
            return call_of(job.id, kept.function, output)
        case {"call": {"name": str(name), "arguments": dict(arguments)}} if kept.chooses:
            return call_of(job.id, name, arguments)
    return None


def _choice(choice: Any, given: list[ToolDefinition]) -> tuple[bool, list[ToolDefinition]]:
    """Whether a call is required, and the functions that may be called."""
    match choice:
        case None | "auto" | "required":
            return choice == "required", given
        case {"type": "function"}:
            return True, _named([choice], given)
        case {"type": "allowed_tools"}:
            match choice.get("allowed_tools", choice):
                case {"mode": "auto" | "required" as mode, "tools": list(listed)}:
                    return mode == "required", _named(listed, given)
    raise unsupported("tool_choice", "It may be auto, none, required, a function or allowed_tools.")


def _named(listed: list[Any], given: list[ToolDefinition]) -> list[ToolDefinition]:
    known, found = {each.name: each for each in given}, {}
    for each in listed:
        match each:
            case {"function": {"name": str(name)}} | {"name": str(name)} if name in known:
                found[name] = known[name]
            case _:
                raise PonderError("invalid_request", "tool_choice: it names no function in tools.")
    return list(found.values())


def _one_of(functions: list[ToolDefinition]) -> dict[str, Any]:
    """Providers want an object at the root of a schema, and its definitions there too."""
    calls = []
    definitions: dict[str, Any] = {}
    dialect: dict[str, Any] = {}
    for place, each in enumerate(functions):
        own = _moved(each.parameters, f"f{place}")
        for key in _DEFINITIONS:
            definitions |= {f"f{place}_{name}": part for name, part in _taken(own, key).items()}
        own.pop("$id", None)
        dialect |= {"$schema": own.pop("$schema")} if "$schema" in own else {}
        definitions[f"f{place}"] = own
        name = {"type": "string", "enum": [each.name]}
        calls.append(_object(name=name, arguments={"$ref": f"#/$defs/f{place}"}))
    return dialect | _object(call={"anyOf": calls}) | {"$defs": definitions}


def _taken(schema: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := schema.pop(key, None), dict) else {}


def _moved(node: Any, name: str) -> Any:
    """A schema whose references still hold once it and its definitions are under `name`."""
    match node:
        case list():
            return [_moved(item, name) for item in node]
        case dict():
            moved = {key: _moved(value, name) for key, value in node.items()}
            reference = str(node.get("$ref"))
            if defined := _DEFINED.match(reference):
                moved["$ref"] = f"#/$defs/{name}_{reference[defined.end() :]}"
            elif reference == "#" or reference.startswith("#/"):
                moved["$ref"] = f"#/$defs/{name}{reference[1:]}"
            return moved
    return node


def _object(**properties: Any) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}

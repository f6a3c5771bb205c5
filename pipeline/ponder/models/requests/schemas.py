"""Tells a model the shape of the reply that is wanted: as a JSON Schema, and in words."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel

from ponder.reasoning.fields import LEVELS
from ponder.records.tools import ToolInfo

Dialect = Literal["strict", "local", "small", "tiny"]
"""
- strict: only keywords that hosted providers' strict modes share.
- local: a local server's grammar ignores number ranges, so shares are levels. Lists are bounded.
- small: lists are shorter and only essential fields are asked for, as a CPU writes slowly.
- tiny: text is bounded too, or the smallest models run on until their tokens are spent.
"""
BRIEF = ("small", "tiny")

Schema = dict[str, Any]

_MAX_ITEMS = {"local": (12, 6, 4), "small": (4, 2, 2), "tiny": (3, 2, 1)}
"""For a top-level list of objects, any other top-level list, and a nested list."""
_MAX_STEPS = 8
_TINY_LENGTHS = ((150, 400), (30, 100), (0, 50))
"""The least and most characters for required top-level text, required nested text, and the rest."""
_UNESCAPED = r'[^"\\\x00-\x1f]'
"""A tiny model can fall into writing `\\uXXXX` escapes, at up to six tokens a character."""
_NUMERAL = {"type": "string", "pattern": "^[1-9][0-9]{0,2}$"}


@lru_cache(maxsize=1024)
def response_format(reply: type[BaseModel], dialect: Dialect) -> Schema:
    schema = given_schema(reply)
    strict = schema is None and not has_open_map(reply)
    if schema is None:
        schema = _translate(_schema(reply, dialect in BRIEF), dialect, depth=0, required=True)
    return {
        "type": "json_schema",
        "json_schema": {"name": reply.__name__, "schema": schema, "strict": strict},
    }


@lru_cache(maxsize=1024)
def has_open_map(reply: type[BaseModel]) -> bool:
    """Whether it has an object with free keys, which a strict format would hold to `{}`."""

    def within(node: Any) -> bool:
        inner = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        return _is_open_map(node) or any(map(within, inner))

    return within(given_schema(reply) or _schema(reply, False))


def is_object(reply: type[BaseModel]) -> bool:
    return (given_schema(reply) or _schema(reply, False)).get("type") == "object"


def _is_open_map(node: Any) -> bool:
    match node:
        case {"patternProperties": dict()} | {"additionalProperties": dict() | True}:
            return True
        case {"type": str(kinds) | list(kinds)} if "object" in kinds:
            return not node.get("properties") and "additionalProperties" not in node
    return False


def move_format(tools: Sequence[ToolInfo], dialect: Dialect) -> Schema:
    """For a local model: a grammar that allows only the answer, or a sound use of a real tool."""
    text = _translate({"type": "string"}, dialect, depth=2, required=True)

    def one_of(**fields: Schema) -> Schema:
        properties = {"thought": text, **fields}
        closed = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    def arguments(tool: ToolInfo) -> Schema:
        if dialect != "tiny":
            return tool.parameters
        return _translate(tool.parameters, dialect, depth=1, required=True)

    uses = [one_of(action={"const": tool.name}, arguments=arguments(tool)) for tool in tools]
    schema = {"anyOf": [*uses, one_of(final_answer=text)]}
    return {"type": "json_schema", "json_schema": {"name": "Move", "schema": schema}}


@lru_cache(maxsize=1024)
def describe(reply: type[BaseModel], *, brief: bool = False) -> str:
    """A grammar constrains a model without informing it, so prompts have this too."""
    if (given := given_schema(reply)) is not None:
        return f"Reply with JSON alone, valid under this schema:\n{json.dumps(given)}"
    schema = _schema(reply, brief)
    works = any("stepwise" in field for field in schema.get("properties", {}).values())
    how = "briefly, " if brief and not works else ""
    return "\n".join([f"Reply {how}with one JSON object with these keys:", *_keys(schema, "")])


def given_schema(reply: type[BaseModel]) -> Schema | None:
    """The caller's own schema, for a reply that has one. It is passed on unchanged."""
    return getattr(reply, "given_schema", None)


def _schema(reply: type[BaseModel], brief: bool) -> Schema:
    schema = reply.model_json_schema(by_alias=False)
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if reference := node.pop("$ref", None):
            node |= definitions[reference.rpartition("/")[2]]
        if brief and isinstance(names := node.get("essentials"), list):
            node["properties"] = {name: node["properties"][name] for name in names}
        if brief and node.get("stepwise") is True:
            # Where a small model wants a new line, it ends the string, and with it its working.
            node |= {"type": "array", "items": {"type": "string"}, "minItems": 1}
        return {key: inline(value) for key, value in node.items()}

    inlined: Schema = inline(schema)
    return inlined


def _translate(node: Any, dialect: Dialect, *, depth: int, required: bool) -> Schema:
    if not isinstance(node, dict):  # A tool's own schema may have `true`, or a list of items.
        return {}
    schema: Schema = {key: node[key] for key in ("type", "enum", "const") if key in node}
    if options := node.get("anyOf"):
        schema["anyOf"] = [_translate(o, dialect, depth=depth, required=False) for o in options]
    if "items" in node:
        schema["items"] = _translate(node["items"], dialect, depth=depth, required=False)
    if node.get("type") == "object":
        needed = node.get("required", ())
        schema["properties"] = {
            name: _translate(field, dialect, depth=depth + 1, required=name in needed)
            for name, field in node.get("properties", {}).items()
        }
        others = _is_open_map(node) and (
            _translate(node.get("additionalProperties"), dialect, depth=depth + 1, required=False)
            or True
        )
        schema |= {"required": list(schema["properties"]), "additionalProperties": others}
    if dialect == "strict":
        return schema
    return schema | _bounds(node, dialect, nested=depth > 1, required=required)


def _bounds(node: Schema, dialect: Dialect, *, nested: bool, required: bool) -> Schema:
    match node:
        case {"share": True}:
            return {"type": "string", "enum": list(LEVELS)}
        case {"type": "string", "numeral": True}:
            return _NUMERAL
        case {"type": "array", "stepwise": True}:
            return {"minItems": 1, "maxItems": _MAX_STEPS}
        case {"type": "array", "items": dict(items)}:
            rank = 2 if nested else 0 if items.get("type") == "object" else 1
            bounds = {"minItems": node.get("minItems", 0), "maxItems": _MAX_ITEMS[dialect][rank]}
            return bounds | {"items": _NUMERAL} if node.get("numeral") else bounds
        case {"enum": _}:
            return {}
        case {"type": "string"} if dialect == "tiny":
            least, most = _TINY_LENGTHS[nested if required else 2]
            return {"pattern": f"^{_UNESCAPED}{{{least},{most}}}$"}
        case {"type": "string"} if required:
            return {"minLength": 1}
    return {}


def _keys(schema: Schema, indent: str) -> list[str]:
    lines = []
    for name, field in schema.get("properties", {}).items():
        meaning = f": {field['description']}" if "description" in field else ""
        lines.append(f"{indent}- {name} ({_kind(field)}){meaning}")
        lines += _keys(field.get("items", field), indent + "  ")
    return lines


def _kind(field: Schema) -> str:
    if "enum" in field:
        return " or ".join(f'"{value}"' for value in field["enum"])
    if isinstance(values := field.get("additionalProperties"), dict):
        return f"object from any keys to {_kind(values)}s"
    if field.get("type") == "array":
        return f"list of {_kind(field['items'])}s"
    return str(field.get("type", "value"))

"""Mends tools' schemas as people write them, and arguments as models do."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ponder.records.schemas.json_schema import (
    Schema,
    checked_schema,
    target_of,
    violation,
    without_nullable,
)
from ponder.records.text import MAX_DEPTH, nested_deeper_than

MAX_ARGUMENT_CHARACTERS = 200_000

_TYPES = {
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "float": "number",
    "double": "number",
    "int": "integer",
    "bool": "boolean",
    "str": "string",
}
_HOLDS_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_HOLDS_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def parameters_schema(written: Schema) -> Schema:
    """A valid JSON Schema for an object of arguments, or `ValueError`."""
    try:
        if nested_deeper_than(MAX_DEPTH, written):
            raise ValueError(f"is nested more than {MAX_DEPTH} deep")
        schema = {"type": "object", "properties": {}} | mended(written)
        if schema["type"] != "object":
            raise ValueError("must describe an object, with a property for each argument")
        return checked_schema(schema)
    except ValueError as error:
        raise ValueError(f"parameters {error}") from None


def mended(node: Any) -> Any:
    """With Python's names for types as JSON's, and `required: true` moved to where it belongs."""
    if isinstance(node, list):
        return [mended(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = node | {key: mended(node[key]) for key in _HOLDS_SCHEMAS if key in node}
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    for key in _HOLDS_SCHEMAS_BY_NAME:
        if isinstance(node.get(key), dict):
            schema[key] = {name: mended(inner) for name, inner in node[key].items()}
    match node, schema.get("required", []):
        case {"properties": dict(properties)}, list(required):
            marked = [name for name, inner in properties.items() if _says_required(inner)]
            if marked and all(isinstance(name, str) for name in required):
                schema["required"] = list(dict.fromkeys([*required, *marked]))
    if types := [_TYPES.get(name.lower(), name.lower()) for name in _listed(node.get("type"))]:
        schema["type"] = types if len(types) > 1 else types[0]
        if "any" in types:
            del schema["type"]
    return schema


def _says_required(node: Any) -> bool:
    return isinstance(node, dict) and node.get("required") is True


def with_nulls(schema: Schema) -> Schema:
    """As a model is shown it. Providers ignore `nullable`, and need an object at the root."""
    return without_nullable({key: value for key, value in schema.items() if key != "nullable"})


def fit_arguments(schema: Schema, given: dict[str, Any] | str) -> dict[str, Any]:
    """Mend only slips that have one meaning. Raises `ValueError` for text that has none."""
    schema = with_nulls(schema)
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if isinstance(given, str):
        if not given.strip():
            return {}
        given = _sole_argument(given.strip(), required or list(properties), properties)
    fitted = {}
    for name, value in given.items():
        types = _types_of(properties.get(name), schema)
        if value is not None or name in required or "null" in types or not types:
            fitted[name] = _converted(value, types)
    return fitted


def _sole_argument(text: str, candidates: list[str], names: Iterable[str]) -> dict[str, Any]:
    """Text that may be several arguments, or one with prose around it, is never taken as one."""
    labelled = "|".join(rf"""\b{re.escape(name)}["']?\s*[=:]""" for name in names)
    structured = r"""\A\[?\s*\{|\A["'].*["']\s*,|\n[ \t]*\n""" + (labelled and f"|{labelled}")
    if len(candidates) != 1 or re.search(structured, text):
        raise ValueError("they must be one whole JSON object")
    quoted = re.fullmatch(r"'([^']*)'", text)
    return {candidates[0]: quoted[1] if quoted else text}


def require_valid(schema: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    if nested_deeper_than(MAX_DEPTH, arguments):
        raise ValueError(f"they are nested more than {MAX_DEPTH} deep")
    if len(json.dumps(arguments, ensure_ascii=False)) > MAX_ARGUMENT_CHARACTERS:
        raise ValueError(f"they are over {MAX_ARGUMENT_CHARACTERS:,} characters of JSON")
    # A tool may take more than a format's standard does, such as a time with no zone.
    if fault := violation(schema, arguments, all_formats=False):
        raise ValueError(fault)
    return arguments


def _converted(value: Any, types: set[str]) -> Any:
    """A plan gives every argument as text, and models write an ID such as "7" as a number."""
    if isinstance(value, str) and types and "string" not in types:
        with suppress(ValueError, RecursionError):
            return json.loads(json.dumps(json.loads(value), allow_nan=False))
    if type(value) is int and "string" in types and not types & {"integer", "number"}:
        return str(value)
    return value


def _types_of(node: Any, root: Schema) -> set[str]:
    """Empty where any type may do."""
    types: set[str] = set()
    level = [node]
    for _ in range(6):
        below: list[Any] = []
        # References may lead to one schema by very many ways.
        for each in {id(each): each for each in level}.values():
            if not isinstance(each, dict):
                return set()
            if options := _options(each, root):
                below += options
            elif named := _listed(each.get("type")):
                types.update(named)
            else:
                return set()
        level = below
    return set() if level else types


def _options(node: Schema, root: Schema) -> list[Any]:
    if "$ref" in node:
        return [target_of(node["$ref"], root)]
    return (node.get("anyOf") or node.get("oneOf") or node.get("allOf") or [])[:20]


def _listed(types: Any) -> list[str]:
    return [str(name) for name in (types if isinstance(types, list) else [types]) if name]

"""Keeps whatever can be used of a listed tool's schema, whose author is not there to mend it.

The server checks the rest. So what is kept must never refuse a call that the whole would allow.
"""

import json
import re
import time
from contextlib import suppress
from functools import partial
from typing import Any

from ponder.records.schemas.json_schema import (
    BY_NAME,
    HOLD_DATA,
    IN_A_LIST,
    MAX_CPU_SECONDS,
    MAX_SCHEMA_CHARACTERS,
    Place,
    Schema,
    at,
    checked_schema,
    place_of,
    reference_to,
    rewritten,
)
from ponder.records.schemas.parameters import mended, parameters_schema
from ponder.records.text import MAX_DEPTH, nested_deeper_than
from ponder.tools.mcp.trimming import trimmed

_DEFINITIONS = ("$defs", "definitions")
_SET_THE_DIALECT = ("$schema", "$id", "$vocabulary", "$dynamicRef", "$recursiveRef")
_CLASS_THEN_HYPHEN = re.compile(r"(\\[wdsWDS])-|-(\\[wdsWDS])|\\.")
_CHARACTER_SET = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]?")
_ROOM = MAX_SCHEMA_CHARACTERS - 100
"""Less what `parameters_schema` may add."""


def usable_schema(written: Schema) -> Schema:
    with suppress(ValueError):
        return parameters_schema(written)
    whole = rewritten(mended(written), _in_the_newest_draft) | {"type": "object"}
    schema = _with_references_mended(whole)
    if len(json.dumps(schema, ensure_ascii=False)) > _ROOM or nested_deeper_than(MAX_DEPTH, schema):
        schema = trimmed(_without_unused_definitions(schema), _ROOM, MAX_DEPTH - 2)
    deadline = time.monotonic() + MAX_CPU_SECONDS / 4
    for change in (partial(_sound, deadline), _plainest):
        schema = _with_references_mended(rewritten(schema, change))
        with suppress(ValueError):
            return parameters_schema(rewritten(schema, partial(_no_stricter, whole, schema)))
    return parameters_schema({})


def _in_the_newest_draft(node: Schema, _place: Place) -> Schema:
    """A flawed schema often mixes drafts, so the one that it names is no guide."""
    node = {key: value for key, value in node.items() if key not in _SET_THE_DIALECT}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        node["items"] = node.pop("additionalItems", True)
    if isinstance(needs := node.pop("dependencies", None), dict):
        for key, kind in (("dependentRequired", list), ("dependentSchemas", dict)):
            if these := {name: each for name, each in needs.items() if isinstance(each, kind)}:
                node.setdefault(key, these)
    if isinstance(node.get("required"), str):
        node["required"] = [node["required"]]
    for key in ("required", "type"):
        if isinstance(node.get(key), list):
            node[key] = list(dict.fromkeys(name for name in node[key] if isinstance(name, str)))
    if isinstance(node.get("pattern"), str):
        node["pattern"] = _CHARACTER_SET.sub(_with_plain_hyphens, node["pattern"])
    for key in BY_NAME:
        if isinstance(node.get(key), dict):
            node[key] = {name: _as_a_schema(inner) for name, inner in node[key].items()}
    for key in IN_A_LIST:
        if isinstance(node.get(key), list):
            node[key] = [_as_a_schema(inner) for inner in node[key]]
    return node


def _with_plain_hyphens(characters: re.Match[str]) -> str:
    r"""JavaScript reads the hyphen of `[\w-.]` as itself, since no range can start at `\w`."""
    return _CLASS_THEN_HYPHEN.sub(
        lambda found: rf"{found[1] or ''}\-{found[2] or ''}" if found.lastindex else found[0],
        characters[0],
    )


def _as_a_schema(given: Any) -> Any:
    """Bare text, as in `"city": "string"`, is taken for a type."""
    if isinstance(given, dict | bool):
        return given
    return mended({"type": given}) if isinstance(given, str) else {}


def _sound(deadline: float, node: Schema, _place: Place) -> Schema:
    """Some patterns are slow to compile, and those are tried only until `deadline`."""

    def is_sound(key: str, value: Any) -> bool:
        if key.startswith("pattern") and time.monotonic() > deadline:
            patterns = value if isinstance(value, dict) else [value]
            if any(re.search(r"\{|\(\?", str(pattern)) for pattern in patterns):
                return False
        try:
            checked_schema({key: _outline(key, value)})
        except ValueError:
            return False
        return True

    return {key: value for key, value in node.items() if key == "$ref" or is_sound(key, value)}


def _outline(key: str, value: Any) -> Any:
    """Without the schemas inside it, which have had their own turn."""
    if isinstance(value, dict) and key not in HOLD_DATA:
        return dict.fromkeys(value, True) if key in BY_NAME else {}
    return [True] * len(value) if isinstance(value, list) and key in IN_A_LIST else value


def _plainest(node: Schema, _place: Place) -> Schema:
    """For a schema whose parts are sound one by one, and not together."""
    plain = ("type", "description", "nullable", "properties", "required", "items", "$ref")
    kept = (*plain, *IN_A_LIST, *_DEFINITIONS)
    return {key: value for key, value in node.items() if key in kept}


def _nodes(schema: Any) -> dict[Place, Schema]:
    found: dict[Place, Schema] = {}
    rewritten(schema, lambda node, place: found.setdefault(place, node))
    return found


def _with_references_mended(schema: Schema) -> Schema:
    """One that leads nowhere goes to the sole definition or anchor of its name, or is left out."""
    nodes = _nodes(schema)
    named: dict[str, list[Place]] = {}
    for place, node in nodes.items():
        if len(place) > 1 and place[-2] in _DEFINITIONS:
            named.setdefault(place[-1], []).append(place)
        if isinstance(node.get("$anchor"), str):
            named.setdefault(f"#{node['$anchor']}", []).append(place)

    def mend(node: Schema, place: Place) -> Schema:
        if "$ref" not in node or place != place_of(node["$ref"]) in nodes:
            return node
        meant = named.get(str(node.pop("$ref")).rpartition("/")[2], [])
        return node | {"$ref": reference_to(meant[0])} if len(meant) == 1 else node

    mended_schema: Schema = rewritten(schema, mend)
    return mended_schema


def _reached(schema: Schema, part: Any) -> set[Place]:
    """Wherever references lead from that part, in any number of steps."""
    reached: set[Place] = set()
    pending = [part]
    while pending:
        for node in _nodes(pending.pop()).values():
            if (target := place_of(node.get("$ref"))) is not None and target not in reached:
                reached.add(target)
                pending.append(at(schema, target))
    return reached


def _without_unused_definitions(schema: Schema) -> Schema:
    rest = {key: value for key, value in schema.items() if key not in _DEFINITIONS}
    used = {place[:2] for place in _reached(schema, rest)}
    return rest | {
        key: {name: inner for name, inner in schema[key].items() if (key, name) in used}
        for key in _DEFINITIONS
        if isinstance(schema.get(key), dict)
    }


def _no_stricter(whole: Schema, kept: Schema, node: Schema, place: Place) -> Schema:
    """These keywords refuse more when the schemas in or beside them say less."""
    before = at(whole, place)

    def says_less(*keys: str) -> bool:
        parts = {key: node[key] for key in keys if key in node}
        return any(at(before, (key,)) != node.get(key) for key in keys) or any(
            at(whole, target) != at(kept, target) for target in _reached(kept, parts)
        )

    def lost_names(key: str) -> bool:
        was = at(before, (key,))
        return bool(was) and (not isinstance(was, dict) or was.keys() != node.get(key, {}).keys())

    unsafe: list[str] = [key for key in ("not", "if", "oneOf") if key in node and says_less(key)]
    if "oneOf" in unsafe:
        node.setdefault("anyOf", node["oneOf"])
    if "maxContains" in node and says_less("contains"):
        unsafe.append("maxContains")
    if lost_names("properties") or lost_names("patternProperties"):
        unsafe.append("additionalProperties")
    if at(before, ("prefixItems",)) and "prefixItems" not in node:
        unsafe.append("items")
    for key in ("unevaluatedProperties", "unevaluatedItems"):
        if key in node and says_less(*before):
            unsafe.append(key)
    return {key: value for key, value in node.items() if key not in unsafe}

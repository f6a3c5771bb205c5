"""Checks a caller's JSON Schema, and values against it, without ever fetching anything."""

import json
import re
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn
from urllib.parse import quote, unquote

import jsonschema_rs

Schema = dict[str, Any]
Place = tuple[str, ...]
"""The keys and indexes that lead from the root of a schema to one of its parts."""

MAX_SCHEMA_CHARACTERS = 64_000
MAX_CPU_SECONDS = 2

BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
"""The keywords that hold a schema for each of several names."""
IN_A_LIST = ("allOf", "anyOf", "oneOf", "prefixItems", "items")
HOLD_DATA = ("const", "default", "enum", "example", "examples", "dependentRequired")
"""The keywords whose objects are not schemas. A reference may lead into any other."""

_MAY_RUN_LONG = re.compile(r'"(?:\$ref|\$\w+Ref|pattern\w*|unevaluated\w+|uniqueItems)"')
_SURELY_QUICK = 10_000_000
"""Without those keywords, a check takes at worst the schema's size times the value's."""
_PATTERN_BYTES = 10 * 2**20
"""For one compiled pattern, as by default."""
_COUNTED_REPEAT = re.compile(r"\{\s*+\d")
_FOLDS_CASE = re.compile(r"\(\?[a-zA-Z]*i")
_MAY_REFUSE_NULL = (
    *("$ref", "$dynamicRef", "$recursiveRef", "const"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_LATER_FORMATS = (
    *("duration", "idn-hostname", "iri", "iri-reference", "json-pointer"),
    *("relative-json-pointer", "uri-reference", "uri-template", "uuid"),
)
"""The standard formats that the library ignores under a draft that is older than they are."""


def violation(schema: Schema, value: Any, *, all_formats: bool = True) -> str | None:
    """The first way in which `value` breaks `schema`, if it does.

    `nullable: true` admits null. Without `all_formats`, `format` is checked only if the schema
    names a draft that checks it by default, which is draft 7 or older.

    A few references can make a check take for ever, and a thread in it can be neither stopped
    nor overtaken by the heartbeat. So such a one runs in a process of its own, with a limit.
    """
    schema = without_nullable(schema)
    written = json.dumps(schema)
    if not _MAY_RUN_LONG.search(written) and len(written) * len(json.dumps(value)) < _SURELY_QUICK:
        return _first_fault(schema, value, all_formats)
    late = f"checking it against the schema did not finish in {MAX_CPU_SECONDS} s"
    return _in_a_process([schema, value, all_formats], late)


def _in_a_process(arguments: list[Any], late: str) -> str | None:
    check = subprocess.run(
        [sys.executable, "-P", __file__], input=json.dumps(arguments).encode(), capture_output=True
    )
    return late if check.returncode else json.loads(check.stdout)


def _check_standard_input() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    schema, *value = json.load(sys.stdin)
    print(json.dumps(_first_fault(schema, *value) if value else _flaw(schema)))


def _first_fault(schema: Schema, value: Any, all_formats: bool) -> str | None:
    try:
        _validator(schema, all_formats=all_formats).validate(value)
    except jsonschema_rs.ValidationError as error:
        return _described(error)
    return None


def checked_schema(schema: Schema) -> Schema:
    """A few short patterns can take minutes and gigabytes to compile.

    So here they share the room that each would have, and any that need more get a process.
    """
    written = json.dumps(schema, ensure_ascii=False)
    if len(written) > MAX_SCHEMA_CHARACTERS:
        raise ValueError(f"is over the limit of {MAX_SCHEMA_CHARACTERS:,} characters of JSON")
    repeats = max(len(_COUNTED_REPEAT.findall(written)), 1)
    folds_case = bool(_FOLDS_CASE.search(written))
    flaw = None if folds_case else _flaw(schema, _PATTERN_BYTES // repeats)
    if folds_case or (flaw and repeats > 1):
        flaw = _in_a_process(
            [schema], f"has patterns that take over {MAX_CPU_SECONDS} s to compile"
        )
    if flaw:
        raise ValueError(flaw)
    return schema


def _flaw(schema: Schema, pattern_bytes: int = _PATTERN_BYTES) -> str | None:
    try:
        _validator(schema, pattern_bytes)
    except jsonschema_rs.ValidationError as error:
        return f"is not a valid JSON Schema: {_described(error)}"
    except jsonschema_rs.ReferencingError as error:
        return f"has a reference that leads nowhere: {str(error)[:300]}"
    return None


def _validator(
    schema: Schema, pattern_bytes: int = _PATTERN_BYTES, *, all_formats: bool = False
) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        schema,
        formats=_later_formats() if all_formats else None,
        validate_formats=all_formats or None,
        retriever=_refuse,
        pattern_options=jsonschema_rs.FancyRegexOptions(size_limit=pattern_bytes),
    )


@cache
def _later_formats() -> dict[str, Any]:
    return {
        name: jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True).is_valid
        for name in _LATER_FORMATS
    }


def _refuse(_address: str) -> NoReturn:
    raise ValueError("remote references are not allowed")


def _described(error: jsonschema_rs.ValidationError) -> str:
    where = "/".join(map(str, error.instance_path))
    return f"{error.message[-300:]}{f' (at {where[:100]})' if where else ''}"


def without_nullable(schema: Schema) -> Schema:
    """With OpenAPI's `nullable: true` said in JSON Schema's own keywords."""
    if '"nullable"' not in json.dumps(schema):
        return schema
    moved: set[Place] = set()

    def admit_null(node: Schema, place: Place) -> Schema:
        if not _is_nullable(at(schema, place)):
            return node
        node.pop("nullable", None)
        types = [node["type"]] if isinstance(node.get("type"), str) else node.get("type")
        if isinstance(types, list) and "null" not in types:
            node["type"] = [*types, "null"]
        if isinstance(node.get("enum"), list) and None not in node["enum"]:
            node["enum"] = [*node["enum"], None]
        if strict := {key: node.pop(key) for key in _MAY_REFUSE_NULL if key in node}:
            moved.update((*place, key) for key in strict)
            node["anyOf"] = [strict, {"type": "null"}]
        return node

    def follow_moves(node: Schema, _place: Place) -> Schema:
        old, new = place_of(node.get("$ref")) or (), list[str]()
        for count, key in enumerate(old, 1):
            new += ["anyOf", "0", key] if old[:count] in moved else [key]
        return node | {"$ref": reference_to(tuple(new))} if len(new) > len(old) else node

    standard: Schema = rewritten(rewritten(schema, admit_null), follow_moves)
    return standard


def _is_nullable(node: Schema) -> bool:
    """Generators also put the mark on each choice of a `oneOf`, or alone in an `allOf`."""

    def marked(key: str) -> list[Schema]:
        members = node[key] if isinstance(node.get(key), list) else []
        return [each for each in members if isinstance(each, dict) and each.get("nullable") is True]

    alone = any(each.keys() <= {"nullable", "title", "description"} for each in marked("allOf"))
    return node.get("nullable") is True or alone or bool(marked("oneOf"))


def rewritten(node: Any, change: Callable[[Schema, Place], Schema], place: Place = ()) -> Any:
    """A copy in which `change` has had its way with each schema, the innermost first."""
    if not isinstance(node, dict):
        return node
    copy = dict(node)
    for key, value in node.items():
        here = (*place, key)
        if key in BY_NAME and isinstance(value, dict):
            copy[key] = {name: rewritten(value[name], change, (*here, name)) for name in value}
        elif key in IN_A_LIST and isinstance(value, list):
            copy[key] = [rewritten(each, change, (*here, str(n))) for n, each in enumerate(value)]
        elif key not in HOLD_DATA:
            copy[key] = rewritten(value, change, here)
    return change(copy, place)


def at(node: Any, place: Place) -> Any:
    """None if nothing is there."""
    try:
        for key in place:
            node = node[int(key) if isinstance(node, list) else key]
    except (LookupError, TypeError, ValueError):
        return None
    return node


def place_of(reference: Any) -> Place | None:
    """None unless it is a JSON Pointer into its own schema."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    keys = unquote(reference).split("/")[1:]
    return tuple(key.replace("~1", "/").replace("~0", "~") for key in keys)


def target_of(reference: Any, root: Schema) -> Any:
    """None if it leads nowhere in `root`."""
    return None if (place := place_of(reference)) is None else at(root, place)


def reference_to(place: Place) -> str:
    keys = (key.replace("~", "~0").replace("/", "~1") for key in place)
    return "#" + "".join(f"/{quote(key, safe='$')}" for key in keys)


if __name__ == "__main__":
    _check_standard_input()

"""Checks a caller's JSON Schema, and values against it, without ever fetching anything."""

import json
import re
import resource
import subprocess
import sys
from typing import Any, NoReturn

import jsonschema_rs

MAX_SCHEMA_CHARACTERS = 64_000
MAX_CPU_SECONDS = 2

_MAY_RUN_LONG = re.compile(r'"(?:\$ref|\$\w+Ref|pattern\w*|unevaluated\w+|uniqueItems)"')
_SURELY_QUICK = 10_000_000
"""Without those keywords, a check takes at worst the schema's size times the value's."""
_PATTERN_BYTES = 10 * 2**20
"""For one compiled pattern, as by default."""
_COUNTED_REPEAT = re.compile(r"\{\s*+\d")
_FOLDS_CASE = re.compile(r"\(\?[a-zA-Z]*i")


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """The first way in which `value` breaks `schema`, if it does.

    A few references can make a check take for ever, and a thread in it can be neither stopped
    nor overtaken by the heartbeat. So such a one runs in a process of its own, with a limit.
    """
    written = json.dumps(schema)
    if not _MAY_RUN_LONG.search(written) and len(written) * len(json.dumps(value)) < _SURELY_QUICK:
        return _first_fault(schema, value)
    late = f"checking it against the schema did not finish in {MAX_CPU_SECONDS} s"
    return _in_a_process([schema, value], late)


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


def _first_fault(schema: dict[str, Any], value: Any) -> str | None:
    try:
        _validator(schema).validate(value)
    except jsonschema_rs.ValidationError as error:
        return _described(error)
    return None


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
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


def _flaw(schema: dict[str, Any], pattern_bytes: int = _PATTERN_BYTES) -> str | None:
    try:
        _validator(schema, pattern_bytes)
    except jsonschema_rs.ValidationError as error:
        return f"is not a valid JSON Schema: {_described(error)}"
    except jsonschema_rs.ReferencingError as error:
        return f"has a reference that leads nowhere: {str(error)[:300]}"
    return None


def _validator(
    schema: dict[str, Any], pattern_bytes: int = _PATTERN_BYTES
) -> jsonschema_rs.Validator:
    patterns = jsonschema_rs.FancyRegexOptions(size_limit=pattern_bytes)
    return jsonschema_rs.validator_for(schema, retriever=_refuse, pattern_options=patterns)


def _refuse(_address: str) -> NoReturn:
    raise ValueError("remote references are not allowed")


def _described(error: jsonschema_rs.ValidationError) -> str:
    where = "/".join(map(str, error.instance_path))
    return f"{error.message[-300:]}{f' (at {where[:100]})' if where else ''}"


if __name__ == "__main__":
    _check_standard_input()

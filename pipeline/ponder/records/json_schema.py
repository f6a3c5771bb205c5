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

_MAY_RUN_LONG = re.compile(r'"(?:\$ref|\$\w+Ref|pattern\w*|unevaluated\w+)"')
_SURELY_QUICK = 10_000_000
"""Without those keywords, a check takes at worst the schema's size times the value's."""


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """The first way in which `value` breaks `schema`, if it does.

    A few references can make a check take for ever, and a thread in it can be neither stopped
    nor overtaken by the heartbeat. So such a one runs in a process of its own, with a limit.
    """
    written = json.dumps(schema)
    if not _MAY_RUN_LONG.search(written) and len(written) * len(json.dumps(value)) < _SURELY_QUICK:
        return _first_fault(schema, value)
    check = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps([schema, value]).encode(),
        capture_output=True,
    )
    if check.returncode:
        return f"checking it against the schema did not finish in {MAX_CPU_SECONDS} s"
    fault: str | None = json.loads(check.stdout)
    return fault


def _check_standard_input() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print(json.dumps(_first_fault(*json.load(sys.stdin))))


def _first_fault(schema: dict[str, Any], value: Any) -> str | None:
    try:
        _validator(schema).validate(value)
    except jsonschema_rs.ValidationError as error:
        return _described(error)
    return None


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if len(json.dumps(schema, ensure_ascii=False)) > MAX_SCHEMA_CHARACTERS:
        raise ValueError(f"is over the limit of {MAX_SCHEMA_CHARACTERS:,} characters of JSON")
    try:
        _validator(schema)
    except jsonschema_rs.ValidationError as error:
        raise ValueError(f"is not a valid JSON Schema: {_described(error)}") from None
    except jsonschema_rs.ReferencingError as error:
        raise ValueError(f"has a reference that leads nowhere: {str(error)[:300]}") from None
    return schema


def _validator(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(schema, retriever=_refuse)


def _refuse(_address: str) -> NoReturn:
    raise ValueError("remote references are not allowed")


def _described(error: jsonschema_rs.ValidationError) -> str:
    where = "/".join(map(str, error.instance_path))
    return f"{error.message[-300:]}{f' (at {where[:100]})' if where else ''}"


if __name__ == "__main__":
    _check_standard_input()

"""Checks a caller's JSON Schema, and values against it, without ever fetching anything."""

import json
from typing import Annotated, Any, NoReturn

import jsonschema_rs
from pydantic import AfterValidator

MAX_SCHEMA_CHARACTERS = 64_000


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """The first way in which `value` breaks `schema`, if it does."""
    try:
        _validator(schema).validate(value)
    except jsonschema_rs.ValidationError as error:
        return _described(error)
    return None


def _checked(schema: dict[str, Any]) -> dict[str, Any]:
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
    # This engine bounds a pattern's backtracking, so no pattern can hang a worker.
    return jsonschema_rs.validator_for(schema, retriever=_refuse)


def _refuse(_address: str) -> NoReturn:
    raise ValueError("remote references are not allowed")


def _described(error: jsonschema_rs.ValidationError) -> str:
    where = "/".join(map(str, error.instance_path))
    return f"{error.message[-300:]}{f' (at {where[:100]})' if where else ''}"


OutputSchema = Annotated[dict[str, Any], AfterValidator(_checked)]

"""The public surface, one fact to a line, worded so that only a break makes a line untrue."""

import dataclasses
import inspect
import json
from pathlib import Path
from typing import Unpack, get_args, get_origin

import typer.main
from pydantic import BaseModel

import ponder
import ponder.events
import ponder.testing
from ponder.reasoning.grading.complexity import Complexity
from ponder.reasoning.grading.validator import Trace
from ponder.reasoning.strategy import STRATEGIES, Options
from ponder.records.tools import ToolInfo, ToolResult
from ponder.settings import Config, Settings
from ponder_service.api import problems
from ponder_service.cli.commands import application

FILE = Path(__file__).with_name("surface.txt")

HANDED_OUT = (Complexity, ToolInfo, ToolResult, Trace)
"""Users never import these, but they read their fields."""
INNER = (
    *("ReasoningEngine.memory", "ReasoningEngine.add_notice", "Task.inherited", "Task.recalled"),
    *("Options.models_named", "Options.tools_named", "Trace.max_unsupported_claims"),
)
"""The built-in modes use these, and the docs do not name them."""

_COLUMNS = """
    SELECT format('sql analytics.%s.%s is %s', table_name, column_name, udt_name)
    FROM information_schema.columns WHERE table_schema = 'analytics'
"""


def pinned():
    return set(FILE.read_text().splitlines()) if FILE.exists() else set()


def facts(site):
    http = site.http()
    found = [
        *_python(),
        *_command(typer.main.get_command(application()), "ponder"),
        *_settings(),
        *_modes(),
        *_routes(http.get("/openapi.json").json()),
        *(f"error {code} is {status}" for code, status in problems._STATUSES.items()),
        *(f"metric {line[7:]}" for line in http.get("/metrics").text.split("\n") if "TYPE" in line),
        *(fact for (fact,) in site.sql(_COLUMNS)),
    ]
    return {fact for fact in found if not any(name in fact for name in INNER)}


def _python():
    for module in (ponder, ponder.events, ponder.testing):
        for name in module.__all__:
            yield from _object(getattr(module, name), f"python {module.__name__}.{name}")
    for shape in HANDED_OUT:
        yield from _object(shape, f"python {shape.__name__}")


def _object(thing, name):
    yield name
    if inspect.isfunction(thing):
        yield from _parameters(thing, name)
    if not inspect.isclass(thing):
        return
    if issubclass(thing, BaseModel):
        yield from _fields(thing.model_json_schema(), name)
    elif dataclasses.is_dataclass(thing) or "__init__" in vars(thing):
        yield from _parameters(thing.__init__, name)
    for member, value in vars(thing).items():
        if not member.startswith(("_", "model_")):
            yield from _object(value, f"{name}.{member}")


def _parameters(function, name):
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = [p.name for p in given if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{name}() requires {needed}"
    for place, each in enumerate(given):
        if get_origin(each.annotation) is Unpack:
            keywords = get_args(each.annotation)[0].__annotations__
            yield from (f"{name}({keyword}=)" for keyword in keywords)
        elif "VAR" not in each.kind.name:
            plain = isinstance(each.default, str | int | float | tuple | None)
            where = "" if each.kind is each.KEYWORD_ONLY else f" at {place}"
            yield f"{name}({each.name}={repr(each.default) if plain else ''}){where}"


def _command(command, name):
    yield f"command {name} requires {[each.name for each in command.params if each.required]}"
    for each in command.params:
        takes = "no value" if getattr(each, "is_flag", False) else "a value"
        takes = "values" if each.multiple else takes
        for flag in (*each.opts, *each.secondary_opts):
            yield f"command {name} {flag} takes {takes}, by default {each.default}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(inner, f"{name} {word}")


def _settings():
    for name, field in Settings.model_json_schema()["properties"].items():
        yield from _value(field, f"variable PONDER_{name.upper()}")
    yield from _document(Config.model_json_schema(), "config")


def _modes():
    for mode, strategy in STRATEGIES.items():
        if strategy.function.__module__.startswith("ponder."):
            yield from _fields((strategy.options or Options).model_json_schema(), f"mode {mode}")


def _routes(openapi):
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            name = f"route {method.upper()} {path}"
            parameters = route.get("parameters", ())
            yield f"{name} requires {[each['name'] for each in parameters if each['required']]}"
            for each in parameters:
                yield from _value(each["schema"], f"{name} {each['in']} {each['name']}")
            bodies = {"body": route.get("requestBody", {}), **route["responses"]}
            for part, body in bodies.items():
                for media, content in body.get("content", {}).items():
                    if media != problems.MEDIA_TYPE:
                        yield from _value(content.get("schema", {}), f"{name} {part}")
    for name, shape in openapi["components"]["schemas"].items():
        yield from _fields(shape, f"json {name}")
        if any(word in name for word in ("Request", "Fork", "Approval", "Outcome", "Resum")):
            yield f"json {name} requires {shape.get('required', [])}"


def _document(schema, name):
    yield from _fields(schema, name)
    for inner, shape in schema.get("$defs", {}).items():
        yield from _fields(shape, f"{name} {inner}")


def _fields(shape, name):
    for field, schema in shape.get("properties", {}).items():
        yield from _value(schema, f"{name}.{field}")


def _value(schema, name):
    """A field may gain a type or a choice, and keep its lines."""
    yield from (f"{name} may be {form}" for form in _forms(schema))
    if schema.get("default") is not None:
        yield f"{name} is by default {json.dumps(schema['default'], sort_keys=True)}"


def _forms(schema):
    match schema:
        case {"anyOf": choices} | {"oneOf": choices}:
            return [form for choice in choices for form in _forms(choice)]
        case {"enum": values}:
            return [json.dumps(value) for value in values]
        case {"const": value}:
            return [json.dumps(value)]
        case {"$ref": reference}:
            return [reference.rpartition("/")[2]]
        case {"items": items}:
            return [f"a list of {form}" for form in _forms(items)]
    return [schema.get("type", "anything")]

"""A tool as a Python function, from whose signature a framework can make the tool's schema."""

import keyword
import re
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

from pydantic import WithJsonSchema
from pydantic_core import to_jsonable_python

from ponder.records.schemas.json_schema import target_of
from ponder.tools.tool import Tool

_MOST_REFERENCES = 200
"""To inline for one argument. Past them, as in a schema that holds itself, any value may do."""


def function_of(
    tool: Tool, use: Callable[[dict[str, Any]], Any], *, is_async: bool
) -> Callable[..., Any]:
    """`use` is given the arguments as JSON. If the function `is_async`, it gives an awaitable."""
    signature, keys = (tool.signature, {}) if tool.signature else _from_schema(tool.parameters)

    def call(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind_partial(*args, **kwargs).arguments
        # Frameworks fill in defaults, so a None here may be an argument that the model left out.
        unsaid = {name for name, each in signature.parameters.items() if each.default is None}
        named = {keys.get(k, k): v for k, v in given.items() if v is not None or k not in unsaid}
        return use(to_jsonable_python(named))

    async def call_awaited(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    function: Any = call_awaited if is_async else call
    # Providers take only these characters in a name.
    function.__name__ = function.__qualname__ = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)[:64]
    function.__doc__ = tool.description or tool.name
    function.__signature__ = signature
    function.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
    return function  # type: ignore[no-any-return]


def _from_schema(schema: dict[str, Any]) -> tuple[Signature, dict[str, str]]:
    """The signature, and the tool's own name for each of its parameters."""
    required, properties = schema.get("required", ()), schema.get("properties", {})
    keys: dict[str, str] = {}
    parameters = []
    for key in sorted(properties, key=lambda key: key not in required):
        name = re.sub(r"\W", "_", key, flags=re.ASCII)
        name = name if name[:1].isalpha() else f"of_{name}"
        while keyword.iskeyword(name) or name in keys or (name != key and name in properties):
            name += "_"
        keys[name] = key
        own = _inlined(properties[key], schema, [_MOST_REFERENCES])
        own = own if isinstance(own, dict) else {}
        hint = Annotated[Any, WithJsonSchema(own if key in required else _or_null(own))]
        kind, default = (
            Parameter.POSITIONAL_OR_KEYWORD,
            Parameter.empty if key in required else None,
        )
        parameters.append(Parameter(name, kind, default=default, annotation=hint))
    return Signature(parameters), keys


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A strict schema requires every argument, and null is then the way to leave one out."""
    said = {"description": schema["description"]} if "description" in schema else {}
    return {"anyOf": [{k: v for k, v in schema.items() if k not in said}, {"type": "null"}], **said}


def _inlined(node: Any, root: dict[str, Any], left: list[int], within: tuple[str, ...] = ()) -> Any:
    """An argument's schema stands alone in a signature, so it can refer to nothing."""
    match node:
        case {"$ref": str(reference), **others}:
            left[0] -= 1
            target = target_of(reference, root)
            if not (isinstance(target, dict) and left[0] > 0 and reference not in within):
                target = {}
            return _inlined(target | others, root, left, (*within, reference))
        case dict():
            return {key: _inlined(value, root, left, within) for key, value in node.items()}
        case list():
            return [_inlined(item, root, left, within) for item in node]
    return node

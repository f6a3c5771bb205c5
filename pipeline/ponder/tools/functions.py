"""Python functions as tools."""

import asyncio
import inspect
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, TypeVar, get_args, get_type_hints, overload

from pydantic import ConfigDict, Field, ValidationError, create_model

from ponder.concurrency import in_thread
from ponder.errors import PonderError, explain
from ponder.records.tools import checked_name
from ponder.settings.tools import ToolConfig
from ponder.tools.returned import as_data
from ponder.tools.tool import OutcomeUnknown, Tool, ToolContext, ToolFailed

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Tool] = {}
"""Every declared Python tool, by name."""

_HIDES_THE_OUTCOME = re.compile(
    "Timeout|Connection|Disconnect|Transport|Protocol|IncompleteRead|URLError|OperationalError"
)
"""In the name of an exception's class, which every HTTP and database library has its own of."""


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, **settings: Any) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, **settings: Any) -> Any:
    """Make a function, sync or async, into a tool. It stays an ordinary function too.

    The model is shown its docstring and the schema of its signature, and the type and message of
    any exception that it raises. A generator's items become a list. Ponder fills in a parameter of
    type `ToolContext`, or one named `idempotency_key`.

    `settings` are those of a `[tools.NAME]` table, such as `safety="read"`, and that table
    overrides them.
    """
    if function is None:
        return partial(tool, name=name, **settings)
    if not callable(function) or not (name := name or getattr(function, "__name__", None)):
        raise TypeError('Give this tool its name as @tool(name="…").')
    try:
        name = checked_name(name)
        config = ToolConfig(**{"description": inspect.getdoc(function) or ""} | settings)
    except ValidationError as error:
        raise PonderError("invalid_setting", f"Tool {name}: {explain(error)}") from None
    if name in FUNCTIONS:
        raise PonderError("invalid_setting", f"Two Python tools are named {name!r}.")
    adapter = _Adapter(function)
    FUNCTIONS[name] = Tool(
        name,
        "python",
        config.description,
        adapter.schema,
        config,
        adapter.run,
        adapter.signature,
        function,
    )
    return function


class _Adapter:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._supplied: dict[str, Callable[[ToolContext], object]] = {}
        fields: dict[str, Any] = {}
        asked_for = []
        for name, parameter in inspect.signature(function).parameters.items():
            named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if not named or name == "self":
                raise TypeError(f"A tool takes only named arguments, unlike {parameter}.")
            hint = _hint(function, parameter)
            if _mentions(hint, ToolContext):
                self._supplied[name] = lambda context: context
            elif name == "idempotency_key":
                self._supplied[name] = lambda context: context.idempotency_key
            else:
                default = ... if parameter.default is parameter.empty else parameter.default
                # Under an alias, a parameter may have any name, such as `schema` or `json`.
                fields[f"of_{name}"] = (Annotated[hint, Field(alias=name)], default)
                asked_for.append(parameter.replace(annotation=hint))
        self.signature = inspect.Signature(asked_for)
        self._arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        self.schema = self._arguments.model_json_schema()
        for node in (self.schema, *self.schema["properties"].values()):
            node.pop("title", None)

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> Any:
        try:
            typed = self._arguments.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            message = f"Bad arguments: {explain(error)}"
            raise ToolFailed("invalid_arguments", message, ran="no") from None
        given = {name.removeprefix("of_"): value for name, value in typed}
        given |= {name: supply(context) for name, supply in self._supplied.items()}
        try:
            # A database's cursor may be read only on the thread that made it.
            value = await in_thread(lambda: _finished(self._function(**given)))
            while _is_async(value):
                ended = (
                    await value if inspect.isawaitable(value) else [each async for each in value]
                )
                value = await in_thread(partial(_finished, ended))
        except BaseException as error:  # A tool's `sys.exit()` must not end the loop.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            said = f"{type(error).__name__}: {error}".removesuffix(": ")
            if _hides_the_outcome(error):
                raise ToolFailed("tool_failed", said, ran="maybe", retryable=True) from error
            raise ToolFailed("tool_failed", said) from error
        return value


def _is_async(value: Any) -> bool:
    """By its type, because to ask a lazy proxy itself may raise."""
    return issubclass(type(value), Awaitable | AsyncGenerator)


def _finished(value: Any) -> Any:
    """A generator does the tool's work as it is read, so it may yet fail."""
    if _is_async(value):
        return value
    return as_data(list(value) if issubclass(type(value), Generator) else value)


def _hint(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """One at a time, so that a return type which only a type checker can see does no harm."""
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    own = inspect.unwrap(getattr(function, "func", function))
    return get_type_hints(holder, getattr(own, "__globals__", {}), include_extras=True)["hint"]


def _mentions(hint: Any, wanted: type) -> bool:
    return hint is wanted or any(_mentions(inner, wanted) for inner in get_args(hint))


def _hides_the_outcome(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_hides_the_outcome, error.exceptions))
    kinds = [kind for each in (error, error.__cause__) if each for kind in type(each).__mro__]
    return any(kind is OutcomeUnknown or _HIDES_THE_OUTCOME.search(kind.__name__) for kind in kinds)

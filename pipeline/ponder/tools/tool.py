"""What every kind of tool comes down to, and how one says that it failed."""

import os
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from inspect import Signature
from typing import Any, Literal
from uuid import UUID

from ponder.errors import PonderError
from ponder.settings.tools import ToolConfig


@dataclass(frozen=True)
class ToolContext:
    """The job and the tenant for which a tool runs. None of it comes from the model."""

    request_id: UUID
    tenant: str
    idempotency_key: str
    """The same for every attempt at one use of the tool."""


@dataclass(frozen=True)
class Tool:
    name: str
    kind: Literal["python", "http", "mcp", "sql", "sandbox", "caller"]
    description: str
    parameters: dict[str, Any]
    """A JSON Schema for its arguments."""
    config: ToolConfig
    run: Callable[[dict[str, Any], ToolContext], Coroutine[Any, Any, Any]] | None
    """Makes one attempt, with valid arguments, and gives a JSON value or raises `ToolFailed`.

    It is cancelled a moment after `config.timeout_seconds`. None if the job's caller runs it.
    """
    signature: Signature | None = None
    """For a Python tool: the parameters that a model fills in, with their types resolved."""
    function: Callable[..., Any] | None = None
    """For a Python tool: the user's own."""


class OutcomeUnknown(PonderError):
    """Raise this in a tool that cannot tell whether it has acted.

    An `effect` tool's job then waits for an admin to say what happened. Any other tool is retried.
    """

    def __init__(self, message: str = "The tool may have acted.") -> None:
        super().__init__("outcome_unknown", message)
        self.args = (message,)  # A copy is made from these, as when it leaves a process pool.


class ToolFailed(PonderError):
    """The model reads the message, so it holds no address and no secret."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        ran: Literal["yes", "no", "maybe"] = "yes",
        retryable: bool = False,
    ) -> None:
        super().__init__(code, message)
        self.ran = ran
        """`no` only where the tool surely did nothing, and `maybe` where its outcome is hidden."""
        self.retryable = retryable


def from_environment(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    message = f"The tool needs {variable}, which is not set on the worker."
    raise ToolFailed("missing_key", message, ran="no")


def headers_from(variables: Mapping[str, str]) -> dict[str, str]:
    return {header: from_environment(variable) for header, variable in variables.items()}

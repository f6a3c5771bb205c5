from __future__ import annotations

import asyncio
from enum import IntEnum
from uuid import uuid4

import pytest
from pydantic import Field

from ponder import ToolContext, tool
from ponder.records.schemas.parameters import fit_arguments
from ponder.tools import functions
from ponder.tools.tool import OutcomeUnknown, ToolFailed


class Size(IntEnum):
    small = 1


class ReadTimeout(OSError):
    pass


@pytest.fixture
def declare(monkeypatch):
    monkeypatch.setattr(functions, "FUNCTIONS", {})
    return lambda function: functions.FUNCTIONS[tool(function).__name__]


def run(declared, **arguments):
    fitted = fit_arguments(declared.parameters, arguments)
    return asyncio.run(declared.run(fitted, ToolContext(uuid4(), "acme", "key")))


def test_a_signature_keeps_its_limits_and_the_model_cannot_supply_the_context(declare):
    def pack(
        size: Size, idempotency_key, n: int = Field(5, le=10), context: ToolContext | None = None
    ) -> Unseen:  # noqa: F821
        return [size.name, idempotency_key, n, context.tenant]

    declared = declare(pack)
    assert declared.parameters["properties"].keys() == {"size", "n"}
    assert declared.parameters["properties"]["n"]["maximum"] == 10
    assert run(declared, size="1") == ["small", "key", 5, "acme"]
    with pytest.raises(ToolFailed, match="no such field"):
        run(declared, size=1, context={"tenant": "other"})


def test_a_generator_is_run_to_its_end(declare):
    async def some():
        yield 1

    def broken():
        yield 1 / 0

    assert run(declare(some)) == [1]
    with pytest.raises(ToolFailed, match="ZeroDivisionError"):
        run(declare(broken))


@pytest.mark.parametrize(
    ("error", "cause", "ran"),
    [
        (ReadTimeout, None, "maybe"),
        (RuntimeError, ConnectionResetError(), "maybe"),
        (ConnectionError, None, "maybe"),
        (OutcomeUnknown, None, "maybe"),
        (ExceptionGroup("tasks", [KeyError(), OutcomeUnknown()]), None, "maybe"),
        (KeyError, None, "yes"),
    ],
)
def test_a_librarys_time_out_or_lost_connection_hides_the_outcome(declare, error, cause, ran):
    def pay():
        raise error from cause

    with pytest.raises(ToolFailed) as raised:
        run(declare(pay))
    assert raised.value.ran == ran

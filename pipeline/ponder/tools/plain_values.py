"""JSON for the values that queries and programs give."""

import json
import math
from decimal import MAX_EMAX, Context, Decimal
from typing import Any

_MAX_DIGITS = 4000
"""Python refuses to write or read an integer of many more."""
_TOO_LONG = 10**_MAX_DIGITS


def plain(value: Any) -> Any:
    """A number that JSON cannot carry without loss becomes text, as does whatever else it lacks."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if abs(value) < _TOO_LONG else _rounded(value)
        case float():
            return value if math.isfinite(value) else json.dumps(value)
        case Decimal():
            return _number(value)
        case bytes():
            return f"\\x{value.hex()}"
        case dict():
            return {_key(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case _:
            return str(value)


def _number(value: Decimal) -> int | float | str:
    if value.is_finite() and abs(value.adjusted()) < _MAX_DIGITS:
        if value.as_tuple().exponent == 0:
            return int(value)
        if Decimal(repr(float(value))) == value:
            return float(value)
    return str(value)


def _rounded(value: int) -> str:
    """From its leading bits alone: converting all of them takes quadratic time."""
    dropped = value.bit_length() - 128
    context = Context(prec=30, Emax=MAX_EMAX)
    return f"{context.multiply(value >> dropped, context.power(2, dropped)):.15e}"


def _key(key: Any) -> str:
    value = plain(key)
    return value if isinstance(value, str) else json.dumps(value)

"""The text of a cell's value, as a person would write it in a CSV file."""

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache

_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
"""The parts of a number format that are shown as they stand, or not at all."""
_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")


def cell_text(value: object, number_format: str, *, calculated: bool) -> str:
    shape = _shape(number_format)
    match value:
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, shape, calculated)
        case datetime() if value.time() == time() and "h" not in shape:
            return value.date().isoformat()
        case datetime():
            return f"{value.date()} {_clock(value.time(), shape)}"
        case date():
            return value.isoformat()
        case time():
            return _clock(value, shape)
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            text = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}"
            return f"{text}:{seconds:02}" if seconds or "s" in shape else text
    text = _CONTROL.sub(lambda found: chr(int(found[1], 16)), str(value))
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


@lru_cache(maxsize=1024)
def _shape(number_format: str) -> str:
    return _LITERALS.sub("", number_format).partition(";")[0].lower()


def _number(value: float, shape: str, calculated: bool) -> str:
    """A format's rounding is not applied, because it would lose what was typed."""
    # Excel keeps 15 digits, and a subtraction such as 100.1 - 100 spoils the last few of those.
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    is_fraction = isinstance(value, float) and not value.is_integer()
    if calculated and is_fraction and math.isclose(float(f"{value:.9g}"), value, rel_tol=1e-12):
        text = f"{value:.9g}"
    number = Decimal(text if value else 0)
    if "%" in shape:
        return f"{number.scaleb(2):f}%"
    if abs(number.adjusted()) > 20:
        return text
    # Zeros alone are the format of a code, such as the postcode 00501.
    return f"{number:f}".zfill(len(shape) if set(shape) == {"0"} else 0)


def _clock(value: time, shape: str) -> str:
    if value.microsecond and ".0" in shape:
        return value.isoformat("milliseconds")
    return value.isoformat("seconds" if value.second or "s" in shape else "minutes")

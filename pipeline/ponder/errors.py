"""The errors that Ponder raises. Each has a stable code and says what to do about it."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError


class PonderError(Exception):
    """The base of Ponder's errors.

    `code` is stable, so a program can test it. `message` says what went wrong and what to do.
    """

    retryable: bool = False
    """Whether the same action may succeed later with nothing changed."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Unavailable(PonderError):
    """A server that Ponder needs cannot be reached."""

    retryable = True


def explain(error: ValidationError, *, most: int = 3) -> str:
    """Name the fields that are wrong. Their values are left out: they may be huge or secret."""
    return explain_faults(error.errors()[:most])


def explain_faults(errors: Sequence[Mapping[str, Any]]) -> str:
    faults = []
    for fault in errors[:3]:
        field = ".".join(str(part)[:60] for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = "there is no such field"
        faults.append(f"{field}: {cause}" if field else cause)
    text = "; ".join(fault.rstrip(".") for fault in faults)
    return text if text.endswith("?") else f"{text}."


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to a mistyped one, or nothing."""
    nearest = get_close_matches(name[:100].lower(), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def job_not_found(job_id: object) -> PonderError:
    return PonderError("job_not_found", f"There is no job {job_id}.")

"""The things that an eval compares: each a mode, with its options, on a model."""

import json
import string
from collections.abc import Callable, Sequence
from typing import Any

from ponder.errors import PonderError
from ponder.records.base import Record
from ponder.records.request import Request
from ponder_service.bulk.eval.questions import short_key
from ponder_service.bulk.files.source import quoted

BASELINE = "plain"
LETTERS = string.ascii_uppercase + string.ascii_lowercase
"""What the report and the charts call the variants."""


class Variant(Record):
    """The fields are those of a request."""

    mode: str
    model: str | None
    """None for the default of an API."""
    options: dict[str, Any]
    tools: list[str]

    @property
    def key(self) -> str:
        return short_key(json.dumps(self.model_dump(), sort_keys=True))


def requested(
    modes: Sequence[str], models: Sequence[str], options: dict[str, Any], tools: Sequence[str]
) -> list[Variant]:
    """Every mode on every model, each model's baseline first."""
    named = [name.strip().lower() for given in modes or ["deliberate"] for name in given.split(",")]
    by_mode = _options_by_mode(list(dict.fromkeys([BASELINE, *named])), options)
    if any(own.get("memory", "off") != "off" for own in by_mode.values()):
        raise PonderError(
            "invalid_request",
            "An eval runs with memory off, or its jobs could recall the expected answers.",
        )
    variants = [
        Variant(
            mode=mode, model=model, options=own, tools=[] if mode == BASELINE else sorted({*tools})
        )
        for model in dict.fromkeys(models) or [None]
        for mode, own in by_mode.items()
    ]
    if len(variants) > len(LETTERS):
        raise PonderError(
            "invalid_request",
            f"That is {len(variants)} pairs of a mode and a model. The limit is {len(LETTERS)}.",
        )
    return variants


def pinned(variants: Sequence[Variant], pin: Callable[[Request], Request]) -> list[Variant]:
    """Refuse what can be refused before any job starts, and give each model its one name."""
    found = {}
    for variant in variants:
        request = pin(Request.parse(variant.model_dump() | {"query": "Any query."}))
        named = variant.model_copy(update={"model": request.model})
        found[named.key] = named
    return list(found.values())


def _options_by_mode(modes: list[str], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    by_mode: dict[str, dict[str, Any]] = {mode: {} for mode in modes}
    prefixes = {mode.replace("-", "_"): mode for mode in modes}
    for given, value in options.items():
        prefix, dot, name = given.partition(".")
        if dot and prefix.lower() in prefixes:
            by_mode[prefixes[prefix.lower()]][name] = value
        elif dot:
            raise PonderError(
                "invalid_request",
                f"The option {quoted(given)} is for no mode of this eval: {', '.join(modes)}.",
            )
        elif len(modes) == 2:
            by_mode[modes[1]][given] = value
        else:
            raise PonderError(
                "invalid_request", f"Say which mode {quoted(given)} is for, as MODE.NAME=VALUE."
            )
    return by_mode

"""The things that an eval compares: each a mode, with its options, on a model."""

import json
import string
from collections.abc import Sequence
from typing import Any

from ponder.errors import PonderError, suggestion
from ponder.records.base import Record
from ponder.records.rehearsal import CannedResult, Rehearsal
from ponder.records.reports.offers import Preview
from ponder.records.request import Request
from ponder.records.tools import match_tool
from ponder_service.backend import Backend
from ponder_service.bulk.eval.questions import short_key
from ponder_service.bulk.files.source import quoted
from ponder_service.terminal import say

BASELINE = "plain"
LETTERS = string.ascii_uppercase + string.ascii_lowercase
"""What the report and the charts call the variants."""


class Variant(Record):
    """Fields of a request."""

    mode: str
    """It may name a version, as `refund@1` does."""
    model: str | None
    """None for the default."""
    options: dict[str, Any]
    tools: list[str]
    output_schema: dict[str, Any] | None = None
    """With one, the answer that is graded is the result's `output`, as JSON."""
    rehearsal: Rehearsal | None = None

    @property
    def terms(self) -> dict[str, Any]:
        """The fields of its requests."""
        return self.model_dump(exclude={"preview"}, exclude_defaults=True) | {
            # A mode that dropped stages to fit its share would not be the mode that was asked for.
            "on_budget": "fail",
            # A remembered job keeps its grade's comment, and a later job could recall the answer.
            "options": self.options | {"memory": "off"},
        }


class PinnedVariant(Variant):
    preview: Preview
    """How the server would run it."""

    @property
    def key(self) -> str:
        """Two share a key only if their jobs would be run alike."""
        return short_key(json.dumps([self.model, self.preview.digest]))


def named_modes(modes: Sequence[str]) -> list[str]:
    return [name.strip().lower() for given in modes or ["deliberate"] for name in given.split(",")]


def requested(
    modes: Sequence[str], models: Sequence[str], options: dict[str, Any], tools: Sequence[str]
) -> list[Variant]:
    """Every mode on every model, each model's baseline first."""
    by_mode = _options_by_mode(list(dict.fromkeys([BASELINE, *named_modes(modes)])), options)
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


def pinned(
    variants: Sequence[Variant],
    backend: Backend,
    *,
    canned: Sequence[CannedResult] = (),
    allow_side_effects: bool = False,
) -> list[PinnedVariant]:
    """Ask the server how each would be run, and refuse what can be refused before any job starts.

    Of variants that would be run alike, only the first is kept.
    """
    found: dict[str, PinnedVariant] = {}
    for variant in variants:
        preview = _preview(variant, backend)
        # Which tools a child gets is known only once it runs.
        own = [c for c in canned if preview.starts_children or any(map(c.is_for, preview.tools))]
        if own or (not allow_side_effects and (preview.tools or preview.starts_children)):
            rehearsal = Rehearsal(canned=own, side_effects=allow_side_effects)
            variant = variant.model_copy(update={"rehearsal": rehearsal})
            preview = _preview(variant, backend)
        if preview.side_effects and not allow_side_effects:
            raise PonderError(
                "side_effects_refused",
                f"The mode {variant.mode} could run tools that have side effects: "
                f"{', '.join(preview.side_effects)}. Give their results with --canned FILE, "
                "or let them run with --allow-side-effects.",
            )
        named = PinnedVariant(**dict(variant) | {"model": preview.model, "preview": preview})
        found.setdefault(named.key, named)
    _check_names(canned, list(found.values()))
    return list(found.values())


def _check_names(canned: Sequence[CannedResult], variants: list[PinnedVariant]) -> None:
    """With a mistyped name, the real tool would run in place of its canned result."""
    previews = [each.preview for each in variants]
    tools = {name for each in previews for name in each.tools}
    real = {name for name in tools if not any(each.is_for(name) for each in canned)}
    for name in dict.fromkeys(each.tool for each in canned if not any(map(each.is_for, tools))):
        cause = f"No mode of this eval has the tool {quoted(name)}, which has a canned result."
        alike = match_tool(name, tools)
        if near := f" Did you mean {alike!r}?" if alike else suggestion(name, real):
            raise PonderError("unknown_tool", cause + near)
        if not any(each.starts_children for each in previews):
            say(cause, "yellow")


def _preview(variant: Variant, backend: Backend) -> Preview:
    return backend.preview(backend.pin(Request.parse(variant.terms | {"query": "Any query."})))


def _options_by_mode(modes: list[str], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """An option for `refund` goes to each of its versions, and one for `refund@2` to that alone."""
    by_mode: dict[str, dict[str, Any]] = {mode: {} for mode in modes}
    for given, value in sorted(options.items(), key=lambda option: "@" in option[0]):
        prefix, dot, name = given.partition(".")
        spelled = {mode: mode.replace("-", "_") for mode in modes}
        meant = [m for m in modes if prefix.lower() in (spelled[m], spelled[m].partition("@")[0])]
        if dot and meant:
            for mode in meant:
                by_mode[mode][name] = value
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

"""Lets a job swap one of a mode's stages for a user's own, by naming its kind in an option."""

from typing import Any, ParamSpec, TypeVar, cast

from pydantic import AfterValidator

from ponder.errors import suggestion
from ponder.reasoning.stage import STAGES, Stage

P = ParamSpec("P")
T = TypeVar("T")


def in_place_of(default: Stage[..., Any]) -> AfterValidator:
    """Checks an option that names a stage with the same parameters as `default`."""
    wanted = list(default.input.model_fields)

    def check(kind: str) -> str:
        alike = [each.kind for each in STAGES.values() if list(each.input.model_fields) == wanted]
        if kind not in alike:
            raise ValueError(
                f"must name a stage of (engine, {', '.join(wanted)}), as {default.kind} is."
                + suggestion(kind, alike)
            )
        return kind

    return AfterValidator(check)


def policy(kind: str, like: Stage[P, T]) -> Stage[P, T]:
    return cast("Stage[P, T]", STAGES[kind])

"""What a fit is asked for, and the eval that runs each of its models alone."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ponder.errors import PonderError
from ponder.reasoning.grading.matching.agreement import require_fields
from ponder.reasoning.grading.statistics import bounds
from ponder.records.base import Body
from ponder.records.routes import MAX_PANEL, ROUTE_NAME, FieldPaths, ModelName, Proportion, Route
from ponder_service.backend import Backend
from ponder_service.bulk.eval.questions import ExamQuestion
from ponder_service.bulk.eval.variants import PinnedVariant, Variant, pinned


class FitTerms(Body):
    """The fields are the command's flags."""

    name: str
    strong: ModelName
    cheap: list[ModelName] = Field(min_length=1, max_length=MAX_PANEL)
    tolerance: float = Field(ge=0.1, le=50)
    confidence: float
    compare: str
    field: FieldPaths
    audit: Proportion | None
    tiebreak: bool

    @property
    def risk(self) -> float:
        return 1 - self.confidence / 100

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not re.fullmatch(ROUTE_NAME, name):
            raise ValueError("use up to 63 letters, digits, _, . and -, and start with a letter")
        return name

    @field_validator("cheap", "field", mode="before")
    @classmethod
    def _split(cls, given: Sequence[str]) -> list[str]:
        names = (name.strip() for each in given for name in each.split(","))
        return list(dict.fromkeys(filter(None, names)))

    @field_validator("tolerance", "confidence", mode="before")
    @classmethod
    def _is_in_percent(cls, given: str) -> str:
        return given.strip().removesuffix("%")

    @field_validator("confidence")
    @classmethod
    def _is_no_share(cls, percent: float) -> float:
        if not 50 < percent < 100:
            raise ValueError("it is a percentage over 50 and under 100, such as 90")
        return percent

    @model_validator(mode="after")
    def _has_a_choice(self) -> Self:
        if self.strong in self.cheap:
            raise ValueError(f"{self.strong!r} is the strong model, so leave it out of --cheap")
        return self

    def variants(
        self, backend: Backend, output_schema: dict[str, Any] | None
    ) -> list[PinnedVariant]:
        """The strong model first. Each is asked just as a job of the route will ask it."""
        require_fields(self.field, output_schema)
        roles: list[dict[str, Any]] = [{"fallback": self.strong}]
        roles += [{"panel": [model], "escalate": False} for model in self.cheap]
        asked = [
            Variant(mode="cascade", model=model, options=own, tools=[], output_schema=output_schema)
            for model, own in zip([self.strong, *self.cheap], roles, strict=True)
        ]
        variants = pinned(asked, backend)
        for model in (name for name in (self.strong, *self.cheap) if not backend.is_priced(name)):
            raise PonderError(
                "unknown_price",
                f"Model {model!r} has no known price, so no saving can be worked out. "
                "Give it input_usd_per_mtok and output_usd_per_mtok in ponder.toml.",
            )
        return variants

    def notes(self, questions: Sequence[ExamQuestion]) -> Iterator[str]:
        """What is worth knowing before the money is spent."""
        if not questions[0].checks:
            yield f"With no expected answers, the promise is to differ little from {self.strong}."
        flawless = bounds.Changes(None, 0, len(questions))
        least = bounds.questions_needed(flawless, self.tolerance / 100, self.risk) or 0
        if len(questions) < least:
            yield f"A cascade that only equals {self.strong} needs {least:,} questions to pass."

    def eval_name(self, given: str | None, last: Route | None) -> str:
        """A refit reuses the last one's answers, unless audits have shown them out of date."""
        if not (last and last.broken_at):
            return given or (last and last.measured.eval) or f"fit-{self.name}"
        if given and given == last.measured.eval:
            raise PonderError(
                "invalid_request",
                f"The route has broken since the answers in the eval {given!r} were given. "
                "Leave out --eval, so that every question is asked afresh.",
            )
        return given or f"fit-{self.name}@{last.version + 1}"

"""A cascade's models, and the route that a fit makes of them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ponder.records.base import Body, Record

MAX_PANEL = 8
ROUTE_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"
ROUTE_REFERENCE = rf"^{ROUTE_NAME}(@[1-9][0-9]{{0,8}})?$"
"""A name, which means its newest version, or a name and a version."""

Answerer = Literal["panel", "tiebreaker", "fallback"]
Marks = Literal["expected", "model-labelled", "none"]
ModelName = Annotated[str, Field(min_length=1, max_length=500)]
FieldPaths = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)]
Proportion = Annotated[float, Field(ge=0, le=1)]


class Lineup(Record):
    """Whom a cascade asks, and how it compares their answers."""

    panel: list[ModelName] = Field(default_factory=list, max_length=MAX_PANEL)
    """Are asked side by side. If they all agree, that is the answer."""
    staggered: bool = False
    """Whether those after the first two are asked one at a time, for as long as all agree."""
    tiebreaker: ModelName | None = None
    """Is asked if they do not agree. If it makes a majority, that is the answer."""
    fallback: ModelName | None = None
    """Answers otherwise."""
    compare: str = Field("auto", max_length=200)
    fields: FieldPaths = Field(default_factory=list)
    """Of answers in JSON, the only fields that must agree."""

    @property
    def opening(self) -> list[str]:
        """Those that are always asked."""
        return self.panel[:2] if self.staggered else self.panel

    @property
    def cheap(self) -> list[str]:
        return [*self.panel, *filter(None, [self.tiebreaker])]

    @property
    def named(self) -> list[str]:
        return [*self.cheap, *filter(None, [self.fallback])]

    @property
    def described(self) -> str:
        """Such as `a + b, tiebreak c, else strong`."""
        if not self.panel:
            return f"{self.fallback} alone"
        if len(self.panel) == 1:
            return f"{self.panel[0]} unchecked"
        later = [f"confirm {model}" for model in self.panel[len(self.opening) :]]
        later += [f"tiebreak {self.tiebreaker}"] if self.tiebreaker else []
        return ", ".join([" + ".join(self.opening), *later, f"else {self.fallback}"])

    def settler(self, votes: int) -> Answerer:
        """Who answered, if that many votes made a majority."""
        return "tiebreaker" if votes > len(self.panel) else "panel"

    @model_validator(mode="after")
    def _has_independent_voters(self) -> Self:
        if len(set(self.cheap)) < len(self.cheap):
            raise ValueError("a model may vote only once, because it would agree with itself")
        if self.tiebreaker and (self.staggered or len(self.panel) < 2):
            raise ValueError("a tiebreaker needs a panel of two or more, which is not staggered")
        return self


class Measurements(Body):
    """What a fit found on its questions."""

    questions: int = Field(ge=1)
    eval: str | None = Field(None, max_length=255)
    """The name under which the fit's jobs were run."""
    marks: Marks
    """What told a right answer from a wrong one. With `none`, the promise is about disagreement."""
    cost_share: float = Field(ge=0)
    """Of what the fallback alone cost."""
    accuracy: dict[Answerer, Proportion] = Field(default_factory=dict)
    """By who answered."""
    fallback_accuracy: Proportion | None = None
    """On all the questions."""
    allowed_disagreement: Proportion
    """The share of all answers that may differ from the fallback's while the promise holds."""
    fallback_usd_per_token: float | None = Field(None, ge=0, le=1_000_000)
    """What the fallback cost for each token of the opening votes, where it was not needed."""


class NewRoute(Lineup, Body):
    """The outcome of a fit, which becomes the next version of a route."""

    name: str = Field(pattern=f"^{ROUTE_NAME}$")
    fallback: ModelName
    tolerance: float = Field(gt=0, le=50)
    """The most that the route promises to lose against its fallback, in points."""
    confidence: float = Field(gt=50, lt=100)
    """Of that promise, in percent."""
    measured: Measurements
    audit: Proportion | None = None
    """The share of jobs whose cheap answer the fallback checks. By default, as it was."""


class RouteChange(Body):
    audit: Proportion


class Route(Lineup):
    """One version of a fitted cascade."""

    name: str
    version: int
    fallback: str
    tolerance: float
    confidence: float
    measured: Measurements
    audit: float
    models: dict[str, str]
    """What each of its names stood for when it was fitted."""
    stale: list[str]
    """The names that now stand for something else."""
    broken_at: datetime | None
    """When its audits showed that the promise no longer holds."""
    created_at: datetime

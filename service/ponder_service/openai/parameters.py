"""The parameters that both of OpenAI's protocols share, and those that a job keeps."""

from decimal import Decimal
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ponder.errors import PonderError
from ponder.records.job import Job

KEPT = "openai"
"""The key of `KeptTerms` in a job's metadata."""

_EXTRAS = {"options", "tools", "budget_usd", "on_budget", "deadline_seconds", "priority"}
_EXTRAS |= {"task_id", "agent_id", "user"}

T = TypeVar("T")
Many = Annotated[list[T], Field(fail_fast=True)]
"""Checked only up to its first fault. To describe thousands would hold up the event loop."""


class Asked(BaseModel):
    """A parameter that is neither a field nor harmless is refused by name."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    harmless: ClassVar[dict[str, tuple[Any, ...] | None]] = {
        "top_logprobs": (0,),
        **dict.fromkeys(("store", "service_tier", "safety_identifier", "prompt_cache_key")),
        "prompt_cache_retention": None,
    }
    """The values, or with None any, that change nothing in the result."""

    model: str = Field(max_length=500)
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    tools: Many[dict[str, Any]] | None = None
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = True
    metadata: dict[str, Any] | None = None
    user: str | None = None
    ponder: dict[str, Any] = Field(default_factory=dict)
    """Fields of `POST /v1/jobs`, such as `budget_usd`."""

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            allowed = self.harmless.get(name, ())
            if value not in (None, [], {}) and allowed is not None and value not in allowed:
                raise unsupported(name)
        for name in sorted(self.ponder.keys() - _EXTRAS):
            raise unsupported(f"ponder.{name}")
        if any(tool.get("type") != "function" for tool in self.tools or ()):
            raise unsupported("tools", "Only functions can be tools.")
        return self


class Retrievable(BaseModel):
    """The parameters of a response that shape it again when it is retrieved."""

    max_output_tokens: int | None = Field(None, ge=1)
    parallel_tool_calls: bool | None = True
    background: bool | None = False


class KeptTerms(Retrievable):
    """What a later turn or a retrieval needs of the request that began a job."""

    instructed: bool = False
    """Whether its first message came from `instructions`."""
    function: str | None = None
    """Its output is the arguments of a call of this."""
    chooses: bool = False
    """Whether its output is a call of one of several functions."""
    from_file: bool = False
    """Whether it was a line of a file, whose results show the text of its reply."""
    stops: list[str] = Field(default_factory=list)
    """Kept only for such a line. A request to the route has its own."""
    budget_usd: Decimal | None = None
    """As the caller gave it, where the job has only what its parent left of that."""

    @classmethod
    def of(cls, job: Job) -> Self:
        """A job's metadata is its submitter's, who may have put anything under that key."""
        try:
            return cls.model_validate(job.metadata.get(KEPT, {}))
        except ValidationError:
            return cls()

    @property
    def ends_in_a_call(self) -> bool:
        return self.chooses or self.function is not None


def unsupported(name: str, why: str = "Ignoring it would change the result.") -> PonderError:
    return PonderError("unsupported_parameter", f"{name[:60]}: Ponder cannot honour this. {why}")

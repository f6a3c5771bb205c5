"""What every record is built from."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
)

from ponder.errors import PonderError, explain
from ponder.records.text import storable

Usd = Annotated[Decimal, PlainSerializer(float, when_used="json")]
"""Exact in Python and SQL, and a plain number in JSON."""


class Record(BaseModel):
    """An immutable value that can be stored as JSON."""

    model_config = ConfigDict(frozen=True)


Budget = Annotated[
    Decimal, Field(ge=0, le=1_000_000_000), AfterValidator(lambda usd: round(usd, 12))
]


class Body(Record):
    """What a caller sends. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(storable(fields))
        except ValidationError as error:
            raise PonderError("invalid_request", explain(error)) from None
        except RecursionError:
            raise PonderError("invalid_request", "The request is nested too deeply.") from None


class Fault(Record):
    """Why a job failed or waits."""

    code: str
    message: str
    stage: str | None = None

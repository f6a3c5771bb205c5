"""The base of stage outputs that are also steps in the chain."""

from typing import Any, Self

from ponder.records.base import Record
from ponder.records.step import Step


class Finding(Record):
    step_number: int = 0
    """The step that records it, by which later steps cite it. 0 if that is another job's."""

    def recorded_as(self, step: Step) -> Self:
        return self.model_copy(update={"step_number": step.number})

    def step_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"step_number"})

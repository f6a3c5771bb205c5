"""A request in either of OpenAI's protocols, and the job that it asks for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

from ponder.errors import PonderError
from ponder.reasoning.strategy import STRATEGIES, Effort
from ponder.records.job import Job
from ponder.records.request import Request, Task, Terms
from ponder.records.tools import ToolDefinition
from ponder_service.openai.functions import Functions
from ponder_service.openai.items import INSTRUCTING, Item, Said, messages_of
from ponder_service.openai.parameters import KEPT, Asked, KeptTerms, unsupported

ROUTE_PREFIX = "ponder/route/"

_SAMPLING = ("temperature", "top_p", "reasoning_effort")


@dataclass(frozen=True)
class Order:
    asked: Asked
    models: list[str] | None
    """Those that the tenant is offered. With None, whoever submits the job checks its names."""
    items: list[Item]
    form: dict[str, Any] | None
    effort: Effort | None
    instructions: str = ""
    previous: UUID | None = None
    """The job whose conversation the items follow."""
    quoted: UUID | None = None
    """The last job from which the items took text by a reference."""
    kept: KeptTerms = field(default_factory=KeptTerms)
    attended: bool = True
    """Whether the caller stays to run its functions."""

    def request(self, earlier: Sequence[Item], repeatable: Collection[str] = ()) -> Request:
        """The caller's tools that are `repeatable` do not count as having side effects."""
        asked, functions = self.asked, self._functions
        if not isinstance(own := asked.ponder.get("tools", []), list):
            raise PonderError("invalid_request", "ponder.tools: it must be a list.")
        offered = [
            ({"safety": "idempotent"} if each.name in repeatable else {})
            | each.model_dump(exclude_unset=True)
            for each in functions.offered
        ]
        note = [Said("system", functions.note)] if functions.outputs else []
        kept = self.kept.model_copy(update=functions.kept | {"instructed": bool(self.instructions)})
        noted = kept.model_dump(mode="json", exclude_defaults=True)
        mode, model = self._mode_and_model
        fields = {
            "messages": messages_of(
                [Said("system", self.instructions), *earlier, *self.items, *note]
            ),
            "mode": mode,
            "model": model,
            "tools": [] if asked.tool_choice == "none" else [*own, *offered],
            "output_schema": self._schema,
            "options": self._options,
            "metadata": (asked.metadata or {}) | ({KEPT: noted} if noted else {}),
            # A shaped answer is written after the answer itself, and sent whole.
            "stream_answer": bool(asked.stream) and self._schema is None,
        }
        return Request.parse(
            dict.fromkeys(("user", "agent_id"), asked.user or None) | asked.ponder | fields
        )

    def changes(self, job: Job, task: Task) -> bool:
        """Whether it asks for other than the job does. What it leaves out counts as unchanged."""
        (mode, model), functions = self._mode_and_model, self._functions
        said = [each for each in self.items if isinstance(each, Said) and each.role in INSTRUCTING]
        told = {"", *(each.text for each in task.history if each.role in INSTRUCTING)}
        sampling = {name: value for name, value in self._options.items() if name in _SAMPLING}
        ending = KeptTerms.of(job).model_dump(include=set(functions.kept))
        same_tools = _shapes(functions.offered) == _shapes(task.tools) and functions.kept == ending
        shaped = self.form is not None or bool(functions.outputs)
        return (
            not told >= {self.instructions, *(each.content for each in said)}
            or mode != job.mode
            or model not in (None, job.model)
            or any(job.options.get(name) != value for name, value in sampling.items())
            or self.asked.tool_choice == "none"
            or (self.asked.tools is not None and not same_tools)
            or (shaped and self._schema != task.output_schema)
        )

    @property
    def budget(self) -> Decimal | None:
        return Terms.parse({"budget_usd": self.asked.ponder.get("budget_usd")}).budget_usd

    @cached_property
    def _mode_and_model(self) -> tuple[str, str | None]:
        name = self.asked.model
        if name.startswith(ROUTE_PREFIX):
            return "cascade", None
        mode, _, model = name.removeprefix("ponder/").partition(":")
        if name.startswith("ponder/") and (self.models is None or mode in STRATEGIES):
            return mode, model or None
        if self.models is None or name in self.models:
            return "deliberate", name
        advice = "Name ponder/MODE or ponder/MODE:MODEL, from /v1/models, or ponder/route/NAME."
        raise PonderError("model_not_found", f"model: {name!r} is not offered. {advice}")

    @cached_property
    def _functions(self) -> Functions:
        uses_tools = self.attended and STRATEGIES[self._mode_and_model[0]].uses_tools
        return Functions.of(self.asked, uses_tools=uses_tools)

    @cached_property
    def _schema(self) -> dict[str, Any] | None:
        if self._functions.outputs:  # A format is for text, and this reply will have none.
            return self._functions.schema
        match self.form:
            case None | {"type": "text"}:
                return None
            case {"type": "json_object"}:
                return {"type": "object"}
            case {"json_schema": {"schema": dict(schema)}} | {"schema": dict(schema)}:
                return schema
        raise unsupported(
            "response_format", "It may be text, json_object, or json_schema with a schema."
        )

    @cached_property
    def _options(self) -> dict[str, Any]:
        if not isinstance(own := self.asked.ponder.get("options", {}), dict):
            raise PonderError("invalid_request", "ponder.options: it must be an object.")
        # Clients send a top_p of 1 unasked, and some models refuse any beside a temperature.
        top_p = None if self.asked.top_p == 1 else self.asked.top_p
        given = zip(_SAMPLING, (self.asked.temperature, top_p, self.effort), strict=True)
        if self.asked.model.startswith(ROUTE_PREFIX):
            own = own | {"route": self.asked.model.removeprefix(ROUTE_PREFIX)}
        return {name: value for name, value in given if value is not None} | own


def _shapes(tools: Sequence[str | ToolDefinition]) -> dict[str, Any]:
    defined = (each for each in tools if isinstance(each, ToolDefinition))
    return {each.name: (each.description, each.parameters) for each in defined}

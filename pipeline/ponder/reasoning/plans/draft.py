"""Checks a model's plan before any of it runs, and makes sound steps of it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ponder.errors import suggestion
from ponder.reasoning.fields import lines
from ponder.reasoning.plans.dependencies import arrange
from ponder.reasoning.plans.plan import PlanStep
from ponder.reasoning.plans.references import near_misses, steps_named_in
from ponder.reasoning.plans.reply import PlanReply, StepReply
from ponder.records.schemas.parameters import fit_arguments, require_valid
from ponder.records.tools import ToolInfo, match_tool

_LIKE_A_TOOL = re.compile(r"\w++\.\w++|\w[^\W_]*+_\w++")


class Draft:
    def __init__(
        self, reply: PlanReply, tools: Sequence[ToolInfo], completed: Sequence[PlanStep]
    ) -> None:
        """The `completed` steps of an earlier plan stay, unless the reply takes their IDs."""
        self.reply = reply
        self._tools = {tool.name: tool for tool in tools}
        taken = [step.id for step in reply.steps]
        self._kept = [step for step in completed if step.id not in taken]
        self._ids = [*(step.id for step in self._kept), *taken]
        self.graph = arrange(
            [(step.id, []) for step in self._kept]
            + [(step.id, self._needs(step)) for step in reply.steps]
        )

    @property
    def defects(self) -> list[str]:
        return list(dict.fromkeys([*self.graph.defects, *self.obstacles]))

    @cached_property
    def obstacles(self) -> list[str]:
        """The defects that code may not repair by a guess, because tools would act on it."""
        if not self._tools:
            return []
        ids = self.graph.ids
        repeated = {id for id in self._ids if id and self._ids.count(id) > 1}
        found = [*(f"Several steps have the ID {id}." for id in sorted(repeated)), *self.graph.lost]
        for id, step in zip(ids[len(self._kept) :], self.reply.steps, strict=True):
            name = self._tool_of(step)
            if name and name not in self._tools:
                near = suggestion(name, self._tools)
                found.append(f"Step {id} calls {name[:200]}, which is not a tool.{near}")
            elif name:
                found += [f"Step {id} calls {name} {fault}." for fault in self._faults(step, name)]
        unknown = set(steps_named_in(getattr(self.reply, "result", {}), ids)) - set(ids)
        return found + [f"The result refers to {id}, which is unknown." for id in sorted(unknown)]

    def require_sound(self) -> None:
        if obstacles := self.obstacles:
            raise ValueError(" ".join(["the plan cannot be carried out.", *obstacles[:10]]))

    def steps(self) -> list[PlanStep]:
        fields = [step.model_dump() for step in self._kept]
        fields += [step.model_dump() | {"tool": self._tool_of(step)} for step in self.reply.steps]
        ids, needs = self.graph.ids, self.graph.dependencies
        return [
            PlanStep(**fields[at] | {"id": ids[at], "order": order, "dependencies": needs[at]})
            for order, at in enumerate(self.graph.order, 1)
        ]

    def _faults(self, step: StepReply, tool: str) -> Iterator[str]:
        """Arguments that refer to results can be checked in full only once those exist."""
        schema = self._tools[tool].parameters
        for written in near_misses(step.parameters, self._ids):
            yield f"with {written[:100]}, which is not a reference such as $1.items[0].id$"
        if missing := [each for each in schema.get("required", ()) if each not in step.parameters]:
            yield f"without {', '.join(missing)}"
        elif not any(steps_named_in(step.parameters, self._ids)):
            try:
                require_valid(schema, fit_arguments(schema, step.parameters))
            except ValueError as error:
                yield f"with bad arguments: {error}"

    def _needs(self, step: StepReply) -> list[str]:
        referred = steps_named_in(step.parameters, self._ids) if self._tools else ()
        return list(dict.fromkeys([*step.dependencies, *referred]))

    def _tool_of(self, step: StepReply) -> str | None:
        """Models also name the tool as the step's action."""
        for named in lines(getattr(step, "tool", None))[:1]:
            return match_tool(named, self._tools) or named
        meant_as_one = self._tools and step.parameters and _LIKE_A_TOOL.fullmatch(step.action)
        return match_tool(step.action, self._tools) or (step.action if meant_as_one else None)

"""Runs one tool for a strategy."""

from collections.abc import Iterable, Sequence
from typing import Any

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.finding import Finding
from ponder.reasoning.stage import stage
from ponder.records.result import PathEntry
from ponder.records.schemas.parameters import fit_arguments
from ponder.records.tools import Action, ToolInfo, ToolResult, match_tool, shown


class Observation(Finding):
    asked: Action
    action: Action
    """As it was run."""
    success: bool
    value: Any = None
    error: str | None = None
    remark: str = ""
    """What the model should know besides the result."""
    call_step_number: int

    @classmethod
    def of(cls, result: ToolResult, asked: Action, remark: str = "") -> "Observation":
        return cls(
            **{name: getattr(result, name) for name in ("action", "success", "value", "error")},
            asked=asked,
            remark=remark,
            call_step_number=result.call_step.number,
            step_number=result.result_step.number,
        )

    @property
    def text(self) -> str:
        outcome = shown(self.value) if self.success else f"Error: {self.error}"
        return f"{outcome}\n({self.remark})" if self.remark else outcome

    def note(self) -> str:
        return f"[{self.step_number}] Result of {self.action}: {self.text}"

    def path_entries(self) -> list[PathEntry]:
        return [
            PathEntry(step_number=self.call_step_number, type="action", content=str(self.action)),
            PathEntry(step_number=self.step_number, type="observation", content=self.text),
        ]


@stage("tool")
def use_tool(
    engine: ReasoningEngine,
    action: Action,
    *,
    earlier: Sequence[Observation] = (),
    before: Sequence[Observation] = (),
    sources: Sequence[int] = (),
) -> Observation:
    """Point out a repeat of an `earlier` action. Redo no effect that is there or in `before`."""
    info, exact = exactly(engine, action)
    alike = repeats(earlier, action, exact)
    done = succeeded([*alike, *repeats(before, action, exact)])
    if done and (info is None or info.safety == "effect"):
        remark = "You already did exactly this. It has side effects, so it was not run again."
        return reuse(engine, done, remark, sources)
    result = engine.call_tool(action.tool, action.arguments, sources=sources)
    remarks = []
    other = succeeded(each for each in before if each.action.tool == exact.tool)
    if other and info and info.safety == "effect" and result.success:
        remarks.append(
            f"An earlier attempt also ran {info.name}, in step {other.call_step_number}."
        )
        engine.add_notice("effect_repeated", remarks[-1])
    if alike:
        remarks.append("You have repeated an identical action. Try another, or give your answer.")
    if result.success and result.action != exact:
        remarks.append(f"A person changed this to {result.action} before it ran.")
    return Observation.of(result, exact, " ".join(remarks))


def repeats(earlier: Iterable[Observation], *spellings: Action) -> list[Observation]:
    sought = list(map(vars, spellings))  # Records are slow to compare.
    return [each for each in earlier if vars(each.asked) in sought or vars(each.action) in sought]


def succeeded(observations: Iterable[Observation]) -> Observation | None:
    return next((each for each in observations if each.success), None)


def reuse(
    engine: ReasoningEngine, done: Observation, remark: str, sources: Sequence[int]
) -> Observation:
    engine.add_step(
        "notice",
        f"The result in step {done.step_number} stands, and {done.action.tool} was not run again.",
        data={"code": "result_reused"},
        sources=[*sources, done.step_number],
        summary="Notice: result_reused.",
    )
    return done.model_copy(update={"remark": remark})


def exactly(engine: ReasoningEngine, action: Action) -> tuple[ToolInfo | None, Action]:
    """The action as the executor will read it, so that two spellings of it compare equal."""
    tools = {tool.name: tool for tool in engine.get_available_tools()}
    if (name := match_tool(action.tool, tools)) is None:
        return None, action
    try:
        arguments = fit_arguments(tools[name].parameters, action.arguments)
    except ValueError:
        return tools[name], action
    return tools[name], Action(tool=name, arguments=arguments)

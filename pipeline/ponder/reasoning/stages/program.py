"""Has the model write a program, and runs it in the sandbox."""

import json
import re
from contextlib import suppress
from textwrap import dedent
from typing import Any

from pydantic import Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.finding import Finding
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import PathEntry
from ponder.records.tools import as_text, shown

_FENCED = re.compile(
    r"^[ \t]*```[ \t]*+(\w*+)[^\n]*+\n(.*?)(?:^[ \t]*```|`{1,3}\s*\Z|\Z)", re.M | re.S
)
_AFTERTHOUGHT = re.compile(r"(?<=\n```\n)(?=[^`]{0,300}?\b(?:example|usage|instance)\b)", re.I)
"""Prose after a program which brings in a block that is no part of it."""
_TAGGED = re.compile(r"<(code|python)>(.*?)(?:</\1|\Z)", re.DOTALL)
_NO_VALUE = "The program gave no value. Leave the answer in a variable named ans."


class ProgramSource(Finding):
    code: str


class ProgramStep(Finding):
    line: int
    code: str
    values: dict[str, Any]
    """Of the variables that it set."""
    depends_on: list[int]
    """The lines of earlier statements."""

    @property
    def text(self) -> str:
        values = ", ".join(f"{name} = {json.dumps(v)}" for name, v in self.values.items())
        return f"{self.code}  # {values}" if values else self.code


class ProgramRun(Record):
    value: Any = None
    error: str | None = None
    steps: list[ProgramStep] = Field(default_factory=list)
    call_step_number: int
    step_number: int

    @property
    def answer(self) -> str:
        """Float arithmetic gives 42.0 for 42, and 0.30000000000000004 for 0.3."""
        return f"{self.value:.15g}" if isinstance(self.value, float) else as_text(self.value)

    def path_entries(self, source: ProgramSource) -> list[PathEntry]:
        seen = self.error or shown(self.answer)
        return [
            PathEntry(step_number=self.call_step_number, type="action", content=source.code),
            PathEntry(step_number=self.step_number, type="observation", content=seen),
            *(
                PathEntry(step_number=s.step_number, type="thought", content=s.text)
                for s in self.steps
            ),
        ]


@stage("program", phase="problem_decomposition")
def write_program(
    engine: ReasoningEngine,
    task: Task,
    failed: ProgramSource | None = None,
    run: ProgramRun | None = None,
) -> ProgramSource:
    """Given a program that `failed`, and its `run`, write a repair."""
    notes = [f"```python\n{failed.code}\n```\nThis failed: {run.error}"] if failed and run else []
    prompt = compose("program", task, notes=notes, repair=bool(notes))
    code = code_in(engine.call_llm(prompt, temperature=0.4 if notes else 0, max_tokens=2048))
    sources = [run.step_number] if run else []
    step = engine.add_thinking(
        code, data={"tools": ["program"]}, sources=sources, summary="Wrote a program."
    )
    return ProgramSource(code=code).recorded_as(step)


@stage("sandbox")
def run_program(engine: ReasoningEngine, source: ProgramSource, confidence: float) -> ProgramRun:
    result = engine.run_python(source.code, sources=[source.step_number])
    numbers = {
        "call_step_number": result.call_step.number,
        "step_number": result.result_step.number,
    }
    if not (result.success and isinstance(result.value, dict)) or result.value["value"] is None:
        return ProgramRun(error=result.error or _NO_VALUE, **numbers)

    by_line: dict[int, int] = {}
    statements = []
    for statement in map(ProgramStep.model_validate, result.value["steps"]):
        rests_on = [by_line[line] for line in statement.depends_on if line in by_line]
        step = engine.add_step(
            "program_step",
            statement.text,
            data=statement.step_data() | {"tool": result.action.tool},
            sources=rests_on or [result.result_step.number],
            summary=f"Ran line {statement.line}.",
        )
        by_line[statement.line] = step.number
        statements.append(statement.recorded_as(step))
    run = ProgramRun(value=result.value["value"], steps=statements, **numbers)
    engine.add_synthesis(
        run.answer,
        data={"confidence": confidence},
        sources=[run.step_number, *(each.step_number for each in statements[-1:])],
        summary="Answered with the program's value.",
    )
    return run


def code_in(reply: str) -> str:
    """The program in a reply, which may be bare, fenced, tagged or inside JSON."""
    reply = reply.replace("\r\n", "\n")
    with suppress(ValueError, RecursionError):
        match json.loads(reply):
            case {"program": str(inner)} | {"code": str(inner)}:
                reply = inner
    fenced = _FENCED.findall(_AFTERTHOUGHT.split(reply)[0] if reply.count("```") > 2 else reply)
    blocks = [code for language, code in fenced if language.lower().startswith("py")]
    blocks = blocks or [code for language, code in fenced if not language and code.strip()][:1]
    blocks = blocks or [code for _, code in _TAGGED.findall(reply)]
    # A prompt or a stop sequence may have taken the opening mark, and left the closing one.
    bare = re.sub(r"\n?(?:```|</code>?|</python>?)\s*\Z", "", reply)
    return "\n\n".join(dedent(block).strip() for block in blocks or [bare])

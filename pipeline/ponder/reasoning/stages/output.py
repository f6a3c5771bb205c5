"""Restates an answer in the shape of the caller's JSON Schema."""

import json
from functools import lru_cache
from typing import Any, ClassVar, Self

from pydantic import RootModel, model_validator

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.schemas.json_schema import violation, without_nullable


class Output(Record):
    value: Any


@stage("output")
def shape_output(engine: ReasoningEngine, task: Task, answer: str) -> Output:
    prompt = compose("output", task, notes=[f"Answer: {answer}"])
    reply = reply_under(json.dumps(task.output_schema))
    output = Output(value=engine.call_llm(prompt, reply, temperature=0, max_tokens=8192).root)
    text = json.dumps(output.value, ensure_ascii=False)
    engine.add_synthesis(text, data=output, sources=[], summary="Shaped the answer as asked.")
    return output


@lru_cache(maxsize=256)
def reply_under(schema: str) -> type[RootModel[Any]]:
    class OutputReply(RootModel[Any]):
        given_schema: ClassVar[dict[str, Any]] = without_nullable(json.loads(schema))

        @model_validator(mode="after")
        def _fits(self) -> Self:
            if fault := violation(self.given_schema, self.root):
                raise ValueError(fault)
            return self

    return OutputReply

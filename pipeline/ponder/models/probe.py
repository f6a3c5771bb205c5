"""Finds out what a model can do, with a few short calls that no ledger records."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from typing import Literal

from pydantic import BaseModel

from ponder.errors import PonderError
from ponder.media.intake import take_in
from ponder.models.catalog import Catalog, Target
from ponder.models.failures import REFUSALS, CallFailed
from ponder.models.replies.reader import read_reply
from ponder.models.requests.attempts import Attempt, Question, build
from ponder.models.requests.retries import Course, Miss
from ponder.models.transport.completion import Completion
from ponder.models.transport.gateway import Gateway
from ponder.reasoning.fields import TextReply
from ponder.reasoning.move import Exchange, MoveReply
from ponder.reasoning.prompts import Prompt, compose, instruct
from ponder.records.messages.parts import FilePart, FileSource, TextPart
from ponder.records.request import Task
from ponder.records.text import counted
from ponder.records.tools import ToolInfo
from ponder.redaction import scrubbed

Level = Literal["ok", "warning", "error"]
Verdict = tuple[Level, str]

_ANSWER_TOKENS = 300
_LOCKER = ToolInfo(
    name="locker_code",
    description="Gives the code of a locker.",
    parameters={"type": "object", "properties": {"locker": {"type": "integer"}}},
    kind="caller",
    safety="read",
    approval=False,
)


class ProbeReply(BaseModel):
    city: str


def greeting(catalog: Catalog, target: Target) -> Attempt:
    """The least that can be asked. Making it refuses an entry that no request could meet."""
    prompt = instruct("Answer in one word.", Task(query="Are you there?"))
    question = Question(target.name, prompt, TextReply, 0, _ANSWER_TOKENS)
    return build(catalog.resolve(target), question, ())


@dataclass
class Probe:
    catalog: Catalog
    gateway: Gateway
    name: str
    _replies: list[Completion] = field(default_factory=list)
    _refusals: dict[str, float] = field(default_factory=dict)

    def verdicts(self) -> Iterator[tuple[str, Verdict]]:
        """If the first call fails, no other feature is tried."""
        checks: dict[str, Callable[[], Verdict]] = {
            "schema": self._schema,
            "tools": self._tools,
            "thinking": self._thinking,
            "images": self._images,
            "usage": self._usage,
            "price": self._price,
        }
        for feature, check in checks.items():
            try:
                yield feature, check()
            except PonderError as error:
                if not self._replies:
                    yield "connection", ("error", error.message + self._address(Target(self.name)))
                    break
                yield feature, ("warning", error.message)
        for target in self.catalog.targets(self.name):
            if target.endpoint:
                yield f"endpoint {target.endpoint}", self._endpoint(target)

    def _endpoint(self, target: Target) -> Verdict:
        try:
            self.gateway.send(greeting(self.catalog, target), {}).result()
        except PonderError as error:
            if error.code not in REFUSALS:
                return "error", error.message + self._address(target)
        return "ok", "It answered."

    def _address(self, target: Target) -> str:
        base = self.catalog.profile(target).entry.api_base
        return f" Its api_base is {scrubbed(base)}." if base else ""

    def _schema(self) -> Verdict:
        prompt = instruct("Answer.", Task(query="What is the capital of France?"))
        attempt, reply = self._ask(prompt, ProbeReply)
        read_reply(reply.text, reply.finish_reason, ProbeReply)
        if attempt.response_format:
            return "ok", f"It takes the response format {attempt.response_format['type']}."
        return "warning", "It takes no response format, but wrote the shape when asked in words."

    def _tools(self) -> Verdict:
        def turn(trail: Sequence[Exchange]) -> tuple[Attempt, Completion]:
            task = Task(query="What is the code of locker 7?")
            prompt = compose("react", task, tools=[_LOCKER], trail=trail, turns_left=1, done=())
            return self._ask(prompt, MoveReply)

        attempt, reply = turn([])
        move = read_reply(reply.text, reply.finish_reason, MoveReply)
        if not move.actions:
            return "warning", "It was offered a tool that it needed, and called none."
        told = {"actions": move.actions, "observations": ["4815"] * len(move.actions)}
        _, answer = turn([Exchange(thought=move.thought or "", state=reply.state, **told)])
        if "4815" not in answer.text:
            return "warning", "It called a tool, and did not answer from the result."
        how = "natively" if attempt.tools else "in text"
        state = " Its reasoning state went back with the result." if reply.state else ""
        return "ok", f"It called a tool {how}, and used the result.{state}"

    def _thinking(self) -> Verdict:
        tokens = sum(each.usage.reasoning_tokens for each in self._replies if each.usage)
        if any(each.thinking for each in self._replies):
            return "ok", "It thinks, and shows its thinking."
        if tokens:
            return "ok", f"It thinks, for {counted(tokens, 'token')} here, and shows none of it."
        if self.catalog.profile(Target(self.name)).parameters.thinking_room:
            return "warning", "Its entry asks for thinking, and its replies had no sign of any."
        return "ok", "It did not think before it replied."

    def _images(self) -> Verdict:
        from PIL import Image

        Image.new("RGB", (64, 64), "red").save(picture := BytesIO(), "PNG")
        file = FileSource(file_data=b64encode(picture.getvalue()).decode(), filename="an image")
        [upload] = take_in([FilePart(type="file", file=file)])
        if why := self.catalog.blind_spot(self.name, [upload.attachment]):
            return "warning", why
        query = "What colour is this image?"
        task = Task(query=query, parts=[upload.attachment, TextPart(text=query)])
        files = {upload.attachment.digest: picture.getvalue()}
        _, reply = self._ask(instruct("Answer in one word.", task), TextReply, files)
        if re.search(r"\bred\b", reply.text, re.IGNORECASE):
            return "ok", "It named the colour of an image."
        return "warning", f"It took a red image, and called it {json.dumps(reply.text[:60])}."

    def _usage(self) -> Verdict:
        usages = [each.usage for each in self._replies if each.usage]
        if len(usages) < len(self._replies):
            return "warning", "It does not always report its tokens, so costs will be unknown."
        tokens = sum(usage.input_tokens + usage.output_tokens for usage in usages)
        return "ok", f"It reported {counted(tokens, 'token')} for {counted(len(usages), 'call')}."

    def _price(self) -> Verdict:
        costs = [each.cost_usd for each in self._replies if each.cost_usd is not None]
        spent = f"These calls cost ${sum(costs):.6f}. " if len(costs) == len(self._replies) else ""
        if self.catalog.price(self.name):
            return ("ok", spent.strip()) if spent else ("warning", "Some calls' costs are unknown.")
        return "warning", (
            f"{spent}It has no price, so it cannot run under a budget. "
            "Set input_usd_per_mtok and output_usd_per_mtok in ponder.toml."
        )

    def _ask(
        self, prompt: Prompt, shape: type[BaseModel], files: Mapping[str, bytes] | None = None
    ) -> tuple[Attempt, Completion]:
        """It asks again only without something that was refused, as a job would."""
        question = Question(self.name, prompt, shape, 0, _ANSWER_TOKENS)
        course = Course(self.catalog, question, "", [], self._refusals)
        while True:
            attempt = course.next_attempt()
            try:
                self._replies.append(self.gateway.send(attempt, {}, files=files).result())
                return attempt, self._replies[-1]
            except CallFailed as error:
                if error.code not in REFUSALS:
                    raise
                miss = Miss(attempt.model.target, error.code, error.message)
                course.missed(miss, lasting=error.lasting)

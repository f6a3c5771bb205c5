"""Words what a stage asks of models, and names each question so that a rerun finds its reply."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, TypeVar

from pydantic import BaseModel

from ponder.models.requests.attempts import Question
from ponder.models.requests.digests import digest_of
from ponder.models.transport.completion import Completion
from ponder.reasoning.prompts import Prompt
from ponder.reasoning.prompts.transcript import Transcript
from ponder.records.messages.dialogue import Dialogue
from ponder.records.messages.message import PromptMessage
from ponder.records.messages.parts import ReasoningState
from ponder.records.tools import ToolInfo
from ponder.runtime.stage.files import OwnFiles
from ponder.runtime.stage.models.model_call import Asker
from ponder.store.costs.ledger import Asking
from ponder.store.tenancy import tenants

T = TypeVar("T")

USUAL_MAX_TOKENS = 4096


class Questions:
    """Nothing here waits, so an async stage's questions are named in the order of its code."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._journal = journal = asker.journal
        self._override = journal.runtime.config.stage(journal.invocation.stage.kind)
        self._files = OwnFiles(journal)
        self._naming = threading.Lock()
        self._numbers = count(1)
        self._asked: Counter[str] = Counter()
        self.model = journal.invocation.means.model or self._override.model or journal.job.model
        self.states: dict[tuple[str, ...], ReasoningState] = {}
        """What came with an agent's tool calls, by their IDs. Its client does not carry that."""

    def word(
        self,
        prompt: Prompt,
        reply: type[BaseModel],
        *,
        model: str | None,
        temperature: float | None,
        max_tokens: int,
        final: bool = False,
    ) -> Question:
        """With whatever the job's options and the stage's table override."""
        job, override = self._journal.job, self._override
        chosen: dict[str, Any] = {"temperature": job.options.get("temperature")}
        chosen |= override.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        chosen = {name: value for name, value in chosen.items() if value is not None}
        return Question(
            model=model or self.model,
            prompt=prompt,
            reply=reply,
            temperature=chosen.get("temperature", temperature),
            max_tokens=override.max_tokens or max_tokens,
            streams=final and job.stream_answer,
            chosen=chosen,
            replies=(replies := self._journal.invocation.means.replies),
            # A fit would count a reply that its budget had cut short against the model.
            keeps_limit=replies == 1 and job.on_budget != "adapt",
            tuning=job.strategy.tuning(job.options),
        )

    def name(self, question: Question, dialogue: Dialogue | None) -> Asking:
        digest = (
            digest_of([question.digest, dialogue.model_dump()]) if dialogue else question.digest
        )
        with self._naming:
            self._asked[digest] += 1
            return Asking(operation=next(self._numbers), asked=f"{digest} {self._asked[digest]}")

    def put(
        self,
        asking: Asking,
        question: Question,
        dialogue: Dialogue | None,
        read: Callable[[Completion], T],
    ) -> T:
        """A `dialogue` becomes the question's prompt, once its files have been taken in."""
        return self._asker.ask(asking, partial(self._pose, question, dialogue), read)

    def _pose(self, question: Question, dialogue: Dialogue | None) -> Question:
        self._require_model(question.model)
        if dialogue is None:
            return question
        turns = []
        for message in dialogue.messages:
            turn = self._files.turn_of(message)
            if state := self.states.get(tuple(call.id for call in message.tool_calls)):
                turn = PromptMessage(role=turn.role, parts=[state, *turn.parts])
            turns.append(turn)
        return replace(question, prompt=Transcript.of(turns, question.prompt.tools))

    def _require_model(self, name: str) -> None:
        journal = self._journal
        if name not in (self.model, journal.job.model):
            journal.require_entry(name)
            with journal.runtime.database.transaction() as db:
                tenants.named(db, journal.job.user.tenant).require_model(name)


def blank(tools: Sequence[ToolInfo] = ()) -> Prompt:
    """Stands for a dialogue's prompt until that is needed."""
    return Transcript.of([PromptMessage(role="user", parts=[])], tools)

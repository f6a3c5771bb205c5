"""Answers an agent's requests to OpenAI's routes, each with a call in the ledger."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import httpx2

from ponder.errors import PonderError
from ponder.models.failures import TOO_LONG
from ponder.models.replies.reader import require_intact
from ponder.models.requests.attempts import Question, Verbatim
from ponder.models.transport.completion import Completion
from ponder.reasoning.fields import TextReply
from ponder.records.messages.dialogue import Dialogue
from ponder.records.messages.parts import ToolCall
from ponder.runtime.agents import chat, responses
from ponder.runtime.agents.chat import AgentReply, AgentTurn
from ponder.runtime.agents.client import REFUSAL
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.models.questions import USUAL_MAX_TOKENS, Questions, blank
from ponder.runtime.stage.signals import ends_the_run
from ponder.store.costs.ledger import Asking

_STATUSES = {"unknown_model": 404, "unknown_route": 404, "model_forbidden": 403}
_CODES = {TOO_LONG: "context_length_exceeded"}
"""As OpenAI has them, where frameworks act on one."""

_Write = Callable[[AgentReply], dict[str, Any] | list[dict[str, Any]]]
"""Gives a body, or the events of a stream."""


class AgentEndpoint:
    def __init__(self, journal: Journal, questions: Questions) -> None:
        self._journal = journal
        self._questions = questions
        self._store = responses.ResponseStore()

    def prepare(self, request: httpx2.Request) -> Callable[[], httpx2.Response]:
        """Name the request's question now, and give the work of answering it."""
        try:
            turn, write = self._read(request)
            question, dialogue = self._word(turn), Dialogue.of(turn.messages)
        except PonderError as error:
            return partial(_refusing, error)
        asking = self._questions.name(question, dialogue)
        return partial(self._answer, asking, question, dialogue, write)

    def _read(self, request: httpx2.Request) -> tuple[AgentTurn, _Write]:
        match request.method, request.url.path.removeprefix("/v1"):
            case "POST", "/chat/completions":
                turn = chat.read(json.loads(request.content))
                return turn, partial(chat.chunks if turn.stream else chat.completion, turn)
            case "POST", "/responses":
                return self._store.read(json.loads(request.content))
        message = f"This client has Chat Completions and Responses, and no {request.url.path}."
        raise PonderError("unknown_route", message)

    def _word(self, turn: AgentTurn) -> Question:
        limit = turn.max_completion_tokens or turn.max_tokens
        question = self._questions.word(
            blank(turn.tool_infos),
            TextReply,
            model=turn.model,
            temperature=turn.temperature,
            max_tokens=limit or USUAL_MAX_TOKENS,
        )
        given = {"temperature": turn.temperature, "max_tokens": limit}
        form = turn.response_format if turn.response_format != {"type": "text"} else None
        return replace(
            question,
            chosen=[*question.chosen, *(name for name in given if given[name] is not None)],
            tuning=turn.tuning | question.tuning,
            verbatim=Verbatim(turn.tool_fields, form, sets_limit=bool(limit)),
        )

    def _answer(
        self, asking: Asking, question: Question, dialogue: Dialogue, write: _Write
    ) -> httpx2.Response:
        def read(completion: Completion) -> Completion:
            may_be_cut = bool(question.verbatim and question.verbatim.sets_limit)
            require_intact(completion.text, completion.finish_reason, may_be_cut=may_be_cut)
            return completion

        try:
            completion = self._questions.put(asking, question, dialogue, read)
        except PonderError as error:
            if ends_the_run(error):
                raise
            return _refusing(error)
        reply = self._reply(asking, completion, dialogue, with_tools=bool(question.prompt.tools))
        self._record(reply)
        if isinstance(written := write(reply), dict):
            return httpx2.Response(200, json=written)
        events = "".join(f"data: {json.dumps(event)}\n\n" for event in written)
        return httpx2.Response(200, text=events, headers={"content-type": "text/event-stream"})

    def _reply(
        self, asking: Asking, completion: Completion, dialogue: Dialogue, *, with_tools: bool
    ) -> AgentReply:
        """It is the same on every run, IDs included, because the agent's next request quotes it."""
        seed = f"{self._journal.job.id} {self._journal.lease.key} {asking.asked}"
        own = hashlib.sha256(seed.encode()).hexdigest()[:32]
        said = json.loads(completion.text) if with_tools and completion.text else {}
        calls, taken = [], dialogue.call_ids
        for place, call in enumerate(said.get("tool_calls", ())):
            is_sound = call["id"] and call["id"] not in taken
            taken.add(id := call["id"] if is_sound else f"call_{own[:24]}_{place}")
            calls.append(
                ToolCall(id=id, name=call["name"] or "", arguments=call["arguments"] or "{}")
            )
        if completion.state:
            self._questions.states[tuple(call.id for call in calls)] = completion.state
        text = said.get("content", completion.text)
        return AgentReply(own, text, calls, completion.finish_reason, completion.usage)

    def _record(self, reply: AgentReply) -> None:
        if tools := [call.name for call in reply.calls]:
            content = reply.text.strip() or f"Chose {', '.join(tools)}."
            kind, data, summary = "thinking", {"tools": tools}, "The agent chose its tools."
        else:
            kind, content, data, summary = "synthesis", reply.text, {}, "The agent replied."
        self._journal.add_step(kind, content, data=data, sources=(), summary=summary)


def _refusing(error: PonderError) -> httpx2.Response:
    """Ponder has made every attempt that could help, so the client is told to make none."""
    code = _CODES.get(error.code, error.code)
    return httpx2.Response(
        _STATUSES.get(error.code, 400),
        json={"error": {"message": error.message, "type": "invalid_request_error", "code": code}},
        headers={"x-should-retry": "false"},
        extensions={REFUSAL: error},
    )

import asyncio
from types import SimpleNamespace

import pytest

from ponder import PonderError
from ponder_service.acp import editor
from ponder_service.acp.preferences import Preferences
from ponder_service.acp.session import Session
from ponder_service.acp.wording import Wording


def think(send, texts, **preferences):
    async def session_update(session_id, update):
        send(update.content.text.strip())

    async def in_turn():
        for text in texts:
            await speaker.think(text, {}, paced=True)

    connection = SimpleNamespace(session_update=session_update)
    speaker = editor.Editor(connection, "session", Wording(), Preferences.parse(preferences))
    asyncio.run(in_turn())


def test_the_interval_parts_thoughts_but_not_the_chunks_of_one(monkeypatch):
    clock, sent_at = [0], []

    async def sleep(seconds):
        clock[0] += seconds

    monkeypatch.setattr(editor, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(editor, "asyncio", SimpleNamespace(sleep=sleep))
    think(lambda _: sent_at.append(clock[0]), ["One", "word " * 100, "Three"], interval=2)
    assert sent_at == [0, 2, 2, 4]


def test_a_thought_that_cannot_be_sent_is_all_that_is_lost():
    sent = []

    def send(text):
        if text == "Two":
            raise BrokenPipeError
        sent.append(text)

    think(send, ["One", "Two", "Three"])
    assert sent == ["One", "Three"]


def test_tools_are_left_out_only_for_a_mode_that_uses_none():
    def tools_sent_after(refusal):
        async def submit(*, tools, **_):
            if tools:
                raise refusal
            return tools

        speaker = editor.Editor(None, "session", Wording(), Preferences())
        setup = SimpleNamespace(budget_usd=None, on_budget="fail")
        session = Session(SimpleNamespace(submit=submit), speaker, None, setup, None, {})
        offer = SimpleNamespace(tools={"pay": "pay"}, problems=[])
        return asyncio.run(session._submit([{"role": "user", "content": "Pay."}], offer))

    uses_none = PonderError("invalid_request", "tools: the mode 'vote' uses none.")
    assert tools_sent_after(uses_none) == []
    message = "tools: the mode has its own 'pay'. Give yours another name."
    with pytest.raises(PonderError, match="has its own 'pay'"):
        tools_sent_after(PonderError("tool_forbidden", message))

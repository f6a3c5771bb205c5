import asyncio
from types import SimpleNamespace

from ponder_service.acp import editor
from ponder_service.acp.preferences import Preferences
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

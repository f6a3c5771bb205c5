import threading

import pytest

from ponder.concurrency import Batcher


def test_a_thread_that_could_not_start_does_not_stop_later_items(monkeypatch):
    def refuse(_thread):
        raise RuntimeError("can't start new thread")

    handled = []
    batcher = Batcher("numbers", handled.extend)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        with pytest.raises(RuntimeError):
            batcher.put(1)
    batcher.put(2)
    batcher.close()
    assert handled == [2]


def test_a_batch_that_fails_does_not_stop_the_next(caplog):
    handled = []
    batcher = Batcher("numbers", lambda items: handled.extend(1 / item for item in items))
    for item in (0, 2):
        batcher.put(item)
        batcher.close()
    assert handled == [0.5]
    assert "A batch of numbers failed." in caplog.text


def test_a_lone_item_is_handled_by_its_caller_and_those_that_come_meanwhile_together():
    batches = []

    def handle(items):
        batches.append((items, threading.current_thread().name))
        if items == [1]:
            batcher.handle_or_put(2)
            batcher.handle_or_put(3)

    batcher = Batcher("numbers", handle)
    batcher.handle_or_put(1)
    batcher.close()
    assert batches == [([1], threading.current_thread().name), ([2, 3], "numbers")]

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

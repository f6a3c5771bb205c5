import json

import pytest

from ponder.models.replies import fragments
from ponder.models.replies.fragments import Fragments, answer_so_far

TEXT = 'Move in three steps, and test each of them. Then say "done" \\ café 😀\nAnd rest, for good.'


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"answer": TEXT, "citations": [4]}),
        f"<think>A {{draft}}.</think>\n```json\n{json.dumps({'answer': TEXT}, ensure_ascii=False)}",
        json.dumps({"reasoning": 'Is "answer": "this" right?', "answer": TEXT}),
        json.dumps({"thought": 'Say "it".', "final_answer": TEXT}),
        f"Thought: Easy.\nFinal Answer: {TEXT}\n\n**Confidence:** 0.9",
        f"{TEXT}\n\nConfidence: 0.9",
    ],
)
def test_each_start_of_a_reply_gives_a_start_of_its_answer(reply):
    starts = [answer_so_far(reply[:end], may_be_prose=True) for end in range(len(reply) + 1)]
    assert all(TEXT.startswith(start) for start in starts)
    assert starts[-1] == TEXT


@pytest.mark.parametrize(
    "reply",
    [
        f"Here is the JSON: {json.dumps({'answer': TEXT})}",
        f"<think>\nFinal Answer: {TEXT}",
        f"Action: find\nAction Input: 7\nObservation: none\nFinal Answer: {TEXT}",
        json.dumps({"draft": {"answer": TEXT}}),
    ],
)
def test_what_may_not_be_the_answer_is_held_back(reply):
    assert {answer_so_far(reply[:end], may_be_prose=True) for end in range(len(reply))} == {""}


def test_a_stream_is_read_a_bounded_number_of_times_over_however_often_it_is_asked(monkeypatch):
    lengths = []
    monkeypatch.setattr(
        fragments, "answer_so_far", lambda text, **_: lengths.append(len(text)) or ""
    )
    stream = Fragments(may_be_prose=True)
    for _ in range(10_000):
        stream.append("word ")
        stream.answer()
        stream.answer()
    assert sum(lengths) < 130 * 50_000

"""The rows of replies.jsonl, and the cases below, are model-written and model-labelled."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ponder.models.replies.reader import Unusable, read_reply
from ponder.reasoning.move import MoveReply

ROWS = map(json.loads, Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines())
FIND = [("find", {"order": "7"})]


def native(content, *calls):
    return json.dumps({"content": content, "tool_calls": list(calls)})


def move(text, finish_reason="stop"):
    return read_reply(text, finish_reason, MoveReply)


def actions(text, finish_reason="stop"):
    return [(action.tool, action.arguments) for action in move(text, finish_reason).actions]


@pytest.mark.parametrize("wrap", [str, native])
@pytest.mark.parametrize("row", [r for r in ROWS if r["stage"] == "react"], ids=lambda r: r["id"])
def test_each_known_reply_gives_its_right_value(row, wrap):
    text, expected = wrap(row["reply"]), row["expect"]
    if "unusable" in expected:
        with pytest.raises(Unusable, match=expected["unusable"]):
            move(text)
    elif "answer" in expected:
        assert (move(text).answer, actions(text)) == (expected["answer"], [])
    else:
        arguments = expected.get("arguments") or expected["sole_argument"]
        assert (move(text).answer, actions(text)) == (None, [(expected["action"], arguments)])


@pytest.mark.parametrize(
    "text",
    [
        'Thought: Look. Action: find Action Input: {"order": "7"}',
        'Action: find Action Input: {"order": "7"}',
        'action: find\r\naction input: {"order": "7"}\r\n',
        '<think>Action: refund\nAction Input: {}</think>\nAction: find\nAction Input: {order: "7"}',
        'Action: find({"order": "7"})',
        'Action: find(order="7")',
        native('[TOOL_CALLS][{"name": "find", "arguments": {"order": "7"}}]'),
        native('I will look.\n```json\n{"name": "find", "arguments": {"order": "7"}}\n```'),
        native('I will look.\nAction: find(order="7")'),
        'Action: find {"order": "7"}',
        'Action: find\n```json\n{"order": "7"}\n```',
        'Action: find[{"order": "7"}]',
        '### Action: "find"\n### Action Input: {"order": "7"}\nI will wait for the result.',
        'Action:\n```json\n{"action": "find", "action_input": {"order": "7"}}\n```',
        '{"thought": "Look.", "action": "find", "arguments": {"order": "7"}}',
        '<tool_call>\n{"name": "find", "arguments": {"order": "7"}}\n</tool_call>',
        '{"type": "function", "function": {"name": "find", "arguments": "{\\"order\\": \\"7\\"}"}}',
        'Action: find\nAction Input: {"order": "7"}\nThought: Next.\nAction: refund[7]',
        'Observation: none yet\nAction: find\nAction Input: {"order": "7"}\nFinal Answer: Shipped.',
        native("", {"name": "find", "arguments": '{"order": "7"}'}),
    ],
)
def test_an_action_is_read_in_many_forms(text):
    assert (actions(text), move(text).answer) == (FIND, None)


@pytest.mark.parametrize(
    ("text", "answer", "confidence"),
    [
        ("Thought: Done.\nFinal Answer: Yes.\nConfidence: high", "Yes.", 0.8),
        ("Final Answer: Do this.\nAction: restart it", "Do this.\nAction: restart it", None),
        (" I give up.\n\nAction 7:\n\nFinish[NOT ENOUGH INFO]", "NOT ENOUGH INFO", None),
        ("Action: Final Answer\nAction Input: Yes.", "Yes.", None),
        ('{"action": "Final Answer", "action_input": "Yes."}', "Yes.", None),
        ('{"final_answer": 0, "confidence": 0.9}', "0", 0.9),
        (native("It has shipped.\n\n**Confidence:** 90%"), "It has shipped.", 0.9),
        (native('Send {"name": "x", "input": 1}.'), 'Send {"name": "x", "input": 1}.', None),
        (native('{"name": "Ada"}'), '{"name": "Ada"}', None),
        (native("To do:\nAction: restart it"), "To do:\nAction: restart it", None),
        (native("Sum it.\n\nAnswer: 12"), "Sum it.\n\nAnswer: 12", None),
    ],
)
def test_an_answer_is_read_whole(text, answer, confidence):
    assert (move(text).answer, move(text).confidence, actions(text)) == (answer, confidence, [])


@pytest.mark.parametrize(
    "text",
    [
        'Next step:\nAction: refund(order="7")\nShall I go ahead?',
        '{"action": "escalate", "why": "fraud"}',
        '{"answer": "yes", "total": 3}',
    ],
)
def test_a_native_answer_that_only_looks_like_a_move_is_the_answer(text):
    assert (move(native(text)).answer, actions(native(text))) == (text, [])


def test_arguments_in_brackets_are_read_whole_or_not_at_all():
    assert actions("Action: pay(order=A1, now=true)") == [("pay", {"order": "A1", "now": True})]
    assert actions('Action: pay("7", usd=2)') == [("pay", '{"7", usd=2')]


def test_actions_in_a_row_are_parallel():
    text = "Action: find\nAction Input: 7\nAction: find\nAction Input: 9"
    assert actions(text) == [("find", "7"), ("find", "9")]


def test_a_reply_that_was_cut_off_is_used_only_if_its_action_was_whole():
    whole = 'Action: find\nAction Input: {"order": "7"}\nObservation: It has sh'
    assert actions(whole, "length") == FIND
    for text in ("Action: refund\nAction Input: 12", "Final Answer: It has", native("It has")):
        with pytest.raises(Unusable, match="truncated"):
            move(text, "length")


def test_arguments_that_never_close_are_not_completed():
    assert actions('Action: pay\nAction Input: {"usd": 12') == [("pay", '{"usd": 12')]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Perhaps it has shipped.",
        native(""),
        "<think>Action: a[b]",
        native("<function=find>7</function>"),
        'I could send {"tool": "refund"} but will not.',
    ],
)
def test_a_reply_with_no_move_is_unusable(text):
    with pytest.raises(Unusable, match="no action or answer"):
        move(text)


_PIECES = ["Action:", "Action Input:", "Final Answer:", "Finish", "find", *"\n[](){}\"':,= 7`"]


@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join), st.sampled_from([str, native]))
def test_any_text_gives_a_move_or_a_cause(text, wrap):
    with suppress(Unusable):
        read = move(wrap(text))
        assert read.actions or read.answer

"""The rows of replies.jsonl, and the cases below, are model-written and model-labelled."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ponder.models.replies.reader import Unusable, read_reply
from ponder.reasoning.plans.reply import PlanReply
from ponder.reasoning.stages.deliberation.answer import AnswerReply
from ponder.reasoning.stages.deliberation.critic import CritiqueReply
from ponder.reasoning.stages.deliberation.plan_step import JudgementReply
from ponder.reasoning.stages.deliberation.thought import ThoughtReply
from ponder.reasoning.stages.panel import SynthesisReply
from ponder.reasoning.stages.plain import PlainReply

ROWS = map(json.loads, Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines())
GOOD = '{"reasoning": "It\'s a copy.", "approaches": ["One", "Two"]}'


def thought(text, finish_reason="stop"):
    return read_reply(text, finish_reason, ThoughtReply)


def cause(text, finish_reason="stop", shape=ThoughtReply):
    with pytest.raises(Unusable) as raised:
        read_reply(text, finish_reason, shape)
    return raised.value.code.removeprefix("reply_")


@pytest.mark.parametrize("row", [r for r in ROWS if r["stage"] == "thought"], ids=lambda r: r["id"])
def test_each_known_reply_gives_its_right_value(row):
    text, expected = row["reply"] or "", row["expect"]
    if "unusable" in expected:
        assert cause(text, row["finish_reason"]) == expected["unusable"]
    else:
        assert thought(text, row["finish_reason"]).model_dump(include=set(expected)) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{GOOD}",
        f"[{GOOD}]",
        f"Use {{braces}} and {{x: 1}} with care.\n{GOOD}\nAsk about {{anything}}.",
        f'For example {{"reasoning": "…"}}. Mine is:\n~~~JSON\n{GOOD}\n~~~',
        f'{GOOD}\nAn empty one would be {{"reasoning": "none"}}.',
        f'First {{"reasoning": "draft", "approaches": ["a"], "confidence": 1}}</think>{GOOD}',
        f'<THINKING>\nAn open {{"reasoning": "brace\n</THINKING>\n```json\n{GOOD}',
        f"Reasoning: see below.\n```json\n{GOOD}\n```",
        f'{{"result": {{"data": {GOOD}}}, "ok": true}}',
        json.dumps({"name": "reply", "arguments": GOOD}),
        json.dumps(json.dumps(GOOD)),
        f"```json\n{json.dumps(GOOD)}\n```",
        '{"Reasoning": "It\'s a copy.", "APPROACH": ["One", "Two"], "constraints": null}',
        '{reasoning: "It\'s a copy.", // why\n approaches: ["One", "Two",], /* end */}',
        "{'reasoning': \"It's a copy.\", 'approaches': ['One', 'Two'], 'confidence': None}",
        "{'reasoning': 'It's a copy.', 'approaches': ['One', 'Two']}",
        "{“reasoning”: “It's a copy.”, “approaches”: [“One”, “Two”]}",
        '{"reasoning": "It\'s a copy."\n "approaches": ["One", "Two"]}',
        '{"reasoning": ["It\'s a copy."], "approaches": "- One\\n- Two"}',
        '{"reasoning": "It\'s a copy.", "approaches": [{"name": "One"}, {"name": "Two"}]}',
        "## Reasoning\nIt's a copy.\n\n## Approaches\n1) One\n2) Two\n\n## Constraints\nNone.",
        "Sure!\n\n1. **Reasoning**: It's a copy.\n2. **Approaches**:\n   - One\n   - Two",
        '```yaml\nreasoning: "It\'s a copy."\napproaches:\n  - One\n  - Two\n```',
        'reasoning: |\n  It\'s a copy.\napproaches: ["One", "Two"]',
        "<think>\nREASONING: draft\n</think>\nREASONING\nIt's a copy.\nAPPROACHES\n• One\n• Two",
        *(
            f'Okay. {opens}{{"reasoning": "no", "approaches": [], "confidence": 1}}{closes}{GOOD}'
            for opens, closes in [
                ("<think>", "</think>"),
                ("[THINK]", "[/THINK]"),
                ("<reasoning>", "</reasoning>"),
                ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
                ("Draft: ", "\nFinal: "),
            ]
        ),
        f'{GOOD}\nFormat used: {{"reasoning": "...", "approaches": ["..."]}}',
        f"{GOOD}\n</think>",
        f'{GOOD}\nNote that an object opens with {{" in JSON.',
        f"Here you go: {json.dumps(GOOD)}",
        json.dumps({"content": f"```json\n{GOOD}\n```"}),
        json.dumps(GOOD)[1:-1],
        "{ # mine\n" + GOOD[1:],
        "Sure:\n```yaml\nreasoning: It's a copy.\napproaches: [One, Two]\n```\nAnything else?",
        '**1. Reasoning:** It\'s a copy.\n---\n## 🧭 Possible Approaches\n- "One"\n'
        "- Two\n\nAsk me more.",
        "REASONING: It's a copy.\nAPPROACHES:\n- One\n- Two\nRISKS:\n- Three",
        "<reply><reasoning>It's a copy.</reasoning>"
        "<approaches><item>One</item><item>Two</item></approaches></reply>",
    ],
)
def test_other_forms_give_the_same_value(text):
    assert thought(text) == ThoughtReply(reasoning="It's a copy.", approaches=["One", "Two"])


@pytest.mark.parametrize(
    ("text", "finish_reason", "expected"),
    [
        ('{"reasoning": "Cut, with no word of it', "stop", "truncated"),
        ('{"reasoning": "Whole.", "approaches": ["a"]', "stop", "truncated"),
        (f'A draft: {GOOD}\nBetter: {{"reasoning": "The real', "length", "truncated"),
        ("REASONING: Two invoices share a", "length", "truncated"),
        (f"<think>Perhaps {GOOD}", "length", "truncated"),
        ("", "length", "truncated"),
        (f"<think>{GOOD}</think>\n", "stop", "empty"),
        (" \n", "stop", "empty"),
        (GOOD, "content_filter", "refused"),
        ("I am sorry, but I cannot help with that.", "stop", "malformed"),
        ("{}", "stop", "malformed"),
        ('{"reasoning": "x", "confidence": ' + "9" * 5000 + "}", "stop", "malformed"),
        ("```json\n```", "stop", "empty"),
        (
            "{'reasoning': 'The users', and admins' data isn't safe', 'approaches': []}",
            "stop",
            "malformed",
        ),
        ('{"reasoning": " ", "approaches": ["a"]}', "stop", "malformed"),
        ('{"properties": {"reasoning": {"type": "string"}}}', "stop", "malformed"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "stop", "malformed"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unusable_reply_names_its_cause(text, finish_reason, expected):
    assert cause(text, finish_reason) == expected


def test_a_whole_object_is_used_though_the_model_then_ran_out_of_tokens():
    assert thought(GOOD + "\n" * 500, "length").approaches == ["One", "Two"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *[(0, 0), (1, 1), ("0,7", 0.7), (".5", 0.5), (85, 0.85), ("8/10", 0.8), ("1%", 0.01)],
        *[("4 out of 5", 0.8), ("0.9 (high)", 0.9), ({"score": 0.4}, 0.4), ("High", 0.8)],
        *[
            ("very_low", 0.1),
            ("High (0.9)", 0.9),
            ("high uncertainty", None),
            ("Moderate, given the gaps", 0.6),
        ],
        *[(3, None), (101, None), (1e15, None), (-0.5, None), (True, None), ("1/0", None)],
        *[(float("nan"), None), ("not high", None), ("", None), (None, None), (1e300, None)],
    ],
)
def test_a_confidence_is_read_or_left_out_but_never_guessed(written, expected):
    assert thought(json.dumps({"reasoning": "x", "confidence": written})).confidence == expected


@pytest.mark.parametrize(
    "steps",
    [
        [{"id": 1, "description": "Copy"}, {"id": 2, "description": "Cut", "dependencies": [1]}],
        [{"Step": 1, "Title": "Copy"}, {"stepId": "2", "title": "Cut", "depends_on": "1"}],
        {"1": {"description": "Copy"}, "2": {"action": "Cut", "dependencies": "[1]"}},
    ],
)
def test_plan_steps_are_read_in_any_spelling(steps):
    plan = read_reply(json.dumps({"plan": {"goal": "Move", "steps": steps}}), "stop", PlanReply)
    assert [(step.id, step.description, step.dependencies) for step in plan.steps] == [
        ("1", "Copy", []),
        ("2", "Cut", ["1"]),
    ]


@pytest.mark.parametrize("written", [{"a": "b"}, '{"a": "b"}', [{"name": "a", "value": "b"}]])
def test_a_steps_parameters_become_an_object(written):
    text = json.dumps({"goal": "Move", "steps": [{"description": "Copy", "parameters": written}]})
    assert read_reply(text, "stop", PlanReply).steps[0].parameters == {"a": "b"}


def test_a_plan_needs_a_step():
    plan = read_reply("Goal: Move\nSteps:\n1. Copy\n2. Cut over", "stop", PlanReply)
    assert [step.description for step in plan.steps] == ["Copy", "Cut over"]
    assert cause('{"goal": "Move", "steps": []}', shape=PlanReply) == "malformed"


def test_a_verdict_is_never_guessed():
    assert read_reply("**Verdict:** Approved.", "stop", CritiqueReply).verdict == "accept"
    assert read_reply('{"verdict": "needs_revision"}', "stop", CritiqueReply).verdict == "revise"
    for unclear in ("not acceptable", "accept or revise", "maybe", "Accept, but revise step 2"):
        assert cause(json.dumps({"verdict": unclear}), shape=CritiqueReply) == "malformed"


@pytest.mark.parametrize(
    "text",
    [
        "Use logical replication.",
        'Set this:\n```json\n{"wal_level": "logical"}\n```\nThen restart.',
        'The API returns {"response": "ok"} on success, and {"source": "mysql"} is its input.',
        'Write const a = {b: "x" + y}; and then print("{").',
        "Strip the closing </think> tag from the output.",
        "HTML has no <think> tag and no </think> tag.",
        "First, a long comparison.\n\nAnswer: the second.\n\nSources: the manual.",
    ],
)
def test_an_answer_in_prose_is_kept_whole(text):
    assert read_reply(text, "stop", AnswerReply).answer == text


def test_a_label_inside_a_section_is_part_of_it():
    text = "Answer: Replicate.\nSource: the primary\nThen cut over."
    assert read_reply(text, "stop", AnswerReply).answer == text.removeprefix("Answer: ")
    reply = thought("REASONING: x\nAPPROACHES:\n- Tools: pgloader\n  - fast\nCONFIDENCE LEVEL: 0.8")
    assert (reply.approaches, reply.confidence) == (["Tools: pgloader - fast"], 0.8)


def test_a_python_literal_is_read_exactly():
    text = """Use {'a': 1} and "b": [2],\nit's fine"""
    assert thought(repr({"reasoning": text, "confidence": None})).reasoning == text


def test_a_valid_object_wins_over_those_inside_it():
    other = {"goal": "Other", "steps": ["b"], "rationale": "r", "confidence": 0.3}
    text = json.dumps({"goal": "Main", "steps": ["a"], "alternative_plans": [other]})
    assert read_reply(text, "stop", PlanReply).goal == "Main"


@pytest.mark.parametrize(
    "text",
    [
        "goal: Move\nsteps:\n  - id: 1\n    description: Copy\n  - id: 2\n    description: Cut",
        "<goal>Move</goal><steps><step><title>Copy</title></step><step>Cut</step></steps>",
        "Goal: Move\nPlan:\nStep 1: Copy\nStep 2: Cut",
        '{"goal": "Move", "plan": ["Copy", "Cut"]}',
    ],
)
def test_a_plan_is_read_in_other_forms(text):
    assert [step.description for step in read_reply(text, "stop", PlanReply).steps] == [
        "Copy",
        "Cut",
    ]


def test_a_value_too_deep_to_store_is_unusable():
    deep = '{"a":' * 260 + "1" + "}" * 260
    text = f'{{"goal": "g", "steps": [{{"title": "t", "parameters": {deep}}}]}}'
    assert cause(text, shape=PlanReply) == "malformed"


def test_a_broken_answer_does_not_pass_for_prose():
    assert cause('Here it is: {"answer": "Use logi', shape=AnswerReply) == "truncated"
    assert cause('{"answer": "", "citations": [3]}', shape=AnswerReply) == "malformed"
    assert cause('{"answer": null}', shape=AnswerReply) == "malformed"
    assert cause("null", shape=AnswerReply) == "empty"
    misquoted = (
        '{"answer": "Choose "CDC", because it is safe. Set "wal_level": logical.", "citations": []}'
    )
    assert cause(misquoted, shape=AnswerReply) == "malformed"
    assert cause("Use logi", "length", shape=AnswerReply) == "truncated"


AWKWARD = st.sampled_from([*"{}[]\"'\\:,\n`", "<think>", "</think>", "```", "reasoning", "a ", "é"])
SENTENCES = st.lists(AWKWARD, max_size=12).map(lambda parts: f"A{''.join(parts)}z")
THOUGHTS = st.fixed_dictionaries(
    {"reasoning": SENTENCES, "approaches": st.lists(SENTENCES), "confidence": st.floats(0.01, 1)}
)
WRAPPINGS = [
    lambda text: text,
    lambda text: f"Here you are:\n```json\n{text}\n```\nAnything else?",
    lambda text: f'<think>Maybe {{"reasoning": "no"}}?</think>\n{text}',
    lambda text: f'{{"thought": {text}}}',
    json.dumps,
]


@settings(max_examples=500)
@given(THOUGHTS, st.sampled_from(WRAPPINGS), st.sampled_from([None, 2]))
def test_any_thought_survives_any_wrapping(fields, wrap, indent):
    assert (
        thought(wrap(json.dumps(fields, indent=indent))).model_dump(include=set(fields)) == fields
    )


@settings(max_examples=500)
@given(THOUGHTS, st.data(), st.sampled_from(["stop", "length"]))
def test_no_cut_off_reply_is_ever_completed(fields, data, finish_reason):
    text = json.dumps(fields)
    assert cause(text[: data.draw(st.integers(1, len(text) - 1))], finish_reason) == "truncated"


@settings(max_examples=1000)
@given(
    st.lists(AWKWARD | st.sampled_from(['{"answer":', "steps", "goal", "\x00", "\ud83d", "1"])),
    st.sampled_from([ThoughtReply, PlanReply, CritiqueReply, AnswerReply]),
)
def test_any_text_gives_a_storable_value_or_a_cause(parts, shape):
    with suppress(Unusable):
        assert "\\u0000" not in read_reply("".join(parts), "stop", shape).model_dump_json()


@pytest.mark.parametrize("shape", [PlainReply, AnswerReply, SynthesisReply, JudgementReply])
def test_a_model_is_asked_to_work_before_it_answers(shape):
    assert next(iter(shape.model_fields)) == "reasoning"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('{"reasoning": "12 times 3 is 36.", "answer": "$36"}', "$36"),
        ('{"reasoning": ["12 pens", "3 each"], "answer": "$36"}', "$36"),
        ("Reasoning: 12 times 3 is 36.\nAnswer: $36", "$36"),
        ("Reasoning: the use of logic.", "Reasoning: the use of logic."),
    ],
)
def test_the_working_is_no_part_of_the_answer(text, answer):
    assert read_reply(text, "stop", PlainReply).answer == answer


def test_a_reply_that_ends_within_its_working_is_not_taken_for_prose():
    with pytest.raises(Unusable, match="truncated"):
        read_reply('Here it is: {"reasoning": "12 times', "stop", PlainReply)


def test_a_repair_that_would_take_quadratic_time_is_given_up_and_leaves_no_tracer():
    tracer = sys.gettrace()
    assert cause('{"' + ":" * 8000 + '"}') == "malformed"
    assert sys.gettrace() is tracer


def test_a_long_reply_with_usual_slips_is_repaired():
    steps = '{id: 1, description: "Do it", dependencies: [1, 2]},' * 200
    assert len(read_reply(f'{{goal: "Win", steps: [{steps}]}}', "stop", PlanReply).steps) == 200


def test_a_loose_reply_that_is_cut_within_an_escape_is_not_closed_by_a_bracket_in_its_text():
    assert cause('{reasoning: "See [1] and ] then\\') == "truncated"

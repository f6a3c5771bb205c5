import json
import re

import pytest

from ponder.models.requests.schemas import response_format
from ponder.reasoning.plans.reply import PlanReply
from ponder.reasoning.prompts import compose
from ponder.reasoning.stages.deliberation.thought import ThoughtReply
from ponder.records.messages.message import Message
from ponder.records.request import Task

HISTORY = [
    Message(role="system", content="Be brief."),
    *(
        Message(role=role, content=f"{role} {number} " + "x" * 1000)
        for number in (1, 2, 3)
        for role in ("user", "assistant")
    ),
]


def test_shortening_drops_the_oldest_exchange_and_keeps_system_text():
    prompt = compose("complexity", Task(query="Why?", history=HISTORY), notes=["A note."])
    shorter, said = prompt.shortened(prompt.size - 10)
    assert shorter.task.history == [HISTORY[0], *HISTORY[3:]]
    assert (shorter.task.query, shorter.notes) == ("Why?", ["A note."])
    assert said == "dropped the 2 oldest messages of history"


def test_with_no_history_left_the_longest_part_loses_its_middle():
    task = Task(query="Start " + "y" * 50_000 + " end?", history=HISTORY)
    prompt = compose("complexity", task, notes=["A note."])
    shorter, said = prompt.shortened(3000)
    assert 2900 < shorter.size <= 3000
    assert shorter.task.query.startswith("Start ")
    assert shorter.task.query.endswith(" end?")
    assert (shorter.notes, shorter.instructions) == (prompt.notes, prompt.instructions)
    assert "the query among them" in said


def test_text_from_users_and_models_is_never_a_template():
    task = Task(query="{{ 7 * 7 }}")
    prompt = compose("answer", task, objections=["{% raw %}"], citable=["1"], results=[])
    assert prompt.turns()[-1].text.startswith("{{ 7 * 7 }}")
    assert "- {% raw %}" in prompt.turns()[-1].text


def objects_in(node):
    if isinstance(node, dict):
        if node.get("type") == "object":
            yield node
        for value in node.values():
            yield from objects_in(value)


@pytest.mark.parametrize("reply", [ThoughtReply, PlanReply])
def test_a_strict_schema_is_closed_and_has_only_portable_keywords(reply):
    schema = response_format(reply, "strict")["json_schema"]["schema"]
    assert list(schema["properties"]) == list(reply.model_fields)
    for node in objects_in(schema):
        assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
    for keyword in ("$ref", "default", "maxItems", "minLength", "pattern", "share", "numeral"):
        assert f'"{keyword}"' not in json.dumps(schema)


def test_a_local_grammar_gets_levels_and_bounds():
    fields = response_format(ThoughtReply, "tiny")["json_schema"]["schema"]["properties"]
    assert "high" in fields["confidence"]["enum"]
    allowed = re.compile(fields["reasoning"]["pattern"])
    assert allowed.match("é" * 400)
    assert not any(map(allowed.match, ["x" * 401, "\\u03b9" * 50]))

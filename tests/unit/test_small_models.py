"""What is asked of a local model, by its size, and what is made of its server's habits."""

from contextlib import closing

import pytest

from asking import attempt_for
from ponder.models import library
from ponder.models.catalog import LocalServer
from ponder.models.failures import TOO_LONG, CallFailed
from ponder.models.transport.gateway import Gateway
from ponder.reasoning.plans.reply import PlanReply, ToolPlanReply
from ponder.reasoning.stages.deliberation.thought import ThoughtReply
from ponder.reasoning.stages.plain import PlainReply
from ponder.testing import ScriptedModel, Text
from ponder_service.hosted import EXAMPLE_MODELS

GB = 1_000_000_000


def attempt(reply, weight_bytes=GB, url="http://127.0.0.1:1/v1", **habits):
    server = LocalServer("small", url, "none", 8192, weight_bytes, **habits)
    return attempt_for({"model": "local"}, reply, serve_local=lambda _: server, max_tokens=100)


def fields(attempt):
    return attempt.response_format["json_schema"]["schema"]["properties"]


def test_a_small_model_is_asked_for_the_essential_fields_alone():
    thought = attempt(ThoughtReply)
    assert list(fields(thought)) == ["reasoning", "confidence"]
    assert "assumptions" not in thought.turns[-1].text
    assert list(fields(attempt(PlanReply))["steps"]["items"]["properties"]) == ["description"]
    with_tools = fields(attempt(ToolPlanReply))["steps"]["items"]["properties"]
    assert {"id", "tool", "parameters", "dependencies"} < with_tools.keys()


def test_a_small_model_works_in_a_list_of_steps_and_a_larger_one_in_prose():
    working = fields(attempt(PlainReply))["reasoning"]
    assert (working["type"], working["minItems"], working["maxItems"]) == ("array", 1, 8)
    assert fields(attempt(PlainReply, 5 * GB))["reasoning"]["type"] == "string"
    reply = PlainReply.model_validate({"reasoning": ["3 * 12 = 36", "36 + 20 = 56"], "answer": 56})
    assert reply.reasoning == "3 * 12 = 36, 36 + 20 = 56"


@pytest.mark.parametrize("weight_bytes", [5 * GB, None])
def test_a_larger_model_is_asked_for_every_field(weight_bytes):
    assert list(fields(attempt(ThoughtReply, weight_bytes))) == list(ThoughtReply.model_fields)


def test_a_prompt_that_the_server_cut_short_counts_as_too_long():
    with ScriptedModel() as model, closing(Gateway()) as gateway:
        model.script("", Text("{}", usage={"prompt_tokens": 8192, "completion_tokens": 2}))
        with pytest.raises(CallFailed) as failed:
            gateway.send(attempt(ThoughtReply, url=model.url, cuts_prompts=True), {}).result()
    assert failed.value.code == TOO_LONG


@pytest.mark.parametrize(("variable", "model"), EXAMPLE_MODELS.items())
def test_each_model_that_a_hint_suggests_takes_that_key(variable, model):
    assert variable in library.missing_keys(model)
    assert not model.islower() or library.model_info(model)

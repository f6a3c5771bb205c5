"""Conversations over the OpenAI routes: forced calls, handoffs, and items that are sent back."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import openai
import pytest

from harness import eventually
from ponder.testing import ToolCalls

ASK = {"role": "user", "content": "Where is order 7?"}
ANSWER = "It is on its way."
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}}
FIND = {"type": "function", "name": "find", "parameters": ORDER}
PASS = {"type": "function", "name": "pass_on"}
FINDING, PASSING = ToolCalls(("find", {"order": "7"})), ToolCalls(("pass_on", {}))
CALL_USD = Decimal("0.00014")


def responses(site, tenant="default"):
    sdk = openai.OpenAI(base_url=f"{site.api_url}/v1", api_key=site.key(tenant))
    return site.enter_context(sdk).responses


@pytest.fixture
def respond(site):
    site.start_worker()
    return responses(site).create


def result(response, output="Shipped."):
    return {"type": "function_call_output", "call_id": response.output[0].call_id, "output": output}


def following(response, output="Shipped."):
    return {"previous_response_id": response.id, "input": [result(response, output)]}


def test_a_forced_call_completes_its_job_and_its_result_begins_one_more(site, model, respond):
    model.script("output", {"order": "7"})
    model.script("react", ANSWER)
    terms = {"model": "ponder/plain", "tools": [FIND]}
    first = respond(**terms, input=[ASK], tool_choice="required", max_output_tokens=1)
    [call] = first.output
    assert (call.name, call.arguments, first.status) == ("find", '{"order": "7"}', "completed")
    assert site.finish(first._request_id).status == "completed"
    assert responses(site).retrieve(first.id).output == first.output

    second, again = (respond(**terms, **following(first)) for _ in range(2))
    assert (second.output_text, second.id) == (ANSWER, again.id)
    job = site.finish(second._request_id)
    assert (str(job.parent_id), job.result.confidence) == (first._request_id, None)
    prompt = model.requests[-1].prompt
    assert all(said in prompt for said in ("order 7?", "I called find", "Shipped."))
    assert "turned into a call" not in prompt


def test_a_handoff_has_the_new_terms_the_conversation_and_what_was_left(site, model, respond):
    model.script("react", FINDING, PASSING, FINDING, ANSWER)
    limits = {"ponder": {"budget_usd": 1, "deadline_seconds": 600}}
    old = {"model": "ponder/react", "instructions": "Sort.", "tools": [FIND, PASS]}
    old["extra_body"] = limits
    new = old | {"instructions": "Track.", "tools": [FIND]}
    passing = respond(**old, **following(respond(**old, input=[ASK])))
    handoff = following(passing, "Over to you.")

    with pytest.raises(openai.BadRequestError):
        respond(**new | {"extra_body": {"ponder": {"options": {"passes": 1}}}}, **handoff)
    assert site.job(passing._request_id).status == "waiting"
    with ThreadPoolExecutor() as threads:
        finding, repeated = threads.map(lambda _: respond(**new, **handoff), range(2))
    assert finding == repeated
    request = model.requests[-1]
    assert all(
        said in request.prompt for said in ("Track.", "order 7?", "Shipped.", "Over to you.")
    )
    assert ("Sort." in request.prompt, len(request.body["tools"])) == (False, 1)

    child = finding._request_id
    last = respond(**new, **following(finding))
    assert (last.output_text, last._request_id) == (ANSWER, child)
    assert respond(**new, **handoff) == finding
    parent, job = site.finish(passing._request_id), site.finish(child)
    assert (parent.status, job.parent_id, job.budget_usd) == (
        "cancelled",
        parent.id,
        1 - 2 * CALL_USD,
    )
    assert abs(job.deadline - parent.deadline) < job.created_at - parent.created_at
    assert responses(site).retrieve(passing.id).output == passing.output
    for other in (old, new | {"instructions": "Spend it again."}):
        with pytest.raises(openai.ConflictError):
            respond(**other, **handoff)
    assert len(site.sql("SELECT FROM ponder.jobs")) == 2


def test_any_change_of_terms_is_a_handoff_unless_the_job_was_cancelled(site, model, respond):
    terms = {"model": "ponder/react", "tools": [FIND]}
    model.script("output", {})
    for change in (
        {"tool_choice": "none"},
        {"tools": [FIND | {"description": "Look it up."}]},
        {"text": {"format": {"type": "json_object"}}},
        {"model": "ponder/plain"},
        {"temperature": 0},
    ):
        model.script("react", FINDING, {"final_answer": ANSWER})
        first = respond(**terms, input=[ASK])
        second = respond(**terms | change, input=[ASK, *first.output, result(first)])
        assert str(site.job(second._request_id).parent_id) == first._request_id, change

    model.script("react", FINDING)
    responses(site).cancel((first := respond(**terms, input=[ASK])).id)
    with pytest.raises(openai.ConflictError, match="cancelled"):
        respond(**terms, **following(first), instructions="Go on.")


def test_an_operators_effect_is_not_repeated_after_a_handoff(site, model, shop):
    site.configure(shop.table("refund"))
    site.start_worker()
    refund = ToolCalls(("refund", {"order": "7"}))
    model.script("react", refund, PASSING, refund)
    terms = {"model": "ponder/react", "extra_body": {"ponder": {"tools": ["refund"]}}}
    first = responses(site).create(**terms, input=[ASK], tools=[PASS])
    terms |= {"instructions": "Refund it.", "background": True}
    second = responses(site).create(**terms, **following(first))
    assert eventually(lambda: site.job(second._request_id).waiting_for) == "approval"
    assert len(shop.ran("refund")) == 1


def test_a_restricted_result_is_not_copied_into_the_next_job(site, model):
    site.configure('\n[visibility]\ntools = { find = "hidden" }\n')
    site.start_worker()
    model.script("react", FINDING, PASSING, ANSWER)
    terms, respond = {"model": "ponder/react", "tools": [FIND, PASS]}, responses(site).create
    passing = respond(**terms, **following(respond(**terms, input=[ASK]), "A secret."))
    last = respond(**terms, **following(passing), instructions="Track.")
    assert last.output_text == ANSWER
    assert (
        "A secret."
        not in site.http(role="viewer").get(f"/v1/jobs/{last._request_id}/evidence").text
    )


def test_items_are_read_as_vercels_sdk_sends_them_back(site, model, respond, monkeypatch):
    """The bodies are those of `ai` 6 and 7, whose default is a reference to each message."""
    model.script("react", FINDING, ANSWER, *["You are welcome."] * 3)
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **ORDER}
    tool = FIND | {"parameters": schema | {"required": ["order"], "additionalProperties": False}}
    terms = {"model": "ponder/plain", "tools": [tool], "tool_choice": "auto"}
    asked, thanks = (
        {"role": "user", "content": [{"type": "input_text", "text": text}]}
        for text in ("Where is order 7?", "Thanks.")
    )
    [call] = (first := respond(**terms, input=[asked])).output
    whole = call.model_dump(include={"type", "call_id", "name", "arguments"})
    [message] = respond(**terms, input=[asked, whole, result(first)]).output
    unstored = {"role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    for called, said in (
        (whole, {"type": "item_reference", "id": message.id}),
        ({"type": "item_reference", "id": call.id}, unstored | {"id": message.id}),
        ({"id": call.id}, message),
    ):
        respond(**terms, input=[asked, called, result(first), said, thanks])
        told = ('I called find with {"order": "7"}', 'find returned "Shipped."', ANSWER)
        assert all(each in model.requests[-1].prompt for each in told)

    stranger = responses(site, "stranger").create
    for item_id in (message.id, call.id, "msg_1"):
        with pytest.raises(openai.NotFoundError, match="there is no item"):
            stranger(**terms, input=[{"type": "item_reference", "id": item_id}, thanks])
    with pytest.raises(openai.BadRequestError, match="over 1,000 references"):
        respond(**terms, input=[*[{"id": message.id}] * 1001, thanks])
    monkeypatch.setattr("ponder_service.api.openai.responses.MAX_BODY_BYTES", len(ANSWER))
    with pytest.raises(openai.BadRequestError, match="its references stand for over"):
        respond(**terms, input=[*[{"id": message.id}] * 2, thanks])

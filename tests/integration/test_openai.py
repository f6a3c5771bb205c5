"""The official SDK, unchanged, against the real API."""

import json

import openai
import pytest
from pydantic import BaseModel

from harness import eventually
from ponder.testing import Disconnect, Failure, Hold, Text, ToolCalls

ASK = [{"role": "user", "content": "Where is order 7?"}]
ANSWER = "It left the warehouse on Monday, and it should be with you by Friday."
FIND = {
    "name": "find",
    "parameters": {"type": "object", "properties": {"order": {"type": "string"}}},
}
BOTH = ToolCalls(("find", {"order": "7"}), ("find", {"order": "8"}))


class Eta(BaseModel):
    days: int


@pytest.fixture
def sdk(site):
    site.start_worker()
    return site.enter_context(openai.OpenAI(base_url=f"{site.api_url}/v1", api_key=site.key()))


def halting(hold):
    return Text(json.dumps({"answer": ANSWER}), midway=hold)


def test_a_chat_has_its_history_its_shape_its_options_and_its_usage(site, model, sdk):
    model.script("output", {"days": 4})
    earlier = [{"role": "user", "content": "I am Ada."}, {"role": "assistant", "content": "Hello."}]
    messages = [*earlier, *ASK, {"role": "system", "content": "Be brief."}]
    chat = sdk.chat.completions.parse(
        model="ponder/quick:scripted",
        messages=messages,
        response_format=Eta,
        temperature=0.1,
        top_p=0.5,
        reasoning_effort="low",
        seed=1,
        extra_body={"ponder": {"budget_usd": 1}},
    )
    job = site.finish(chat._request_id)
    assert (chat.choices[0].message.parsed, job.budget_usd) == (Eta(days=4), 1)
    assert chat.usage.total_tokens == job.metrics.total_tokens == 480
    assert "A scripted thought." in chat.choices[0].message.reasoning_content
    assert all(said in model.requests[0].prompt for said in ("I am Ada.", "Be brief."))
    assert {request.body["temperature"] for request in model.requests} == {0.1}
    assert (job.options["top_p"], job.options["reasoning_effort"]) == (0.5, "low")


def test_a_model_is_retrieved_by_any_name_that_a_request_may_give(site):
    site.configure('\n[models."team/big:7b"]\nmodel = "openai/big"\n')
    sdk = site.enter_context(openai.OpenAI(base_url=f"{site.api_url}/v1", api_key=site.key()))
    listed = {each.id: each for each in sdk.models.list()}
    for name in ("scripted", "ponder/vote", "team/big:7b"):
        assert sdk.models.retrieve(name) == listed[name]
    both = "ponder/react:team/big:7b"
    assert (
        sdk.models.retrieve(both).id == site.http().get(f"/v1/models/{both}").json()["id"] == both
    )
    site.tenant(models=["scripted"])
    for name in (both, "team/big:7b", "ponder/none", "scripted:scripted"):
        with pytest.raises(openai.NotFoundError) as missing:
            sdk.models.retrieve(name)
        assert (missing.value.code, missing.value.param) == ("model_not_found", "model")


def test_an_answer_ends_before_a_stop_sequence_though_it_spans_two_pieces(site, model, sdk):
    model.script("plain", halting(held := Hold()), ANSWER, ANSWER)
    terms = {"model": "ponder/plain", "messages": ASK, "stop": ["Friday", " on Monday, and it"]}
    with sdk.chat.completions.stream(**terms) as stream:
        for event in stream:
            if event.type == "content.delta":
                held.release()
        chats = [stream.get_final_completion(), sdk.chat.completions.create(**terms)]
    for chat in chats:
        [choice] = chat.choices
        assert (choice.message.content, choice.finish_reason) == ("It left the warehouse", "stop")
        assert chat.usage.total_tokens == 120
    assert sdk.chat.completions.create(**terms | {"stop": "It"}).choices[0].message.content == ""


@pytest.mark.parametrize("usage", [{"prompt_tokens": 100, "completion_tokens": 20}, None])
def test_a_chat_streams_its_thoughts_and_then_its_answer_as_it_is_written(site, model, sdk, usage):
    model.script(
        "answer", Text(json.dumps({"answer": ANSWER}), usage=usage, midway=(held := Hold()))
    )
    options = {"stream_options": {"include_usage": True}}
    with sdk.chat.completions.stream(model="ponder/quick", messages=ASK, **options) as stream:
        for event in stream:
            if event.type == "content.delta":
                assert ANSWER.startswith(event.snapshot)
                held.release()  # The model has not finished, and cannot until a piece is here.
        chat = stream.get_final_completion()
    message = chat.choices[0].message
    assert (message.content, message.reasoning_content[:19]) == (ANSWER, "A scripted thought.")
    assert chat.usage.total_tokens == (360 if usage else 240)
    job = site.finish(chat.id.removeprefix("chatcmpl-"))
    assert (job.metrics.total_cost_usd is None) == (usage is None)


def test_a_retry_after_the_first_piece_ends_the_stream_and_not_the_job(site, model, sdk):
    model.script("plain", halting(held := Hold(Disconnect())), "Another answer.")
    stream = sdk.chat.completions.create(model="ponder/plain", messages=ASK, stream=True)
    with pytest.raises(openai.APIError, match="begun again"):  # noqa: PT012
        for chunk in stream:
            if chunk.choices[0].delta.content:
                held.release()
    job = site.finish(stream.response.headers["x-request-id"])
    assert job.result.answer == "Another answer."
    assert site.calls(job.id)[0].cost_usd is None


@pytest.mark.parametrize("parallel", [True, False])
def test_the_callers_tools_come_back_as_calls_and_their_results_continue_the_job(
    site, model, sdk, parallel
):
    model.script("react", BOTH, ANSWER, "You are welcome.")
    terms = {"model": "ponder/react", "tools": [{"type": "function", "function": FIND}]}
    terms["parallel_tool_calls"], messages, turns, tokens = parallel, list(ASK), [], 0
    while (
        (chat := sdk.chat.completions.create(messages=messages, **terms))
        .choices[0]
        .message.tool_calls
    ):
        turns.append(calls := chat.choices[0].message.tool_calls)
        tokens += chat.usage.total_tokens
        messages.append(chat.choices[0].message)
        messages += [{"role": "tool", "tool_call_id": c.id, "content": "shipped"} for c in calls]
    assert list(map(len, turns)) == ([2] if parallel else [1, 1])
    assert (tokens, chat.usage.total_tokens) == (120, 120)
    repeated = sdk.chat.completions.create(messages=messages, **terms)
    assert chat.choices[0].message.content == repeated.choices[0].message.content == ANSWER
    assert (len(site.sql("SELECT FROM ponder.jobs")), len(model.requests)) == (1, 2)

    thanks = [*messages, chat.choices[0].message, {"role": "user", "content": "Thanks."}]
    sdk.chat.completions.create(messages=thanks, **terms)
    assert 'The tool find returned "shipped"' in model.requests[-1].prompt


def test_results_continue_a_job_on_the_same_terms_and_cannot_change_its_budget(site, model, sdk):
    model.script("react", ToolCalls(("find", {"order": "7"})), ANSWER)
    brief = {"role": "system", "content": "Be brief."}
    tools = [{"type": "function", "function": FIND | {"description": None}}]
    terms = {"model": "ponder/react", "tools": tools, "extra_body": {"ponder": {"budget_usd": 1}}}
    asking = sdk.chat.completions.create(messages=[*ASK, brief], **terms).choices[0].message
    result = {"role": "tool", "tool_call_id": asking.tool_calls[0].id, "content": "shipped"}
    terms["messages"] = [*ASK, asking, result, brief]
    with pytest.raises(openai.BadRequestError) as refused:
        sdk.chat.completions.create(**terms | {"extra_body": {"ponder": {"budget_usd": 2}}})
    assert refused.value.param == "ponder.budget_usd"
    del terms["tools"]
    assert sdk.chat.completions.create(**terms).choices[0].message.content == ANSWER
    assert len(site.sql("SELECT FROM ponder.jobs")) == 1


def test_errors_have_openais_shape_and_the_sdk_never_makes_a_second_job(site, model, sdk):
    def refused(**fields):
        with pytest.raises(openai.APIStatusError) as raised:
            sdk.chat.completions.create(**{"model": "ponder/plain", "messages": ASK} | fields)
        return raised.value.status_code, raised.value.param or raised.value.code

    sound = [{"role": "user", "content": [{"type": "input_audio", "input_audio": {"data": "x"}}]}]
    for name, value in {
        "n": 2,
        "logprobs": True,
        "tool_choice": "required",
        "messages": sound,
    }.items():
        assert refused(**{name: value}) == (400, name)
    assert refused(model="gpt-4o") == (404, "model")
    assert refused(extra_headers={"Authorization": "Bearer no"}) == (401, "unauthorized")
    assert not site.sql("SELECT FROM ponder.jobs")

    model.script("plain", Failure(401), ANSWER)
    assert refused() == (502, "bad_key")
    once = {"model": "ponder/plain", "messages": ASK, "extra_headers": {"Idempotency-Key": "k"}}
    cut, again = (sdk.chat.completions.create(**once, max_tokens=3) for _ in range(2))
    assert (cut.id, cut.choices[0].message.content) == (again.id, "It left the")
    assert (cut.choices[0].finish_reason, len(site.sql("SELECT FROM ponder.jobs"))) == ("length", 2)


def test_responses_follow_on_from_one_another_and_through_tools(site, model, sdk):
    model.script("react", BOTH, ANSWER)
    model.script("output", {"days": 4})
    terms = {"model": "ponder/react", "tools": [{"type": "function", **FIND}]}
    given = [{"role": "system", "content": "Never guess."}, *ASK]
    with sdk.responses.stream(input=given, instructions="Be brief.", **terms) as stream:
        first = stream.get_final_response()
    outputs = [
        {"type": "function_call_output", "call_id": call.call_id, "output": call.arguments}
        for call in first.output
    ]
    second = sdk.responses.create(input=outputs, previous_response_id=first.id, **terms)
    assert second.output_text == ANSWER
    for each in (first, second):
        assert each.usage.total_tokens == sdk.responses.retrieve(each.id).usage.total_tokens == 120
    assert [call.name for call in sdk.responses.retrieve(first.id).output] == ["find"] * 2

    later = {"model": "ponder/plain", "input": "How many days?", "previous_response_id": second.id}
    third = sdk.responses.parse(**later, text_format=Eta, reasoning={"effort": "high"})
    assert (third.output_parsed, third.text.format.type) == (Eta(days=4), "json_schema")
    assert site.job(third._request_id).options["reasoning_effort"] == "high"
    prompt = site.asked("plain")[0].prompt
    assert [said in prompt for said in (ANSWER, "Never guess.", "Be brief.")] == [True, True, False]


def test_a_background_response_is_retrieved_resumed_and_cancelled(site, model, sdk):
    model.script("plain", halting(held := Hold()), Hold())
    terms = {"model": "ponder/plain", "input": "Where?", "background": True}
    with sdk.responses.create(**terms, stream=True) as stream:
        seen = [next(stream) for _ in range(5)]
    id, piece = seen[0].response.id, seen[-1]
    assert sdk.responses.retrieve(id).status == "in_progress"
    held.release()
    rest = list(sdk.responses.retrieve(id, stream=True, starting_after=piece.sequence_number))
    assert [event.sequence_number for event in seen + rest] == list(range(len(seen + rest)))
    assert "".join(getattr(event, "delta", "") for event in seen + rest) == ANSWER
    assert rest[-1].response.output_text == sdk.responses.cancel(id).output_text == ANSWER

    other = sdk.responses.create(**terms)
    assert (other.status in ("queued", "in_progress"), other.background) == (True, True)
    eventually(lambda: len(model.requests) == 2)
    assert [sdk.responses.cancel(other.id).status for _ in range(2)] == ["cancelled"] * 2

"""Files that were made for OpenAI's Batch API."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from ponder.errors import PonderError
from ponder_service.bulk.batch.items import make_items
from ponder_service.bulk.eval.questions import read_exam
from ponder_service.bulk.files.reader import read_table

ASK = [{"role": "user", "content": "Why?"}]
IMAGE = "data:image/png;base64,AAAA"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FIND = {"type": "function", "function": {"name": "find", "parameters": SCHEMA}}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chat(id="a", **body):
    body = {"model": "gpt-4o-mini", "messages": ASK} | body
    return {"custom_id": id, "method": "POST", "url": "/v1/chat/completions", "body": body}


def response(id="a", **body):
    body = {"model": "gpt-4o-mini", "input": "Why?"} | body
    return chat(id) | {"url": "/v1/responses", "body": body}


def read(*lines):
    Path("q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return read_table(Path("q.jsonl"))


def items(*lines, **flags):
    return make_items(read(*lines), flags, lambda request: request)


def test_both_routes_give_the_same_job_for_the_same_request():
    parts = [{"type": "text", "text": "Where?"}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    inputs = [{"type": "input_text", "text": "Where?"}, {"type": "input_image", "image_url": IMAGE}]
    first, second = items(
        chat(
            messages=[
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": parts},
            ],
            response_format={"type": "json_schema", "json_schema": {"schema": SCHEMA}},
            temperature=0.2,
        ),
        response(
            "b",
            instructions="Be brief.",
            input=[{"role": "user", "content": inputs}],
            text={"format": {"type": "json_schema", "schema": SCHEMA}},
            temperature=0.2,
        ),
    )
    request = first.request
    assert (second.request.task, second.request.options) == (request.task, request.options)
    assert (request.output_schema, request.options) == (SCHEMA, {"temperature": 0.2})
    assert (request.task.history[0].text, request.task.query) == ("Be brief.", "Where?")
    assert request.task.parts[1].image_url.url == IMAGE
    assert (second.row.id, second.row.cells) == ("b", {"custom_id": "b"})


@pytest.mark.parametrize(
    ("name", "flags", "chosen"),
    [
        ("gpt-4o-mini", {"model": None}, ("deliberate", "gpt-4o-mini")),
        ("gpt-4o-mini", {"mode": "quick", "model": "main"}, ("quick", "main")),
        ("ponder/vote", {"mode": "quick", "model": "main"}, ("vote", "main")),
        ("ponder/deliberate:small", {"mode": "quick", "model": "main"}, ("deliberate", "small")),
        ("ponder/of-the-operator", {}, ("of-the-operator", None)),
    ],
)
def test_the_flags_replace_a_bare_model_and_fill_in_a_ponder_name(name, flags, chosen):
    [item] = items(chat(model=name), **flags)
    assert (item.request.mode, item.request.model) == chosen


def test_options_and_tools_add_to_the_flags_and_the_lower_budget_holds():
    line = chat(temperature=1, ponder={"tools": ["sql"], "budget_usd": 5})
    [item] = items(line, options={"passes": 2}, tools=["web"], budget_usd="0.5")
    assert item.request.options == {"passes": 2, "temperature": 1}
    assert (item.request.tools, item.request.budget_usd) == (["web", "sql"], Decimal("0.5"))


def test_a_key_follows_the_request_and_not_the_custom_id():
    [first], [renamed], [warmer] = items(chat()), items(chat("b")), items(chat(temperature=1))
    assert first.key == renamed.key != warmer.key


def test_a_function_that_must_be_called_is_the_output():
    [item] = items(chat(tools=[FIND], tool_choice="required"))
    assert (item.request.tools, item.request.output_schema["properties"]) == (
        [],
        SCHEMA["properties"],
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (chat() | {"url": "/v1/embeddings"}, "The url is '/v1/embeddings'"),
        (chat() | {"method": "GET"}, "The method is 'GET'"),
        (chat() | {"body": "Why?"}, "'body' must be an object"),
        (chat("first"), "The custom_id 'first' is also on line 1"),
        (chat(None), "'custom_id' must be"),
        (chat(tools=[FIND]), "tools: nobody would be there to run 'find'"),
        (chat(n=3), "n: Ponder cannot honour this"),
        (chat(temperature=3), "temperature: Input should be less"),
        (chat(messages=[{"role": "user", "content": ""}]), "The query is empty"),
        (response(tools=[{"type": "web_search"}]), "tools: Ponder cannot honour this"),
        (response(previous_response_id="resp_1"), "previous_response_id: Ponder cannot"),
        (response(input=[{"id": "msg_1"}]), "item_reference: Ponder cannot"),
    ],
)
def test_a_line_that_cannot_run_is_refused_with_its_number(line, cause):
    with pytest.raises(PonderError, match=f"^q.jsonl, line 2: {cause}"):
        read(chat("first"), line)


def test_an_eval_takes_the_expected_answer_and_ignores_the_model():
    [one] = read_exam(read(chat() | {"expected": "So"}), None).questions
    [other] = read_exam(read(chat(model="ponder/vote:big") | {"expected": "So"}), None).questions
    assert (one.checks[0].expected, one.request.task.query, one.key) == (["So"], "Why?", other.key)


def test_a_row_with_a_query_of_its_own_is_no_request():
    [row] = read(chat() | {"query": "Is this call safe?"}).rows
    assert (row.query, row.model, row.terms) == ("Is this call safe?", None, {})

"""Retries, fallbacks, prices and the ledger, through LiteLLM to a scripted provider."""

import socket
from decimal import Decimal

import pytest

from harness import eventually
from ponder.runtime.jobs import control
from ponder.testing import Disconnect, Failure, Hold, Text


def entry(name, model, url, more=""):
    return f'\n[models.{name}]\nmodel = "{model}"\napi_base = "{url}"\n{more}\n'


def outcomes(site, job, stage="thought.1"):
    return [(call.status, call.error_code) for call in site.calls(job.id, stage)]


def test_each_retry_has_its_own_row_and_only_an_open_outcome_keeps_its_reservation(site, model):
    site.configure("timeout_seconds = 3\nmax_attempts = 5")
    model.script("thought", Failure(429), Failure(500))
    model.script("planner", Disconnect(), Hold())
    job = site.run(mode="quick")

    assert job.status == "completed"
    assert outcomes(site, job, "%") == [
        *[("failed", "rate_limited"), ("failed", "provider_error"), ("settled", None)],
        *[("unknown", "provider_error"), ("aborted", "model_timeout"), ("settled", None)],
        ("settled", None),
    ]
    assert len(model.requests) == 7
    dropped, timed_out, _ = site.calls(job.id, "planner.1")
    assert (dropped.cost_usd, timed_out.cost_usd) == (None, None)
    assert job.metrics.reserved_usd == dropped.reserved_usd + timed_out.reserved_usd > 0


def test_retry_after_is_kept_in_postgres_and_holds_no_worker(site, model):
    model.script("thought", Failure(429, retry_after=600))
    site.start_worker()
    job_id = site.submit(mode="quick")
    waiting = "SELECT FROM ponder.stages WHERE not_before > now() + '500 s' AND status = 'pending'"
    eventually(lambda: site.sql(waiting))
    control.reassign(site.runtime, job_id, None)
    site.deployment.canvas.app.send_task("ponder.thought", (str(job_id), "thought.1"))
    assert site.run(mode="quick").status == "completed"
    assert len(site.calls(job_id)) == 1


def test_the_fallback_answers_when_retries_are_spent(site, model):
    site.configure('max_attempts = 2\nfallback = "spare"' + entry("spare", "openai/b", model.url))
    model.script("thought", Failure(503), Failure(503))
    job = site.run(mode="quick")
    assert [call.model for call in site.calls(job.id)][:4] == [
        *("scripted", "scripted", "spare", "scripted")
    ]
    assert job.status == "completed"


def test_an_unreachable_model_fails_the_job_with_that_cause_and_costs_nothing(site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        site.configure(entry("down", "openai/x", url, "max_attempts = 2"))
        job = site.run(model="down")
    assert (job.error.code, job.error.stage) == ("model_unreachable", "thought.1")
    assert outcomes(site, job) == [("failed", "model_unreachable")] * 2


@pytest.mark.parametrize(
    ("failure", "code"),
    [
        (Failure(401, "Incorrect key: open-sesame-123"), "bad_key"),
        (Failure(404, "No such model."), "unknown_model"),
        (Failure(400, "Something else."), "request_rejected"),
    ],
)
def test_a_permanent_failure_ends_the_job_at_once(site, model, monkeypatch, failure, code):
    monkeypatch.setenv("MAIN_KEY", "open-sesame-123")
    site.configure('api_key_env = "MAIN_KEY"\nfallback = "b"' + entry("b", "openai/b", model.url))
    model.script("thought", failure)
    job = site.run()

    assert (job.status, job.error.code, len(model.requests)) == ("failed", code, 1)
    assert failure.message.replace("open-sesame-123", "[key]") in job.error.message
    assert model.requests[0].headers["authorization"] == "Bearer open-sesame-123"
    for table in ("jobs", "stages", "calls", "steps", "events"):
        assert not site.sql(f"SELECT FROM ponder.{table} r WHERE r::text LIKE '%open-sesame%'")
    assert site.sql("SELECT error_code, failed_stage FROM analytics.chains") == [
        (code, "thought.1")
    ]


def test_a_key_in_the_environment_is_not_sent_to_another_server(site, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    site.run(mode="quick")
    assert {request.headers["authorization"] for request in model.requests} == {"Bearer none"}


def test_a_key_that_is_not_set_fails_before_any_call(site):
    site.configure('api_key_env = "NOT_SET_ANYWHERE"')
    job = site.run()
    assert (job.error.code, job.metrics.llm_calls) == ("missing_key", 0)
    assert "NOT_SET_ANYWHERE" in job.error.message


def test_an_unusable_reply_is_paid_for_and_asked_for_again(site, model):
    model.script("thought", Text('{"reasoning": "Cut', "length"), Text(None))
    job = site.run(mode="quick")
    assert outcomes(site, job) == [
        *[("settled", "reply_truncated"), ("settled", "reply_empty"), ("settled", None)]
    ]
    first, second, _ = site.asked("thought")
    assert second.body["max_tokens"] == 2 * first.body["max_tokens"]
    assert "truncated" in second.prompt
    assert job.metrics.total_tokens == 5 * 120


def test_replies_that_stay_unusable_fail_the_job_and_resuming_tries_afresh(site, model):
    model.script("planner", *[Text(None, "content_filter")] * 3)
    job = site.run(mode="quick")
    assert (job.error.code, job.error.stage, job.result) == ("reply_refused", "planner.1", None)

    control.resume(site.runtime, job.id)
    job = site.finish(job.id)
    assert (job.status, job.error, job.run) == ("completed", None, 2)
    assert (len(site.asked("thought")), len(site.asked("planner"))) == (1, 4)
    assert [(e.type, e.run) for e in site.events(job.id) if not e.step] == [
        *[("reasoning.started", 1), ("reasoning.failed", 1)],
        *[("reasoning.started", 2), ("reasoning.graph.updated", 2), ("reasoning.completed", 2)],
    ]


@pytest.mark.parametrize("variable", ["GEMINI_API_KEY", "PGPASSWORD"])
def test_a_key_that_a_provider_quotes_never_reaches_the_job(site, model, monkeypatch, variable):
    monkeypatch.setenv(variable, "not-for-tenants")
    model.script("plain", Failure(401, "The key not-for-tenants has expired."))
    assert site.run(mode="plain").error.message.endswith("The key [key] has expired.")


def test_a_schema_is_asked_for_and_dropped_if_the_server_refuses_it(site, model):
    model.script("thought", Failure(400, "response_format is not supported"), "Reasoning: Fine.")
    job = site.run(mode="quick")
    first, second = site.asked("thought")
    assert "reasoning" in first.body["response_format"]["json_schema"]["schema"]["properties"]
    assert "response_format" not in second.body
    assert job.result.thoughts[0]["reasoning"] == "Fine."


LONG_CHAT = [
    {"role": ("user", "assistant")[number % 2], "content": f"Turn {number}. " + "word " * 200}
    for number in range(21)
]


def test_a_prompt_over_a_known_window_is_shortened_before_it_is_sent(site, model):
    site.configure("context_tokens = 4000")
    job = site.run(None, messages=LONG_CHAT, mode="quick")
    assert len(model.requests) == 3
    assert "Turn 0." not in model.requests[0].prompt
    assert "Turn 19." in model.requests[0].prompt
    assert "oldest messages of history" in site.notices(job.id)["prompt_shortened"]


def test_a_prompt_that_the_provider_finds_too_long_is_shortened_until_it_fits(site, model):
    too_long = Failure(400, "This model's maximum context length is 2048 tokens.")
    model.script("thought", *[lambda request: too_long if len(request.prompt) > 9000 else None] * 9)
    job = site.run(None, messages=LONG_CHAT, mode="quick")
    assert outcomes(site, job) == [("failed", "prompt_too_long")] * 2 + [("settled", None)]
    assert "Turn 19." in site.asked("thought")[-1].prompt
    assert "prompt_shortened" in site.notices(job.id)


def test_a_stage_may_have_its_own_model_temperature_and_limit(site, model):
    stage = '[stages.critic]\nmodel = "cheap"\ntemperature = 0\nmax_tokens = 77'
    site.configure(entry("cheap", "openai/small", model.url) + stage)
    site.run()
    sent = {
        (r.kind, r.body["model"], r.body["temperature"], r.body["max_tokens"])
        for r in model.requests
    }
    assert {("critic", "small", 0, 77), ("thought", "scripted", 0.8, 4096)} <= sent


def test_an_unknown_price_is_unknown_everywhere_and_never_zero(site, model):
    site.configure(entry("unpriced", "openai/made-up", model.url))
    model.script("thought", Failure(429))
    job = site.run(model="unpriced", mode="quick")
    assert (job.metrics.total_cost_usd, job.metrics.total_tokens) == (None, 360)
    assert [call.cost_usd for call in site.calls(job.id)] == [0, None, None, None]
    assert site.sql("SELECT cost_usd FROM analytics.tenant_costs_daily") == [(None,)]


def test_a_reply_without_usage_has_an_unknown_cost(site, model):
    model.script("answer", Text("Yes.", usage=None))
    job = site.run(mode="quick")
    [call] = site.calls(job.id, "answer.1")
    assert (call.input_tokens, call.cost_usd, job.metrics.total_cost_usd) == (None, None, None)


def test_a_model_that_litellm_knows_is_priced_by_its_table(site, model):
    site.configure(entry("listed", "openai/gpt-4o", model.url))
    usage = {"prompt_tokens": 500, "completion_tokens": 100, "total_tokens": 600}
    model.script(
        "answer", Text("Yes.", usage=usage | {"prompt_tokens_details": {"cached_tokens": 400}})
    )
    [call] = site.calls(site.run(model="listed", mode="quick").id, "answer.1")
    assert (call.cached_tokens, call.cost_usd) == (400, Decimal("0.00175"))
    assert call.reserved_usd > call.cost_usd


@pytest.mark.parametrize(
    ("millions", "streams", "status", "kept"),
    [(2, False, "settled", 1_000_000), (9, False, "unknown", None), (2, True, "unknown", None)],
)
def test_a_reply_over_the_limit_is_asked_for_once(site, model, millions, streams, status, kept):
    model.script("plain", "word " * 200_000 * millions + "end")
    job = site.run(mode="plain", stream_answer=streams)
    assert job.error.code == "reply_too_long"
    assert site.sql("SELECT status, length(reply) FROM ponder.calls") == [(status, kept)]
    assert bool(job.metrics.reserved_usd) == (status == "unknown")
    pieces = [each.text for each in site.events(job.id) if each.type == "reasoning.answer.delta"]
    assert len("".join(pieces)) <= 1_000_000

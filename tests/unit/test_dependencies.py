"""Each private part of a library that Ponder relies on. Run these before raising a cap.

Those of Celery's consumer need a worker, and are in `integration/test_handover.py`.
"""

import asyncio
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from io import BytesIO
from unittest.mock import Mock

import pytest
from celery.backends.redis import RedisBackend
from openpyxl import Workbook, load_workbook

from asking import attempt_for
from ponder.models.failures import CallFailed
from ponder.models.library import idle_logger, lighten, litellm
from ponder.models.requests.attempts import for_embedding
from ponder.models.transport.gateway import Gateway
from ponder.testing import Failure, ScriptedModel, Text
from ponder_service.bulk.files.excel.sheet import SheetCell, SheetParser
from ponder_workers.app import ChordBackend, RedisTransport, ReportingRequest, create_app

LISTED = "openai/gpt-5.4-mini"
HEADERS = {"X-Ponder-Stage": "test"}


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def gateway():
    with closing(Gateway()) as gateway:
        yield gateway


def attempt_at(model):
    return attempt_for({"model": LISTED, "api_base": model.url})


def complete(gateway, model, reply, hear=None):
    model.script("test", reply)
    return gateway.send(attempt_at(model), HEADERS, hear).result()


def test_litellm_prices_a_reply_through_the_idle_logger(model):
    def cost(prices):
        model.script("test", "Because.")
        reply = litellm().completion(
            model=LISTED,
            messages=[{"role": "user", "content": "Why?"}],
            api_base=model.url,
            api_key="none",
            extra_headers=HEADERS,
            litellm_logging_obj=idle_logger(LISTED, prices=prices),
        )
        return reply._hidden_params["response_cost"]

    price = litellm().get_model_info(LISTED)
    expected = 100 * price["input_cost_per_token"] + 20 * price["output_cost_per_token"]
    assert (cost(True), cost(False)) == (pytest.approx(expected), None)


def test_litellm_does_not_pass_off_its_estimate_of_a_stream_as_a_bill(gateway, model):
    billed = complete(gateway, model, Text("Because."), hear=print)
    assert billed.usage.input_tokens == 100
    assert billed.cost_usd > Decimal(0)
    assert complete(gateway, model, Text("Because.", usage=None), hear=print).usage is None


def test_litellm_keeps_a_streams_text_and_chunks_where_they_are_lightened(model):
    async def ended():
        model.script("test", "Because.")
        stream = await litellm().acompletion(
            model=LISTED,
            messages=[{"role": "user", "content": "Why?"}],
            api_base=model.url,
            api_key="none",
            extra_headers=HEADERS,
            stream=True,
        )
        assert [chunk async for chunk in stream]
        return stream

    stream = asyncio.run(ended())
    assert stream.response_uptil_now == "Because."
    stream.chunks *= 10_000
    lighten(stream, [])
    assert (stream.response_uptil_now, len(stream.chunks)) == (".", 10_010)


def test_litellm_keeps_a_trace_of_an_ending_that_it_does_not_know(gateway, model):
    assert complete(gateway, model, Text("Bec", "brand_new"), hear=print).finish_reason == "error"


@pytest.mark.parametrize(
    ("name", "asked", "is_lowered"),
    [
        ("openai/gpt-4o-mini", 4096, False),
        ("openai/unlisted", 1_000_000, False),
        ("openai/gpt-4o-mini", 1_000_000, True),
        ("gpt-4o-mini", 1_000_000, True),
        ("openai/shared-window", 8000, True),
    ],
)
def test_litellm_tokenizes_a_prompt_only_where_that_may_lower_its_limit(
    model, monkeypatch, name, asked, is_lowered
):
    shared = {"litellm_provider": "openai", "max_input_tokens": 8000, "max_output_tokens": 8000}
    monkeypatch.setitem(litellm().model_cost, "shared-window", shared)
    monkeypatch.setattr(litellm(), "token_counter", counter := Mock(return_value=100))
    model.script("test", "Because.")
    call = {"messages": [{"role": "user", "content": "Why?"}], "extra_headers": HEADERS}
    asyncio.run(
        litellm().acompletion(name, api_base=model.url, api_key="none", max_tokens=asked, **call)
    )
    assert (model.requests[0].body["max_tokens"] < asked, counter.called) == (is_lowered,) * 2


def test_litellm_does_not_retry_an_embedding(gateway, model):
    model.script("test", Failure(500), "[0.5]")
    with pytest.raises(CallFailed):
        gateway.embed(for_embedding(attempt_at(model).model, "Why?"), HEADERS).result()
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "ours",
    [
        lambda: type(idle_logger(LISTED, prices=False)),
        lambda: ChordBackend.ResultConsumer,
        lambda: RedisTransport.Channel,
        lambda: ReportingRequest,
    ],
    ids=["litellm-logger", "celery-results", "kombu-channel", "celery-request"],
)
def test_each_method_that_is_overridden_still_exists(ours):
    overrides = {name for name in vars(ours()) if not name.startswith("_")}
    assert overrides
    assert overrides <= set(dir(ours().__base__))


def test_celery_uses_the_classes_that_it_is_given(servers):
    with create_app(servers[1]) as app, app.connection_for_read() as connection:
        assert type(connection.default_channel) is RedisTransport.Channel
        assert connection.default_channel.do_restore is not None
        assert type(app.backend.result_consumer) is not RedisBackend.ResultConsumer


def test_a_celery_worker_is_stopped_through_its_state():
    """In a process of its own, because the state is that of every worker in a process."""
    code = "from celery.worker import state; state.should_stop = 7; state.maybe_shutdown()"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 7


def test_openpyxls_parser_gives_values_formulas_and_merged_ranges_in_one_pass():
    book = Workbook()
    book.active.append(["Why?", 45323, "=1+1"])
    book.active["B1"].number_format = "m/d/yy"
    book.active.merge_cells("A1:A2")
    book.save(saved := BytesIO())
    parser = SheetParser(load_workbook(saved, read_only=True).active, uncalculated=False)
    cells = {1: SheetCell("Why?"), 2: SheetCell("2024-02-01"), 3: SheetCell("=1+1", False, True)}
    assert list(parser.rows()) == [(1, cells)]
    assert [span.coord for span in parser.merged()] == ["A1:A2"]

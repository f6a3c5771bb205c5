import json
import re

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from harness import ROOT, eventually, in_background
from ponder.redaction import scrubbed
from ponder.testing import Failure, ToolCalls
from ponder.testing.loopback import LoopbackServer, QuietHandler

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def scrape(site):
    text = httpx.get(f"{site.api_url}/metrics").raise_for_status().text
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_agree_with_the_ledger_and_have_all_that_the_dashboard_and_alerts_name(site, model):
    model.script("thought", "")
    job = site.run(mode="quick", tenant="acme")
    site.run(mode="quick", tenant="acme", budget_usd=0, on_budget="wait")
    eventually(lambda: ("ponder_stages_total", "thought", "stopped") in scrape(site))
    site.sql("UPDATE ponder.workers SET offers = '[]'")
    site.submit(mode="quick")
    eventually(lambda: ("ponder_unrunnable_jobs", "model scripted") in scrape(site))
    found = scrape(site)
    assert found["ponder_spend_usd_total", "scripted"] == pytest.approx(
        float(job.metrics.total_cost_usd)
    )
    assert found["ponder_tokens_total", "input", "scripted"] == 400
    assert found["ponder_retries_total", "llm"] == found["ponder_waiting_jobs", "budget"] == 1
    assert found["ponder_stage_seconds_bucket", "thought", "+Inf"] == 2
    assert "acme" not in str(found)
    for file in ("alerts.yml", "dashboard.json"):
        named = set(re.findall(r"ponder_\w+", (ROOT / "ops/monitoring" / file).read_text()))
        assert len(named) > 5
        assert named <= {name for name, *_ in found}
    for alert in re.findall(r"alert: (\w+)", (ROOT / "ops/monitoring/alerts.yml").read_text()):
        assert alert in (ROOT / "docs/how-to/operators/runbook.md").read_text("utf-8")


@pytest.mark.parametrize("token", ["", "sesame-sesame", "sesame-sesame\n"])
def test_metrics_are_the_operators_alone(site, monkeypatch, token):
    monkeypatch.setenv("PONDER_METRICS_TOKEN", token)
    proxied = {"X-Real-IP": "192.0.2.1"}
    assert site.http().get("/metrics", headers=proxied).status_code == 401
    operator = proxied | {"Authorization": f"Bearer {token.strip()}"} if token else {}
    assert httpx.get(f"{site.api_url}/metrics", headers=operator).status_code == 200


@pytest.fixture
def spans(monkeypatch):
    """What an OTLP collector on loopback has received."""
    received = []

    class Collector(QuietHandler):
        def do_POST(self):
            for resource in ExportTraceServiceRequest.FromString(self.body).resource_spans:
                received.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with LoopbackServer(Collector) as server:
        yield server.url, received


def test_a_job_is_one_trace_and_its_logs_are_json_with_no_content_or_key(
    site, model, shop, spans, monkeypatch
):
    key, (collector, received) = "an-operators-key", spans
    site.configure('api_key_env = "MAIN"' + shop.table("find"))
    site.runtime  # noqa: B018 - this process is set up first, so that it exports nothing
    monkeypatch.setenv("MAIN", key)
    monkeypatch.setenv("PONDER_LOG_LEVEL", "debug")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector)
    model.script("react", ToolCalls(("find", {"order": "private"})), Failure(401, f"{key} is bad"))
    [worker] = site.spawn_workers(1).values()
    headers = {"Authorization": f"Bearer {site.key()}", "traceparent": f"00-{TRACE}-{'1' * 16}-01"}
    body = {"query": "A private request", "mode": "react", "tools": ["find"]}
    with (
        (site.folder / "api.log").open("w") as log,
        in_background("api", "--port", 0, stderr=log) as api,
    ):
        url = api.stdout.readline().split()[1]
        job = site.finish(
            httpx.post(f"{url}/v1/jobs", json=body, headers=headers, timeout=90).json()["id"]
        )
        httpx.get(f"{url}/v1/jobs?search=private", headers=headers).raise_for_status()
        for process in (api, worker):
            process.terminate()
            process.wait()

    ours = {span.span_id: span for span in received if span.trace_id.hex() == TRACE}
    parents = [
        (span.name, getattr(ours.get(span.parent_span_id), "name", None)) for span in ours.values()
    ]
    assert set(parents) >= {
        ("stage react", "invoke_agent react"),
        ("stage tool", "invoke_agent react"),
        ("chat scripted", "stage react"),
        ("execute_tool find", "stage tool"),
    }
    said = str(received)
    assert all(
        name in said for name in ("gen_ai.usage.input_tokens", "gen_ai.request.model", "bad_key")
    )

    logs = "".join(path.read_text() for path in site.folder.glob("*.log"))
    lines = [json.loads(line) for line in logs.splitlines() if line.startswith("{")]
    places = {
        (each["request_id"], each["tenant"], each["stage"]) for each in lines if "stage" in each
    }
    assert places == {(str(job.id), "default", stage.key) for stage in job.stages}
    for secret in (key, headers["Authorization"][-48:], "private"):
        assert secret not in logs + said
    assert key not in job.model_dump_json()


def test_keys_are_scrubbed_by_their_variables_and_by_their_forms(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "Bearer open-sesame")
    monkeypatch.setenv("SHOP_KEY_ROTATION", "true")
    said = f"open-sesame, true, redis://:hunter2@host/0, sk-{'a' * 20}, task-list"
    assert scrubbed(said) == "[key], true, redis://:[key]@host/0, [key], task-list"

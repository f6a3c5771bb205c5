"""The route that Prometheus scrapes. Every API process reports the whole deployment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from itertools import accumulate
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ponder.errors import PonderError
from ponder.records.job import WaitingFor
from ponder.runtime.meter import COUNTERS, STAGE_BUCKETS
from ponder.store.deployment import vitals
from ponder.store.deployment.vitals import Series, Vitals
from ponder_service.api.context import Bearer, TheService
from ponder_service.api.keys import is_secret

router = APIRouter(tags=["health"])

_GAUGES = {
    "queued": ("backlog_jobs", "Jobs that are queued."),
    "oldest_queued_seconds": ("backlog_oldest_seconds", "The age of the oldest queued job."),
    "running": ("running_jobs", "Jobs that are running."),
    "oldest_ready_stage_seconds": ("ready_stage_oldest_seconds", "How long one has had no worker."),
    "unknown_calls": ("unknown_calls", "Calls with a hidden outcome that still hold money."),
    "undelivered_webhooks": ("undelivered_webhooks", "Messages whose every attempt failed."),
    "workers": ("workers", "Shared workers that are alive."),
    "slots": ("worker_slots", "The stages that they can run at once."),
    "pauses": ("pauses", "Models and tenants that are paused."),
    "stale_routes": ("stale_routes", "Routes whose models have changed since their fit."),
    "broken_routes": ("broken_routes", "Routes whose audits show that their promise is broken."),
}
_FROM_ZERO: dict[str, list[tuple[str, ...]]] = {"budget_alerts": [("tenant",), ("user",)]}
"""Prometheus sees no increase in a series that begins at 1."""


@router.get("/metrics", response_class=Response)
def metrics(service: TheService, request: Request, bearer: Bearer) -> Response:
    """For the operator alone: with `PONDER_METRICS_TOKEN` if it is set, or else from loopback."""
    if token := service.settings.metrics_token:
        allowed = bool(bearer and is_secret(bearer.credentials, token))
    else:
        allowed = _is_loopback(request)
    if not allowed:
        raise PonderError("unauthorized", "Send PONDER_METRICS_TOKEN as the bearer token.")
    report = _Readings(service.query(vitals.read), service.query(vitals.counts))
    return Response(generate_latest(report), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _is_loopback(request: Request) -> bool:
    is_proxied = {"forwarded", "x-forwarded-for", "x-real-ip"} & set(request.headers)
    return bool(request.client and not is_proxied and ip_address(request.client.host).is_loopback)


@dataclass(frozen=True)
class _Readings(Collector):
    vitals: Vitals
    counts: Mapping[Series, float]

    def collect(self) -> Iterator[Metric]:
        for field, (name, meaning) in _GAUGES.items():
            yield GaugeMetricFamily(f"ponder_{name}", meaning, float(getattr(self.vitals, field)))
        waiting = GaugeMetricFamily(
            "ponder_waiting_jobs", "Jobs that wait.", labels=["waiting_for"]
        )
        for why in get_args(WaitingFor):
            waiting.add_metric([why], self.vitals.waiting.get(why, 0))
        yield waiting
        meaning = "Jobs that need something that no worker has."
        missing = GaugeMetricFamily("ponder_unrunnable_jobs", meaning, labels=["missing"])
        for need, jobs in self.vitals.missing.items():
            missing.add_metric([need], jobs)
        yield missing

        for name, (meaning, labels) in COUNTERS.items():
            counter = CounterMetricFamily(f"ponder_{name}", meaning, labels=labels)
            for values, total in (
                dict.fromkeys(_FROM_ZERO.get(name, () if labels else [()]), 0.0) | self._named(name)
            ).items():
                counter.add_metric(values, total)
            yield counter

        meaning = "How long each run of a stage took."
        times = HistogramMetricFamily("ponder_stage_seconds", meaning, labels=["kind"])
        within = self._named("stage_bucket")
        for (kind,), seconds in self._named("stage_seconds").items():
            totals = accumulate(within.get((kind, str(top)), 0) for top in STAGE_BUCKETS)
            buckets = zip(map(floatToGoString, STAGE_BUCKETS), totals, strict=True)
            times.add_metric([kind], list(buckets), seconds)
        yield times

    def _named(self, wanted: str) -> dict[tuple[str, ...], float]:
        return {labels: n for (name, labels), n in sorted(self.counts.items()) if name == wanted}

"""Sends traces by OTLP over HTTP, if OpenTelemetry's own variables name a collector."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


@contextmanager
def exporting_traces() -> Iterator[None]:
    """A provider that the operator's own code has set is left as it is."""
    is_set = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    if is_set or not any(map(os.environ.get, _ENDPOINTS)):
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or "ponder"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()

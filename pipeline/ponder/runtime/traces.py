"""One OpenTelemetry trace for each job, and the job's name on each line that is logged for it.

A job stores the context of its first span, so a stage on any worker, days later, joins its trace.
With no SDK set up, all of this does nothing.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ponder.errors import PonderError
from ponder.store.costs.ledger import CallOutcome
from ponder.store.work.jobs import JobRow

WHEREABOUTS: ContextVar[Mapping[str, str] | None] = ContextVar("whereabouts", default=None)
"""The request ID, tenant and stage that this thread is working on."""

_TRACER = trace.get_tracer("ponder")
_W3C = TraceContextTextMapPropagator()


@contextmanager
def span(
    name: str,
    attributes: Mapping[str, Any],
    *,
    traceparent: str | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
) -> Iterator[Span]:
    """An error's message may quote a user, so only its code or its type is recorded."""
    with _TRACER.start_as_current_span(
        name,
        _W3C.extract({"traceparent": traceparent}) if traceparent else None,
        kind,
        {key: value for key, value in attributes.items() if value is not None},
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            fail(current, error.code if isinstance(error, PonderError) else type(error).__name__)
            raise


def fail(current: Span, code: str) -> None:
    current.set_status(StatusCode.ERROR)
    current.set_attribute("error.type", code)


def traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def working_on(job: JobRow, stage: str, kind: str) -> Iterator[Span]:
    place = {"request_id": str(job.id), "tenant": job.user.tenant, "stage": stage}
    attributes = {f"ponder.{name}": value for name, value in place.items()}
    token = WHEREABOUTS.set(place)
    try:
        with span(f"stage {kind}", attributes, traceparent=job.traceparent) as current:
            yield current
    finally:
        WHEREABOUTS.reset(token)


def describe_outcome(outcome: CallOutcome, *, is_tool: bool, with_content: bool) -> None:
    """Add a call's outcome to its span, which is the current one."""
    if not (current := trace.get_current_span()).is_recording():
        return
    attributes: dict[str, Any] = {"ponder.cost_usd": outcome.cost_usd and float(outcome.cost_usd)}
    if not is_tool:
        attributes |= {
            "gen_ai.usage.input_tokens": outcome.input_tokens,
            "gen_ai.usage.output_tokens": outcome.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": outcome.cached_tokens,
            "gen_ai.usage.reasoning.output_tokens": outcome.reasoning_tokens,
            "gen_ai.response.finish_reasons": outcome.finish_reason and [outcome.finish_reason],
        }
    if with_content:
        attributes["gen_ai.tool.call.result" if is_tool else "ponder.reply"] = outcome.reply
    current.set_attributes({key: value for key, value in attributes.items() if value})
    if outcome.error_code:
        fail(current, outcome.error_code)

"""Takes a fit's questions from a tenant's own jobs, and asks each again as a fork.

A fork has its parent's conversation, attachments and schema, and goes when that job is erased.
"""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import chain
from uuid import UUID

from ponder.errors import PonderError
from ponder.reasoning.strategies.cascade import CascadeOptions
from ponder.records.job import Job
from ponder.records.request import Request
from ponder.records.routes import Route
from ponder_service.backend import Backend, every_job
from ponder_service.bulk.eval.plan import Entry, earlier_jobs
from ponder_service.bulk.eval.questions import ExamQuestion, short_key
from ponder_service.bulk.eval.runner import EvalRunner
from ponder_service.bulk.files.rows import Row
from ponder_service.openai.texts import output_text


class ForkingRunner(EvalRunner):
    def launch(self, entry: Entry, budget_usd: Decimal | None) -> Job:
        parent_id, request = UUID(entry.row.id), entry.request
        # Whatever a fork is not given, it inherits.
        terms = request.model_dump(exclude={*_OF_THE_PARENT, "options", "metadata", "budget_usd"})
        return self._backend.fork(
            parent_id,
            idempotency_key=entry.key,
            **terms,
            options=CascadeOptions(**request.options).model_dump(mode="json") | _NO_TUNING,
            metadata=entry.fork_metadata(parent_id),
            budget_usd=budget_usd,
        )


_OF_THE_PARENT = ("query", "messages", "output_schema", "previous_job_id", "rehearsal")
_NO_TUNING = {"top_p": None, "reasoning_effort": None}


def past_questions(
    backend: Backend, count: int, mode: str | None, eval_name: str, last: Route | None
) -> list[ExamQuestion]:
    """The latest. A fit that began in the last day and stored nothing keeps those that it took."""
    since = max([datetime.now(UTC) - timedelta(days=1), *([last.created_at] if last else [])])
    marks = (
        job.metadata["eval"]
        for _, job in earlier_jobs(backend, eval_name)
        if job.created_at > since
    )
    taken = (
        backend.get(UUID(each)) for each in dict.fromkeys(m.get("fork_of") for m in marks) if each
    )
    filters = backend.own | {"status": "completed"} | ({"mode": mode} if mode else {})
    jobs: dict[UUID, Job] = {}
    for job in chain(taken, every_job(backend, **filters)):
        if _is_usable(job, mode):
            jobs[job.id] = job
        if len(jobs) == count:
            break
    if not jobs:
        which = f" in the mode {mode}" if mode else ""
        raise PonderError(
            "invalid_request", f"The tenant has no completed job{which} that used no tools."
        )
    return [_question(line, job) for line, job in enumerate(jobs.values(), 1)]


def _is_usable(job: Job, mode: str | None) -> bool:
    is_wanted = mode in (None, job.mode) and "eval" not in job.metadata
    return is_wanted and job.result is not None and not job.metrics.tool_calls


def _question(line: int, job: Job) -> ExamQuestion:
    """Its request only stands for the job's, of which it has what a comparison needs."""
    row = Row(line, job.query, str(job.id), None, None, {"id": str(job.id), "query": job.query})
    schema: dict[str, object] | None = None if output_text(job) is None else {}
    request = Request(query=job.query.strip() or "…", output_schema=schema)
    return ExamQuestion(row, request, short_key(str(job.id)), checks=[])

"""The jobs of an eval, and the marks by which a later run and `analytics` know them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

from ponder.errors import PonderError
from ponder.records.job import Job
from ponder.records.request import Request, Resumption
from ponder_service.backend import Backend, every_job
from ponder_service.bulk.batch.items import Item
from ponder_service.bulk.eval.questions import ExamQuestion, short_key
from ponder_service.bulk.eval.variants import PinnedVariant

_LONGEST_LABEL = 255


@dataclass(frozen=True)
class EvalTerms:
    name: str
    budget_usd: Decimal | None
    concurrency: int

    @classmethod
    def checked(cls, name: str, budget_usd: str | None, concurrency: int) -> Self:
        if not 0 < len(name.strip()) <= _LONGEST_LABEL:
            raise PonderError("invalid_request", f"--name needs 1 to {_LONGEST_LABEL} characters.")
        budget = Resumption.parse({"budget_usd": budget_usd}).budget_usd
        return cls(name.strip(), budget, concurrency)


@dataclass(frozen=True)
class Entry(Item):
    """One question for one variant."""

    question: ExamQuestion
    variant: PinnedVariant

    def fork_metadata(self, parent_id: UUID) -> dict[str, Any]:
        """The metadata with which a fork of that job counts as this entry's job."""
        return {"eval": self.request.metadata["eval"] | {"fork_of": str(parent_id)}}


def make_entries(
    name: str, questions: Sequence[ExamQuestion], variants: Sequence[PinnedVariant]
) -> list[Entry]:
    """Question by question, so that an eval that stops early has whole questions to compare."""
    keyed = [(variant, _mark(variant), _fields(variant)) for variant in variants]
    entries = []
    for question in questions:
        label = question.row.id and question.row.id[:_LONGEST_LABEL]
        for variant, own, fields in keyed:
            mark = {"name": name, "question": question.key, "id": label, **own}
            request = question.request.model_copy(update=fields | {"metadata": {"eval": mark}})
            entries.append(Entry(question.row, request, _key(mark), question, variant))
    return entries


def earlier_jobs(backend: Backend, name: str) -> Iterator[tuple[str, Job]]:
    """Every job of the eval, newest first, with the key of its entry.

    A fork inherits its parent's mark, so it counts only if the mark names that parent.
    """
    for job in every_job(backend, **backend.own, metadata={"eval": {"name": name}}):
        mark = job.metadata["eval"]
        if job.parent_id is None or mark.get("fork_of") == str(job.parent_id):
            yield _key(mark), job


def _mark(variant: PinnedVariant) -> dict[str, Any]:
    return {"variant": variant.key, "mode": variant.mode, "digest": variant.preview.parts}


def _fields(variant: PinnedVariant) -> dict[str, Any]:
    request = Request.parse(variant.terms | {"query": "Any query."})
    return {name: getattr(request, name) for name in variant.terms}


def _key(mark: dict[str, Any]) -> str:
    return f"eval-{short_key(str(mark['name']))}-{mark.get('question')}-{mark.get('variant')}"

"""The jobs of an eval, and the marks by which a later run and `analytics` know them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from ponder.errors import PonderError
from ponder.records.job import Job
from ponder.records.request import Resumption
from ponder_service.backend import Backend, every_job
from ponder_service.bulk.batch.items import Item
from ponder_service.bulk.eval.questions import ExamQuestion, short_key
from ponder_service.bulk.eval.variants import Variant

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

    accepted: list[str]


def make_entries(
    name: str, questions: Sequence[ExamQuestion], variants: Sequence[Variant]
) -> list[Entry]:
    """Question by question, so that an eval that stops early has whole questions to compare."""
    keyed = [(variant.key, _fields(variant)) for variant in variants]
    entries = []
    for question in questions:
        label = question.row.id and question.row.id[:_LONGEST_LABEL]
        for key, fields in keyed:
            mark = {"name": name, "question": question.key, "variant": key, "id": label}
            terms = fields | {"metadata": {"eval": mark}}
            request = question.request.model_copy(update=terms)
            entries.append(Entry(question.row, request, _key(mark), question.accepted))
    return entries


def earlier_jobs(backend: Backend, name: str) -> Iterator[tuple[str, Job]]:
    """Every job of the eval, with the key of its entry. A fork only inherits the mark."""
    for job in every_job(backend, **backend.own, metadata={"eval": {"name": name}}):
        if job.parent_id is None:
            yield _key(job.metadata["eval"]), job


def _fields(variant: Variant) -> dict[str, object]:
    return variant.model_dump() | {
        # A mode that dropped stages to fit its share would not be the mode that was asked for.
        "on_budget": "fail",
        # A remembered job keeps its grade's comment, and a later job could recall the answer.
        "options": variant.options | {"memory": "off"},
    }


def _key(mark: dict[str, str | None]) -> str:
    return f"eval-{short_key(str(mark['name']))}-{mark.get('question')}-{mark.get('variant')}"

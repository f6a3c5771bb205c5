"""Turns an eval's grades into what the choice of a panel is made from."""

from collections.abc import Sequence
from functools import cache

from ponder.errors import PonderError
from ponder.models.failures import TOO_LONG
from ponder.reasoning.grading.matching.agreement import Likeness
from ponder.reasoning.grading.statistics.panels import Response, Specimen
from ponder_service.bulk.eval.marks.grades import Grade
from ponder_service.bulk.eval.plan import Entry
from ponder_service.bulk.fit.terms import FitTerms

_REFUSED = (TOO_LONG, "request_rejected")
_MOST_UNANSWERED = 0.2
"""Beside a strong model that fails more often, any panel would look good."""


def is_complete(grades: Sequence[Grade]) -> bool:
    """A model that refuses some questions will do so in use too. One that refuses all is broken."""
    working = {grade.model for grade in grades if grade.status == "completed"}
    return all(g.is_final or (g.error_code in _REFUSED and g.model in working) for g in grades)


def specimens_of(
    terms: FitTerms, entries: Sequence[Entry], grades: Sequence[Grade]
) -> list[Specimen]:
    """`grades` are complete, and in the order of the entries: each question's models together."""
    models, specimens = [terms.strong, *terms.cheap], []
    for start in range(0, len(entries), len(models)):
        request, own = entries[start].request, grades[start : start + len(models)]
        shaped = request.output_schema is not None
        same = cache(Likeness(request.task.query, terms.compare, tuple(terms.field), shaped))
        specimens.append(Specimen(dict(zip(models, map(_response, own), strict=True)), same))
    unanswered = sum(each.responses[terms.strong].answer is None for each in specimens)
    if unanswered > _MOST_UNANSWERED * len(specimens):
        raise PonderError(
            "fit_failed",
            f"The strong model gave no answer to {unanswered:,} of {len(specimens):,} questions, "
            "so there is nothing to hold a cascade to. Mend that, and give a new --eval.",
        )
    return specimens


def _response(grade: Grade) -> Response:
    if grade.cost_usd is None:
        raise PonderError(
            "unknown_price",
            f"The reply of {grade.model!r} in job {grade.request_id} did not say how many tokens "
            "it used, so no saving can be worked out.",
        )
    return Response(grade.answer, grade.correct, float(grade.cost_usd), grade.tokens)

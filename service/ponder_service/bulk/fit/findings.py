"""What a fit found, in figures and in words, and the route that follows from it."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from math import ceil
from statistics import fmean

from ponder.reasoning.grading.statistics import bounds, estimates
from ponder.reasoning.grading.statistics.estimates import Estimate
from ponder.reasoning.grading.statistics.panels import (
    Candidate,
    Contest,
    Hearing,
    Specimen,
    Verdict,
)
from ponder.records.base import Record, Usd
from ponder.records.routes import Answerer, Lineup, Marks, Measurements, NewRoute
from ponder.records.text import counted
from ponder_service.bulk.fit.caveats import caveats_of
from ponder_service.bulk.fit.terms import FitTerms

_FEWEST_FOR_A_PATH = 10
"""On fewer questions, a path's accuracy says too little to be a job's confidence."""


class Contender(Lineup):
    """How one cascade would have done. Intervals are at 95%."""

    accuracy: Estimate | None
    agreement: Estimate
    """The share of its answers that are the strong model's."""
    cost_share: Estimate | None
    mean_cost_usd: float
    escalation_rate: float
    most_lost: float | None
    """In points. None if it was not tested, as are the next two."""
    tested_at: float | None
    """The confidence of that bound, in percent."""
    verdict: Verdict | None


class Findings(Record):
    route: NewRoute
    chosen: Contender
    strong: Contender
    candidates: list[Contender]
    """Those that were tested, in that order."""
    reason: str
    caveats: list[str]
    """Why the promise, or its audits, may be worth less than they seem."""
    questions_needed: int | None
    """With about so many, a cheaper cascade would probably pass."""
    saving_per_job_usd: float
    fit_cost_usd: Usd
    payback_jobs: int | None


def findings_of(
    specimens: Sequence[Specimen],
    terms: FitTerms,
    marks: Marks,
    eval: str,
    cost: Decimal,
    doubt: str | None,
) -> Findings:
    contest = Contest(specimens, terms.strong, terms.tolerance / 100)
    winner, alone = (
        contest.run(terms.cheap, terms.risk, tiebreaks=terms.tiebreak),
        contest.strong_alone,
    )
    heard = [_contender(each.candidate, alone, each) for each in contest.hearings]
    passed = [each for each in heard if each.verdict == "within"]
    doubts = [each for each in contest.hearings if each.verdict == "not shown"]
    needs = [
        needed
        for each in doubts
        if each.candidate.usd < winner.usd
        and (
            needed := bounds.questions_needed(each.candidate.changes, contest.tolerance, each.risk)
        )
    ]
    needed = _rounded_up(max(min(needs), len(alone.passages) + 1)) if needs else None
    saving = (alone.usd - winner.usd) / len(alone.passages)
    measured = _measurements(contest, winner, terms.risk, marks, eval)
    return Findings(
        route=NewRoute(
            **dict(winner.lineup) | {"compare": terms.compare, "fields": terms.field},
            **terms.model_dump(include={"name", "tolerance", "confidence", "audit"}),
            measured=measured,
        ),
        chosen=passed[-1] if passed else _contender(alone, alone),
        strong=_contender(alone, alone),
        candidates=heard,
        reason=_reason(terms, heard, needed, len(alone.passages), marks),
        caveats=[*filter(None, [doubt]), *caveats_of(contest, winner, terms.cheap, measured)],
        questions_needed=needed,
        saving_per_job_usd=round(saving, 12),
        fit_cost_usd=cost,
        payback_jobs=ceil(float(cost) / saving) if saving > 0 else None,
    )


def _contender(candidate: Candidate, alone: Candidate, hearing: Hearing | None = None) -> Contender:
    passages = candidate.passages
    costs = ([each.usd for each in own.passages] for own in (candidate, alone))
    return Contender(
        **dict(candidate.lineup),
        accuracy=None
        if passages[0].right is None
        else estimates.accuracy([bool(each.right) for each in passages]),
        agreement=estimates.accuracy([not each.differs for each in passages]),
        cost_share=estimates.ratio(*costs),
        mean_cost_usd=round(candidate.usd / len(passages), 12),
        escalation_rate=round(candidate.escalations / len(passages), 6),
        most_lost=round(100 * bounds.most_lost(candidate.changes, hearing.risk), 2)
        if hearing
        else None,
        tested_at=round(100 * (1 - hearing.risk), 6) if hearing else None,
        verdict=hearing.verdict if hearing else None,
    )


def _measurements(
    contest: Contest, winner: Candidate, risk: float, marks: Marks, eval: str
) -> Measurements:
    alone, opening = contest.strong_alone, winner.lineup.opening
    spared = [
        s
        for s, p in zip(contest.specimens, winner.passages, strict=True)
        if p.answered_by != "fallback"
    ]
    tokens = sum(each.responses[model].tokens for each in spared for model in opening)
    usd = sum(each.responses[contest.strong].usd for each in spared)
    return Measurements(
        questions=len(alone.passages),
        eval=eval,
        marks=marks,
        cost_share=round(winner.usd / alone.usd, 6) if alone.usd else 1,
        accuracy=accuracy_by_path(winner),
        fallback_accuracy=accuracy_by_path(alone).get("fallback"),
        allowed_disagreement=_allowed_disagreement(winner, contest.tolerance, risk),
        fallback_usd_per_token=float(f"{usd / tokens:.12g}") if tokens else None,
    )


def accuracy_by_path(candidate: Candidate) -> dict[Answerer, float]:
    marks: dict[Answerer, list[bool]] = defaultdict(list)
    for each in candidate.passages:
        if each.right is not None:
            marks[each.answered_by].append(each.right)
    return {
        path: round(fmean(own), 4) for path, own in marks.items() if len(own) >= _FEWEST_FOR_A_PATH
    }


def _allowed_disagreement(winner: Candidate, tolerance: float, risk: float) -> float:
    """An audit cannot see who is right. Each further answer that differs may lose one question."""
    gained, lost, questions = winner.changes
    if gained is None:
        return tolerance
    seen = bounds.most_lost(bounds.Changes(None, winner.differing, questions), risk)
    return round(min(seen + tolerance - (lost - gained) / questions, 1), 6)


def _reason(
    terms: FitTerms, heard: list[Contender], needed: int | None, questions: int, marks: Marks
) -> str:
    strong, points = terms.strong, f"{terms.tolerance:g} point{'s' * (terms.tolerance != 1)}"
    promise = f"is within {points} of the accuracy of {strong}"
    if marks == "none":
        promise = f"differs from {strong} on at most {terms.tolerance:g}% of questions"
    more = f"About {needed:,} questions would probably show it" if needed else ""
    if any(each.verdict == "within" for each in heard):
        shown = f"At {terms.confidence:g}% confidence, this cascade {promise}."
        cheaper = (
            f" With about {needed:,} questions, a cheaper one would probably pass too."
            if needed
            else ""
        )
        return shown + cheaper
    if doubted := [each for each in heard if each.verdict == "not shown"]:
        unlucky = "More would help only if the last one tested was unlucky"
        return (
            f"{counted(questions, 'question')} cannot show that any cheaper cascade {promise}. "
            f"{more or unlucky}. Testing stopped at {doubted[-1].described}: to try other models "
            "first, name only those in --cheap."
        )
    why = (
        f"No cheaper cascade {promise}."
        if heard
        else f"No cascade clearly costs less than {strong}."
    )
    return f"{why} More questions are unlikely to help."


def _rounded_up(count: int) -> int:
    """To two figures."""
    unit: int = 10 ** max(len(str(count)) - 2, 0)
    return ceil(count / unit) * unit

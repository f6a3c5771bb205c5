"""Routes that say what a tenant's evals found, and what its cascades saved."""

from typing import Annotated

from fastapi import APIRouter, Query

from ponder.records.reports.pages import Page
from ponder.records.reports.value import (
    EvalEntry,
    EvalScore,
    Label,
    Mistake,
    MistakeFilter,
    RouteDay,
    RouteDayFilter,
)
from ponder.runtime.readers import evals
from ponder.store.costs import value
from ponder_service.api.context import Reader, TheService

router = APIRouter(tags=["value"])


@router.get("/evals")
def list_evals(service: TheService, caller: Reader) -> Page[EvalEntry]:
    """The 1,000 that were run last."""
    return Page(data=service.query(value.evals_of, caller.tenant), next_cursor=None)


# An eval's name may be any text, such as `..` or `a/b`, which a path could not carry.
@router.get("/eval-scores")
def list_eval_scores(service: TheService, caller: Reader, eval: Label) -> Page[EvalScore]:
    """The accuracy and the cost of each mode, model and set of options."""
    found = service.query(evals.scores, caller.tenant, caller.role, eval)
    return Page(data=found, next_cursor=None)


@router.get("/eval-mistakes")
def list_eval_mistakes(
    service: TheService, caller: Reader, wanted: Annotated[MistakeFilter, Query()]
) -> Page[Mistake]:
    """The jobs that count as wrong."""
    return service.query(evals.mistakes, caller.tenant, caller.role, wanted)


@router.get("/route-days")
def list_route_days(
    service: TheService, caller: Reader, wanted: Annotated[RouteDayFilter, Query()]
) -> Page[RouteDay]:
    """Savings and audits, for each version of a route and each day on which it completed a job."""
    return Page(data=service.query(value.route_days, caller.tenant, wanted), next_cursor=None)

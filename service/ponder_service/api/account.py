"""Routes about the caller's tenant."""

from typing import Annotated

from fastapi import APIRouter, Query

from ponder.reasoning.reports import ModelInfo, Page, Usage
from ponder.store import accounts
from ponder_service.api.context import Reader, TheService

router = APIRouter(tags=["tenant"])


@router.get("/usage")
def usage(
    service: TheService, caller: Reader, days: Annotated[int, Query(ge=1, le=366)] = 31
) -> Usage:
    """Spend against the budget, and by UTC day and model."""
    return service.query(accounts.usage_of, caller.tenant, days=days)


@router.get("/models")
def models(service: TheService, caller: Reader) -> Page[ModelInfo]:
    """The models that a job may name. The first is the default."""
    price = service.runtime.catalog.price
    data = [
        ModelInfo(id=name, default=place == 0, priced=price(name) is not None)
        for place, name in enumerate(service.models_for(caller.tenant))
    ]
    return Page[ModelInfo](data=data, next_cursor=None)

"""Routes for load balancers. They need no key."""

from typing import Literal

from cachetools.func import ttl_cache
from fastapi import APIRouter
from pydantic import BaseModel

from ponder.errors import Unavailable
from ponder.store.deployment import workers
from ponder.store.postgres.database import Database
from ponder.store.postgres.refusals import write_refusal
from ponder_service.api.context import TheService
from ponder_workers.health import broker_refusal, check_broker

router = APIRouter(tags=["health"])


class Readiness(BaseModel):
    status: Literal["ok", "degraded"]
    redis: bool
    workers: int
    reason: str | None = None
    """Which server refuses writes, and why. It is left out if none does."""


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz", response_model_exclude_none=True)
def readyz(service: TheService) -> Readiness:
    """503 without Postgres. Without Redis or a worker it is degraded, and still accepts jobs.

    It is also degraded, with a `reason`, while Postgres or Redis refuses writes.
    """
    alive = sum(pool.workers for pool in service.query(workers.pools))
    try:
        redis = bool(check_broker(service.redis_url, seconds=0.5))
    except Unavailable:
        redis = False
    reason = _refusals(service.database, service.redis_url)
    is_well = redis and alive and not reason
    return Readiness(
        status="ok" if is_well else "degraded", redis=redis, workers=alive, reason=reason
    )


@ttl_cache(ttl=2)
def _refusals(database: Database, redis_url: str) -> str | None:
    """Anyone may ask, however often, so the answer is kept for a moment."""
    found = (write_refusal(database), broker_refusal(redis_url, seconds=0.5))
    return " ".join(filter(None, found)) or None

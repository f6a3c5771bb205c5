"""Routes for load balancers. They need no key."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from ponder.errors import Unavailable
from ponder.store.work import workers
from ponder_service.api.context import TheService
from ponder_workers.app import check_broker

router = APIRouter(tags=["health"])


class Readiness(BaseModel):
    status: Literal["ok", "degraded"]
    redis: bool
    workers: int


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
def readyz(service: TheService) -> Readiness:
    """503 without Postgres. Without Redis or a worker it is degraded, and still accepts jobs."""
    alive = len(service.query(workers.shared))
    try:
        redis = bool(check_broker(service.redis_url, seconds=0.5))
    except Unavailable:
        redis = False
    return Readiness(status="ok" if redis and alive else "degraded", redis=redis, workers=alive)

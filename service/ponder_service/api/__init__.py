"""The HTTP API."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from ponder.runtime.context import Runtime
from ponder.settings import Settings
from ponder.store.postgres.database import Database
from ponder_service import viewer
from ponder_service.api import openai, problems
from ponder_service.api.bodies import BodyGuard
from ponder_service.api.context import Service
from ponder_service.api.keys import KeyGuard
from ponder_service.api.listener import Listener
from ponder_service.api.parameters import ONLY_KNOWN
from ponder_service.api.routes import (
    account,
    cascades,
    feeds,
    health,
    jobs,
    memories,
    metrics,
    previews,
    submissions,
    tenants,
    tools,
    usage,
    users,
    value,
    waits,
)
from ponder_service.api.shutdown import ShutdownGuard
from ponder_service.api.slow_reads import IN_TURN, SlowReads


def create_app(runtime: Runtime, *, default_model: str, redis_url: str) -> FastAPI:
    settings = Settings.load()
    direct = Database(settings.direct_database_url or runtime.database.url)
    listener = Listener(runtime.database, direct.libpq_url)
    service = Service(runtime, settings, default_model, redis_url, listener)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        async with service.listener.listening():
            yield

    app = FastAPI(
        title="Ponder",
        summary="Durable LLM reasoning jobs.",
        version=version("ponder"),
        lifespan=lifespan,
        # These pages would load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own spans and logs quote query strings and errors, which hold users' text.
        telemetry={"tracing": False, "logs": False},
    )
    app.state.service = service
    app.state.slow_reads = SlowReads()
    app.add_middleware(BodyGuard)
    app.add_middleware(KeyGuard, runtime.database, settings.operator_key)
    app.add_middleware(ShutdownGuard)  # The last comes first.
    problems.install(app)
    slow = (jobs, waits, previews, tools, memories, usage, users, value)
    for module in (submissions, feeds, cascades, tenants, *slow):
        checks = [ONLY_KNOWN, *([IN_TURN] if module in slow else [])]
        app.include_router(
            module.router, prefix="/v1", responses=problems.RESPONSES, dependencies=checks
        )
    # OpenAI's clients add parameters of their own, such as `api-version`.
    app.include_router(account.router, prefix="/v1", responses=problems.RESPONSES)
    app.include_router(openai.router, prefix="/v1", responses=problems.OPENAI_RESPONSES)
    app.include_router(health.router)
    app.include_router(metrics.router)
    app.include_router(viewer.router)
    return app

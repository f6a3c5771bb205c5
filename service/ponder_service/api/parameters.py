"""Refuses a query parameter that a route would ignore, and so answer another question."""

from typing import Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from ponder.errors import PonderError, suggestion


async def _only_known(request: Request) -> None:
    if not (given := request.query_params):
        return
    known = await run_in_threadpool(_declared, request)
    for name in given:
        if name not in known:
            taken = f"It takes {', '.join(known)}." if known else "It takes none."
            message = f"{name[:100]}: this route has no such parameter. {taken}"
            raise PonderError("invalid_request", message + suggestion(name, known))
        if len(given.getlist(name)) > 1 and known[name].get("type") != "array":
            raise PonderError("invalid_request", f"{name}: give this parameter only once.")


def _declared(request: Request) -> dict[str, Any]:
    """Their schemas, from the OpenAPI document, which FastAPI builds slowly at its first use."""
    operations = (
        each for path in request.app.openapi()["paths"].values() for each in path.values()
    )
    own = next(each for each in operations if each["operationId"] == request.scope["route"].name)
    return {p["name"]: p["schema"] for p in own.get("parameters", ()) if p["in"] == "query"}


ONLY_KNOWN = Depends(_only_known)

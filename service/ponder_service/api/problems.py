"""Errors as RFC 9457 problems, each with a stable `code`, or in OpenAI's shape on its routes."""

import math
import re
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from ponder.errors import PonderError, explain_faults
from ponder.records.text import storable

MEDIA_TYPE = "application/problem+json"

_OPENAI_ROUTES = ("/v1/chat/", "/v1/responses")
_OPENAI_TYPES = {401: "authentication_error", 402: "insufficient_quota", 429: "rate_limit_error"}
_STATUSES = {
    "invalid_json": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "mode_forbidden": 403,
    "model_forbidden": 403,
    "tool_forbidden": 403,
    "tenant_suspended": 403,
    "attachment_not_found": 404,
    "delivery_not_found": 404,
    "key_not_found": 404,
    "tenant_not_found": 404,
    "webhook_not_found": 404,
    "job_not_found": 404,
    "memory_not_found": 404,
    "model_not_found": 404,
    "route_not_found": 404,
    "wait_not_found": 404,
    "already_decided": 409,
    "idempotency_conflict": 409,
    "tenant_exists": 409,
    "wrong_status": 409,
    "strategy_changed": 409,
    "worker_too_old": 409,
    "job_pruned": 410,
    "body_too_large": 413,
    "invalid_request": 422,
    "invalid_attachment": 422,
    "unsupported_attachment": 422,
    "unknown_mode": 422,
    "unknown_model": 422,
    "unknown_tool": 422,
    "unsupported_parameter": 422,
    "unknown_price": 422,
    "tool_unreachable": 424,
    "rate_limited": 429,
    "backlog_full": 429,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": "A problem.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for status in ("4XX", "5XX")
}
OPENAI_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": "An error in OpenAI's shape.", "content": {"application/json": {}}}
    for status in RESPONSES
}


class RateLimited(PonderError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__("rate_limited", message)
        self.seconds = seconds


def unauthorized() -> PonderError:
    return PonderError(
        "unauthorized",
        "The key is missing, wrong or revoked. Send a valid one as `Authorization: Bearer KEY`, "
        "which Ponder's clients take from PONDER_API_KEY.",
    )


def install(app: FastAPI) -> None:
    for kind in (PonderError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _handle)
    describe = app.openapi

    def with_problem() -> dict[str, Any]:
        """FastAPI lists a response's model only under the route's own media type."""
        document = describe()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        return document

    app.openapi = with_problem  # type: ignore[method-assign]


def problem_for(request: Request, error: Exception) -> JSONResponse:
    status, code, detail, headers = _described(error)
    detail, path = storable(detail), request.url.path
    if speaks_openai(request):
        # Their SDK repeats a 409 or a 5xx by itself, which must not make a second job.
        if status == 409 or getattr(request.state, "accepted", False):
            headers["x-should-retry"] = "false"
        status = 400 if status == 422 else status
        return JSONResponse({"error": openai_error(status, code, detail)}, status, headers)
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    both = {"error": openai_error(status, code, detail)} if path.startswith("/v1/models") else {}
    return JSONResponse(body.model_dump() | both, status, headers, MEDIA_TYPE)


def speaks_openai(request: Request) -> bool:
    return request.url.path.startswith(_OPENAI_ROUTES)


def openai_error(status: int, code: str, message: str) -> dict[str, Any]:
    named = re.match(r"([\w.]+): ", message) if status < 500 else None
    kind = "server_error" if status >= 500 else _OPENAI_TYPES.get(status, "invalid_request_error")
    return {"message": message, "type": kind, "param": named and named[1], "code": code}


async def _handle(request: Request, error: Exception) -> JSONResponse:
    return problem_for(request, error)


def _described(error: Exception) -> tuple[int, str, str, dict[str, str]]:
    match error:
        case PonderError():
            status = _STATUSES.get(error.code, 503 if error.retryable else 500)
            # A fault of ours may name servers, which are the operator's business alone.
            detail = error.message if status < 500 else "The service cannot answer now."
            return status, error.code, detail, _headers(status, error)
        case RequestValidationError():
            # The first part of a location is "body", "query" or "header".
            faults = [
                {**fault, "loc": fault["loc"][1:] or _whole(fault)} for fault in error.errors()[:3]
            ]
            return 422, "invalid_request", explain_faults(faults), {}
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return error.status_code, code, error.detail, dict(error.headers or {})
    return 500, "internal_error", "The service failed. Its log has the cause.", {}


def _headers(status: int, error: PonderError) -> dict[str, str]:
    if status in (429, 503):
        seconds = error.seconds if isinstance(error, RateLimited) else 60 if status == 429 else 1
        return {"Retry-After": str(max(1, math.ceil(seconds)))}
    return {"WWW-Authenticate": "Bearer"} if status == 401 else {}


def _whole(fault: dict[str, Any]) -> tuple[str, ...]:
    """Our own checks of a whole body name their fields. Pydantic's do not."""
    return () if fault["type"] == "value_error" else ("body",)

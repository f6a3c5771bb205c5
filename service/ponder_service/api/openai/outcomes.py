"""How a turn's end is told in OpenAI's terms, where both protocols agree."""

from typing import Any

from fastapi.responses import JSONResponse

from ponder_service.api.openai.turns import ClientTurn
from ponder_service.api.problems import openai_error

_STATUSES = {"budget_exceeded": 402, "cancelled": 409, "job_pruned": 410, "deadline_exceeded": 504}


def headers_for(turn: ClientTurn) -> dict[str, str]:
    """The SDK repeats a failed POST by itself, which would now pay for a second job."""
    return {"x-request-id": str(turn.job_id), "x-should-retry": "false"}


def error_of(turn: ClientTurn) -> dict[str, Any]:
    assert turn.error
    message = f"{turn.error.message} (Job {turn.job_id}.)"
    return openai_error(_status(turn), turn.error.code, message)


def failure(turn: ClientTurn) -> JSONResponse:
    return JSONResponse({"error": error_of(turn)}, _status(turn), headers_for(turn))


def _status(turn: ClientTurn) -> int:
    return _STATUSES.get(turn.error.code if turn.error else "", 502)

"""Says why a call failed, whether to try again, and whether it may still have been billed."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ponder.errors import PonderError
from ponder.models.catalog import Model
from ponder.models.library import litellm
from ponder.records.job import CallStatus
from ponder.redaction import scrubbed

TRANSIENT = frozenset({"rate_limited", "provider_error", "model_timeout", "model_unreachable"})
TOO_LONG = "prompt_too_long"
SCHEMA_REFUSED = "schema_refused"
TOOLS_REFUSED = "tools_refused"

MAX_RETRY_AFTER_SECONDS = 3600

_CAUSES = {
    "rate_limited": "is rate limited",
    "provider_error": "had a server error",
    "model_timeout": "timed out",
    "model_unreachable": "cannot be reached",
    "bad_key": "refused its key",
    "no_quota": "has no quota or credit left",
    "unknown_model": "is not known to its provider",
    "reply_refused": "refused the request under its content policy",
    "request_rejected": "rejected the request",
    TOO_LONG: "cannot take a prompt this long",
    SCHEMA_REFUSED: "does not take a response schema",
    TOOLS_REFUSED: "does not take these tools",
}
_BY_STATUS = {
    401: "bad_key",
    402: "no_quota",
    403: "bad_key",
    404: "unknown_model",
    408: "model_timeout",
    409: "provider_error",
    413: TOO_LONG,
    429: "rate_limited",
    504: "model_timeout",
}
_MAY_BE_ABOUT_TOOLS = ("request_rejected", "unknown_model", "provider_error", SCHEMA_REFUSED)
# Providers bury these causes in a plain 400 or 429, and LiteLLM finds only some of them.
_BY_WORDING = {
    "no_quota": r"insufficient_quota|credit balance is too low",
    TOO_LONG: r"context[ _](?:length|window|size)|(?:prompt|input) is too long",
    SCHEMA_REFUSED: r"response_format|json_schema|structured output|output_format",
    "unknown_model": r"model_not_found|invalid model",
    "bad_key": r"invalid_api_key|api key not valid",
}


class CallFailed(PonderError):
    """A call brought no reply."""

    def __init__(
        self, code: str, model: Model, detail: str, *, status: CallStatus, retry_after: float = 0
    ) -> None:
        super().__init__(code, f"Model {model.name!r} {_CAUSES[code]}: {detail}")
        self.retryable = code in TRANSIENT
        self.status = status
        """`failed` if the call surely cost nothing. Any other status keeps its reservation."""
        self.retry_after = retry_after


def classify(error: BaseException, model: Model, *, with_tools: bool = False) -> CallFailed:
    causes = {type(cause).__name__ for cause in _causes(error)}
    status_code = getattr(error, "status_code", None) or 500
    detail = _detail(error, model)

    # LiteLLM reports a refused connection, a dropped one and a garbled reply all as a 500.
    if causes & {"ConnectError", "ConnectTimeout", "ClientConnectorError"}:
        return CallFailed("model_unreachable", model, detail, status="failed")
    if status_code >= 500 and not any(name.endswith("HTTPStatusError") for name in causes):
        if re.search(r"api_key|credentials", detail, re.IGNORECASE):
            return CallFailed("bad_key", model, detail, status="failed")
        return CallFailed("provider_error", model, detail, status="unknown")

    code = _code(error, status_code)
    if with_tools and code in _MAY_BE_ABOUT_TOOLS and re.search("tool|function", detail, re.I):
        code = TOOLS_REFUSED
    return CallFailed(
        code,
        model,
        detail,
        # After a gateway's time-out, the model behind it may still finish and bill.
        status="aborted" if code == "model_timeout" else "failed",
        retry_after=retry_after(getattr(error, "litellm_response_headers", None) or {}),
    )


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a provider asks us to wait, given as a number or as a date."""
    headers = {name.lower(): value for name, value in headers.items()}
    seconds = 0.0
    with suppress(ValueError):
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif re.fullmatch(r"[\d.]+", value := headers.get("retry-after", "0")):
            seconds = float(value)
        else:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
    return min(max(0.0, seconds), MAX_RETRY_AFTER_SECONDS)


def _code(error: BaseException, status_code: int) -> str:
    if isinstance(error, litellm().ContextWindowExceededError):
        return TOO_LONG
    if isinstance(error, litellm().ContentPolicyViolationError):
        return "reply_refused"
    if status_code in (400, 422, 429):
        said = " ".join(str(cause) for cause in _causes(error))
        for code, wording in _BY_WORDING.items():
            if (status_code != 429 or code == "no_quota") and re.search(wording, said, re.I):
                return code
    otherwise = "provider_error" if status_code >= 500 else "request_rejected"
    return _BY_STATUS.get(status_code, otherwise)


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__


def _detail(error: BaseException, model: Model) -> str:
    """The provider's own words, without LiteLLM's prefixes and tracebacks, and without the key."""
    text = str(error).partition("\nTraceback")[0]
    text = re.sub(r"^(?:[\w. ]*(?:Error|Exception|Timeout)(?::| -) )+", "", text)
    if model.api_key and len(model.api_key) > 4:
        text = text.replace(model.api_key, "[key]")
    text = re.sub(r"\bsk-[\w*-]{6,}", "[key]", scrubbed(text))
    return " ".join(text.split())[:500] or type(error).__name__

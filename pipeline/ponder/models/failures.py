"""Says why a call failed, whether to try again, and whether it may still have been billed."""

import re
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ponder.errors import PonderError
from ponder.models.catalog import Model
from ponder.models.library import litellm
from ponder.models.replies.reader import OVERLONG
from ponder.records.job import CallStatus
from ponder.redaction import scrubbed

TRANSIENT = frozenset({"rate_limited", "provider_error", "model_timeout", "model_unreachable"})
TOO_LONG = "prompt_too_long"
SCHEMA_REFUSED = "schema_refused"
TOOLS_REFUSED = "tools_refused"
TEMPERATURE_REFUSED = "temperature_refused"
LIMIT_REFUSED = "limit_refused"
REFUSALS = frozenset({SCHEMA_REFUSED, TOOLS_REFUSED, TEMPERATURE_REFUSED, LIMIT_REFUSED})
"""After one of these, the request is sent again without what was refused."""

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
    "reply_malformed": "wrote a reply that failed its provider's check",
    "reply_cut": "broke off its reply",
    OVERLONG: "wrote too long a reply",
    TOO_LONG: "cannot take a prompt this long",
    SCHEMA_REFUSED: "does not take a response schema",
    TOOLS_REFUSED: "does not take these tools",
    TEMPERATURE_REFUSED: "does not take a temperature",
    LIMIT_REFUSED: "does not take max_tokens",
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
_BEFORE_ANY_WORK = {"no_quota", "bad_key", "rate_limited", "model_unreachable", TOO_LONG, *REFUSALS}
_MAY_BE_ABOUT_TOOLS = ("request_rejected", "unknown_model", "provider_error", SCHEMA_REFUSED)
# Providers bury these causes under another status, and LiteLLM finds only some of them.
_BAD_REQUEST = (400, 422)
_BY_WORDING: list[tuple[str, Container[int], str]] = [
    ("reply_malformed", range(600), r"tool_use_failed|json_validate_failed"),
    ("no_quota", range(600), r"insufficient_quota|credit balance is too low"),
    # Gemini says the same of a limit that soon passes, and then says when.
    ("no_quota", range(600), r"\A(?!.*(?:retryDelay|RESOURCE_EXHAUSTED)).*your current quota"),
    ("reply_refused", (403,), r"flagged|moderation"),
    (TOO_LONG, _BAD_REQUEST, r"context[ _](?:length|window|size)|(?:prompt|input) is too long"),
    (TOO_LONG, (413, 429), r"request too large"),  # It alone is over the tokens for a minute.
    (LIMIT_REFUSED, _BAD_REQUEST, r"use \W*max_completion_tokens"),
    (TEMPERATURE_REFUSED, _BAD_REQUEST, r"temperature\W+(?:is not|does not|is deprecated)"),
    (SCHEMA_REFUSED, _BAD_REQUEST, r"response_format|json_schema|structured output|output_format"),
    ("unknown_model", _BAD_REQUEST, r"model_not_found|invalid model|model identifier is invalid"),
    ("bad_key", _BAD_REQUEST, r"invalid_api_key|api key not valid"),
]
_ABOUT_ONE_SCHEMA = re.compile(r"invalid (?:json )?schema|too (?:complex|many|deep)|propert", re.I)
_DELAY_IN_BODY = re.compile(
    r"""(?:retryDelay["'\\: ]+|(?:try again|retry) (?:in|after) )"""
    r"(?:(?P<minutes>\d{1,4})m(?!s))?(?P<amount>\d{1,6}(?:\.\d{1,12})?) ?(?P<unit>ms|s)",
    re.IGNORECASE,
)
_LONGEST_ERROR = 20_000
_WORDLESS = re.compile(r"Error code: \d+|Connection error\.")
"""All that OpenAI's SDK says of a failure that is not in OpenAI's own form."""
_NEVER_CONNECTED = (
    "ConnectError",
    "ConnectTimeout",
    "ClientConnector",
    "ClientProxyConnection",
    "ClientHttpProxy",
)
"""How the names of httpx's and aiohttp's errors begin, where no request was sent."""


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
        self.lasting = code in REFUSALS and not _ABOUT_ONE_SCHEMA.search(detail)
        """Whether the model refuses that feature in any request."""


class BrokenStream(Exception):
    """Its cause came after the provider had taken the request on, so the call may be billed."""


def classify(error: BaseException, model: Model, *, with_tools: bool = False) -> CallFailed:
    stated = _cleaned(str(error), model)
    detail = _detail(error, stated, model)
    if isinstance(error, BrokenStream) and error.__cause__:
        failure = classify(error.__cause__, model)
        if failure.code == "request_rejected":
            failure = CallFailed("reply_cut", model, detail, status="unknown")
        failure.status = failure.status if failure.code in _BEFORE_ANY_WORK else "unknown"
        return failure

    causes = {type(cause).__name__ for cause in _causes(error)}
    status_code = getattr(error, "status_code", None) or 500
    quoted = (f"{cause} {getattr(cause, 'body', '')}"[:_LONGEST_ERROR] for cause in _causes(error))
    said = " ".join(" ".join(quoted).split())
    worded = _by_wording(said, status_code)

    # LiteLLM reports a refused connection, a dropped one and a garbled reply all as a 500.
    if any(name.startswith(_NEVER_CONNECTED) for name in causes):
        return CallFailed("model_unreachable", model, detail, status="failed")
    if status_code >= 500 and not any(name.endswith("HTTPStatusError") for name in causes):
        if not worded and re.search(r"api_key|credentials", stated, re.IGNORECASE):
            return CallFailed("bad_key", model, detail, status="failed")
        status: CallStatus = "failed" if worded == "no_quota" else "unknown"
        return CallFailed(worded or "provider_error", model, detail, status=status)

    code = worded or _code(error, status_code)
    if with_tools and code in _MAY_BE_ABOUT_TOOLS and re.search("tool|function", stated, re.I):
        code = TOOLS_REFUSED
    return CallFailed(
        code,
        model,
        detail,
        # After a gateway's time-out, the model behind it may still finish and bill.
        status="aborted" if code == "model_timeout" else "failed",
        retry_after=retry_after(getattr(error, "litellm_response_headers", None) or {}, said),
    )


def retry_after(
    headers: Mapping[str, str], body: str = "", most: float = MAX_RETRY_AFTER_SECONDS
) -> float:
    """The seconds that a server asks us to wait: as a number or a date, or in its message."""
    headers = {name.lower(): value for name, value in headers.items()}
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif re.fullmatch(r"[\d.]+", value := headers.get("retry-after", "0")):
            seconds = float(value)
        else:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
    for said in _DELAY_IN_BODY.finditer(body):
        amount = float(said["amount"]) / (1000 if said["unit"] == "ms" else 1)
        seconds = max(seconds, 60 * int(said["minutes"] or 0) + amount)
    return min(max(0.0, seconds), most)


def _by_wording(said: str, status_code: int) -> str | None:
    for code, statuses, wording in _BY_WORDING:
        if status_code in statuses and re.search(wording, said, re.IGNORECASE):
            return code
    return None


def _code(error: BaseException, status_code: int) -> str:
    if isinstance(error, litellm().ContextWindowExceededError):
        return TOO_LONG
    if isinstance(error, litellm().ContentPolicyViolationError):
        return "reply_refused"
    otherwise = "provider_error" if status_code >= 500 else "request_rejected"
    return _BY_STATUS.get(status_code, otherwise)


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__


def _detail(error: BaseException, stated: str, model: Model) -> str:
    """The provider's own words, or else those of the first thing that went wrong."""
    if _WORDLESS.fullmatch(stated):
        more = _cleaned(_underneath(error)[:_LONGEST_ERROR], model)
        stated = stated if more in stated else f"{stated.rstrip('.')} - {more}"
    return stated or type(error).__name__


def _underneath(error: BaseException) -> str:
    """The body of the answer, or if none came, the error that the others wrap."""
    *outer, innermost = _causes(error)
    if type(innermost).__name__ != "HTTPStatusError":
        return str(innermost)
    return next((str(body) for cause in outer if (body := getattr(cause, "body", None))), "")


def _cleaned(text: str, model: Model) -> str:
    """Without LiteLLM's prefixes and tracebacks, and without the key."""
    text = text.partition("\nTraceback")[0]
    text = re.sub(r"^(?:[\w. ]*(?:Error|Exception|Timeout)(?::| -) )+", "", text)
    text = text[2:-1] if text.startswith("b'") and text.endswith("'") else text
    if model.api_key and len(model.api_key) > 4:
        text = text.replace(model.api_key, "[key]")
    text = re.sub(r"\bsk-[\w*-]{6,}", "[key]", scrubbed(text))
    return " ".join(text.split())[:500]

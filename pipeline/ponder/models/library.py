"""Loads LiteLLM on first use. The import takes seconds, and most commands never need it."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cache, lru_cache, partial
from typing import Any

import cachetools

from ponder.ids import quick_uuid
from ponder.models import providers

BROKEN = "malformed_function_call"
"""Of the reasons that LiteLLM's types allow, the one that stands for any fault of a provider's."""
_FIRST_CHUNKS, _LAST_CHUNKS = 10_000, 10


@cache
def litellm() -> Any:
    # Left alone, the import reads `.env` and fetches prices, which could then change mid-job.
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    warnings.filterwarnings("ignore", message=".*using the `ReadOnly` qualifier")
    # It makes a call's coroutine on another thread, and a cancellation can come in between.
    warnings.filterwarnings("ignore", message="coroutine '.*completion' was never awaited")
    import litellm

    # It prints to standard output, and its logs quote prompts. The ledger has every failure.
    litellm.suppress_debug_info = True
    # Claude refuses to think after a tool call that has no thinking, such as another model's.
    litellm.modify_params = True
    litellm.utils.clamp_max_tokens = partial(_clamp_if_needed, litellm.utils.clamp_max_tokens)
    logging.getLogger("LiteLLM").disabled = True
    # For an embedding, it takes `max_retries=0` to mean this default.
    litellm.DEFAULT_MAX_RETRIES = 0  # type: ignore[attr-defined]
    helpers = litellm.litellm_core_utils.core_helpers
    helpers._FINISH_REASON_MAP = _Endings(helpers._FINISH_REASON_MAP)  # type: ignore[misc,assignment]
    return litellm


def _clamp_if_needed(
    clamp: Callable[..., None], model: object, args: object, call: dict[str, Any], kind: str
) -> None:
    """Under `modify_params`, LiteLLM tokenizes each prompt, on the loop that all calls share.

    It then lowers `max_tokens` only if that is over the model's limit, or if the prompt and the
    reply share one limit.
    """
    table, name = litellm().model_cost, str(model)
    listed = table.get(name) or table.get(name.partition("/")[2], {})
    most, asked = listed.get("max_output_tokens"), call.get("max_tokens")
    if most and asked and (asked > most or most == listed.get("max_input_tokens")):
        clamp(model, args, call, kind)


class _Endings(dict[str, str]):
    """In place of LiteLLM's reasons for a reply's end. On most routes it keeps no other trace."""

    def __init__(self, known: Mapping[str, str]) -> None:
        super().__init__(known)
        self.update(dict.fromkeys(providers.WHOLE_ENDINGS, "stop"))
        self.update(dict.fromkeys(providers.FILTERED_ENDINGS, "content_filter"))
        self.update(dict.fromkeys((*providers.BROKEN_ENDINGS, BROKEN), BROKEN))

    def get(self, reason: str, _default: object = None, /) -> str:
        return super().get(reason) or super().get(str(reason).lower(), BROKEN if reason else "stop")


def ending(reason: str) -> str:
    """A provider's own reason for a reply's end, as OpenAI would give it, or else `BROKEN`."""
    return str(litellm().litellm_core_utils.core_helpers.map_finish_reason(reason))


def lighten(stream: Any, chunks: list[Any]) -> None:
    """Drop the middle of a long stream's chunks, here and in LiteLLM, because each takes kilobytes.

    The usage and the ending are at the ends. LiteLLM would also copy all of the text at each chunk.
    """
    del chunks[_FIRST_CHUNKS:-_LAST_CHUNKS], stream.chunks[_FIRST_CHUNKS:-_LAST_CHUNKS]
    stream.response_uptil_now = stream.response_uptil_now[-1:]


def idle_logger(model: str, *, prices: bool) -> Any:
    """In place of LiteLLM's own logger for one call, on which it spends much of that call's CPU.

    The ledger is the log. Unless `prices` is set, the reply gets no cost from LiteLLM's table.
    """
    return _idle_logger_class()(
        prices=prices,
        model=model,
        messages=[],
        stream=False,
        call_type="acompletion",
        start_time=datetime.now(),  # noqa: DTZ005 - LiteLLM's own times are naive
        litellm_call_id=str(quick_uuid()),
        function_id="",
    )


def is_idle(logger: object) -> bool:
    return isinstance(logger, _idle_logger_class())


@cache
def _idle_logger_class() -> Any:
    class IdleLogger(litellm().litellm_core_utils.litellm_logging.Logging):  # type: ignore[misc]
        def __init__(self, *, prices: bool, **arguments: Any) -> None:
            super().__init__(**arguments)
            self._prices = prices

        def response_cost_calculator(self, *arguments: Any, **options: Any) -> Any:
            return super().response_cost_calculator(*arguments, **options) if self._prices else None

        def claim_async_success_log(self) -> bool:
            return False

    return IdleLogger


def table_cost(logger: Any, response: Any, *, cached: bool) -> float | None:
    """What LiteLLM's table asks for a reply, as it came or as if no cache had had a part in it.

    The call's own logger knows its region and tier. Any bill is left out, or it would be repeated.
    """

    def kept(fields: dict[str, Any]) -> dict[str, Any]:
        # Some routes count only the uncached text, and LiteLLM works out a count that is missing.
        return {
            name: value
            for name, value in fields.items()
            if "cost" not in name and (cached or not ("cache" in name or name == "text_tokens"))
        }

    if logger.route_priced_cost is not None:  # It would give that, whatever the counts.
        return None
    counts = kept(response.usage.model_dump(exclude_none=True, warnings=False))
    counts["prompt_tokens_details"] = kept(counts.get("prompt_tokens_details", {}))
    try:
        unbilled = response.model_copy(update={"usage": litellm().Usage(**counts)})
    except (TypeError, ValueError):  # An odd count must not lose a reply that is paid for.
        return None
    unbilled._hidden_params = {
        name: value
        for name, value in response._hidden_params.items()
        if "cost" not in name and name != "additional_headers"
    }
    cost: float | None = logger.response_cost_calculator(result=unbilled)
    return cost


@lru_cache(maxsize=256)
def model_info(name: str) -> dict[str, Any]:
    """What LiteLLM's table says of a model: nothing, if it is not listed."""
    if providers.rules_for(name).needs_window:
        return _ollama_info(name)
    try:
        info = dict(litellm().get_model_info(name))
    except Exception:  # providers raise their own types for a name that they do not know
        return {}
    # For some providers it makes up an entry, priced at zero, for any name.
    return info if info["key"] in litellm().model_cost else {}


def _ollama_info(name: str) -> dict[str, Any]:
    """Of an unlisted model, LiteLLM would ask the default Ollama, whatever the `api_base`."""
    blank = {"litellm_provider": "ollama", "mode": "chat"}
    listed = litellm().model_cost.setdefault(f"ollama/{name.partition('/')[2]}", blank)
    return {key: rate for key, rate in listed.items() if "cost" in key}


@lru_cache(maxsize=256)
def routed(name: str) -> str:
    """With its route in front, which a well-known name may leave out."""
    if name.partition("/")[0] in litellm().provider_list or not has_provider(name):
        return name
    return f"{litellm().get_llm_provider(name)[1]}/{name}"


@lru_cache(maxsize=256)
def thinking_budget(name: str, effort: str) -> int | None:
    """The budget that LiteLLM sends for an effort, to a model that takes only budgets."""
    model, provider, *_ = litellm().get_llm_provider(name)
    sent = litellm().utils.get_optional_params(
        model, custom_llm_provider=provider, reasoning_effort=effort, drop_params=True
    )
    budget: int | None = (sent.get("thinking") or {}).get("budget_tokens")
    return budget


@lru_cache(maxsize=256)
def has_provider(name: str) -> bool:
    prefix, slash, rest = name.partition("/")
    if slash and prefix in litellm().provider_list:
        return bool(rest)
    try:
        litellm().get_llm_provider(name)
    except litellm().BadRequestError:
        return False
    return True


@cache
def client_settings() -> frozenset[str]:
    """The parameters that steer LiteLLM's client, and have no part in wording a request."""
    steering = {*litellm().utils.all_litellm_params, "organization", "api_version", "timeout"}
    wording = {"base_model", "allowed_openai_params", "additional_drop_params", "extra_headers"}
    return frozenset(steering - wording)


def missing_keys(name: str) -> list[str]:
    """The variables that the model's provider usually needs, and that are not set."""
    return list(litellm().validate_environment(name)["missing_keys"])


@cachetools.cached(cachetools.LRUCache(50_000), key=hash, lock=threading.Lock())
def token_count(text: str) -> int:
    """By OpenAI's tokenizer. Most of a prompt was in the last one, so counts are kept, by hash."""
    return int(litellm().token_counter(text=text))


def first_tokens(text: str, count: int) -> str:
    """By OpenAI's tokenizer, whichever model wrote it."""
    tokens = litellm().encode(text=text)
    return (
        text
        if len(tokens) <= count
        else str(litellm().decode(tokens=tokens[:count])).rstrip("\ufffd")
    )

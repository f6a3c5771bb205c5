"""Turns a model's name into everything needed to call it."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ponder.errors import PonderError, suggestion
from ponder.models import library
from ponder.models.pricing import FREE, Price, price_of
from ponder.models.schemas import Dialect
from ponder.settings import Config, ModelConfig

LOCAL = "local"
"""The model that runs when none is named."""

_NO_KEY = "none"
_MOST_EFFORT_TOKENS = 32_768
"""LiteLLM turns an effort into a thinking budget, which it does not fit into `max_tokens`."""
_TINY_BYTES, _SMALL_BYTES = 600_000_000, 1_900_000_000
"""Roughly the sizes of quantised models with under one and under three billion parameters."""


def is_local(name: str) -> bool:
    """Whether the name is of a model that Ponder runs itself."""
    return name == LOCAL or name.startswith("hf:") or is_file(name)


def is_file(name: str) -> bool:
    return name.lower().endswith(".gguf") and not name.startswith("hf:")


@dataclass(frozen=True)
class LocalServer:
    """A running server of a local model."""

    model: str
    api_base: str
    api_key: str = field(repr=False)
    context_tokens: int
    weight_bytes: int | None
    """None for a model that is too large for one file."""
    cuts_prompts: bool = False
    """Whether it cuts a prompt that is too long, where other servers refuse it."""

    @property
    def dialect(self) -> Dialect:
        size = self.weight_bytes or math.inf
        return "tiny" if size < _TINY_BYTES else "small" if size < _SMALL_BYTES else "local"


@dataclass(frozen=True)
class Model:
    name: str
    """As the job or the configuration names it."""
    litellm_name: str
    api_base: str | None
    api_key: str | None = field(repr=False)
    price: Price | None
    dialect: Dialect | None
    """How to ask for structured output, or None if the model has none."""
    native_tools: bool
    context_tokens: int | None
    max_output_tokens: int | None
    timeout_seconds: float
    parameters: dict[str, Any]
    cuts_prompts_at: int | None = None
    """The number of tokens to which its server silently cuts a longer prompt."""

    @property
    def thinking_tokens(self) -> int:
        """What the model may be allowed to think, on top of its output limit."""
        match self.parameters:
            case {"thinking": {"budget_tokens": int(tokens)}}:
                return tokens
            case {"reasoning_effort": _} if not self.litellm_name.startswith(("openai/", "azure/")):
                return _MOST_EFFORT_TOKENS
        return 0


@dataclass(frozen=True)
class Catalog:
    config: Config
    serve_local: Callable[[str], LocalServer]

    def entry(self, name: str) -> ModelConfig:
        return self.config.models.get(name) or ModelConfig(model=name)

    def with_fallbacks(self, name: str) -> list[str]:
        """The model, then each to try if those before it are unavailable."""
        names = [name]
        while (fallback := self.entry(names[-1]).fallback) and fallback not in names:
            names.append(fallback)
        return names

    def check(self, name: str) -> None:
        """Refuse a name that is not in the configuration, not local, and not LiteLLM's."""
        if name not in self.config.models and not is_local(name):
            self._require_provider(name)

    def price(self, name: str) -> Price | None:
        """It needs no key and starts no server."""
        entry = self.entry(name)
        if price := price_of(entry, {}):
            return price
        return FREE if is_local(entry.model) else price_of(entry, library.model_info(entry.model))

    def context_tokens(self, name: str) -> int | None:
        """It needs no key and starts no server, so a local model's is known only if it is set."""
        entry = self.entry(name)
        if entry.context_tokens or is_local(entry.model):
            return entry.context_tokens
        return library.model_info(entry.model).get("max_input_tokens")

    def resolve(self, name: str) -> Model:
        """For a local model, this starts its server."""
        entry = self.entry(name)
        return self._local(name, entry) if is_local(entry.model) else self._hosted(name, entry)

    def _local(self, name: str, entry: ModelConfig) -> Model:
        server = self.serve_local(entry.model)
        return Model(
            name=name,
            litellm_name=f"openai/{server.model}",
            api_base=server.api_base,
            api_key=server.api_key,
            price=self.price(name),
            dialect=None if entry.structured_output is False else server.dialect,
            native_tools=bool(entry.native_tools),
            context_tokens=min(
                server.context_tokens, entry.context_tokens or server.context_tokens
            ),
            max_output_tokens=None,
            timeout_seconds=entry.timeout_seconds or 900,
            parameters=entry.parameters,
            cuts_prompts_at=server.context_tokens if server.cuts_prompts else None,
        )

    def _hosted(self, name: str, entry: ModelConfig) -> Model:
        self._require_provider(entry.model)
        info = library.model_info(entry.model)

        def has(setting: bool | None, feature: str) -> bool:
            """An unlisted model is offered it, and if it refuses, it is asked again without."""
            return bool(info.get(feature)) or not info if setting is None else setting

        structured = has(entry.structured_output, "supports_response_schema")
        return Model(
            name=name,
            litellm_name=entry.model,
            api_base=entry.api_base,
            api_key=_api_key(name, entry),
            price=self.price(name),
            dialect="strict" if structured else None,
            native_tools=has(entry.native_tools, "supports_function_calling"),
            context_tokens=entry.context_tokens or info.get("max_input_tokens"),
            max_output_tokens=info.get("max_output_tokens"),
            timeout_seconds=entry.timeout_seconds or 180,
            parameters=entry.parameters,
        )

    def _require_provider(self, name: str) -> None:
        if not library.has_provider(name):
            raise PonderError(
                "unknown_model",
                f"Unknown model {name!r}. Name an entry in ponder.toml, a LiteLLM model such as "
                "openai/NAME, hf:OWNER/REPOSITORY, or a .gguf file."
                + suggestion(name, [*self.config.models, LOCAL]),
            )


def _api_key(name: str, entry: ModelConfig) -> str | None:
    if entry.api_key_env is None:
        # Given no key, LiteLLM would send the provider's usual one to whatever `api_base` names.
        return _NO_KEY if entry.api_base else None
    if key := os.environ.get(entry.api_key_env, "").strip():
        return key
    raise PonderError(
        "missing_key",
        f"Model {name!r} takes its key from {entry.api_key_env}, which is not set on the worker.",
    )

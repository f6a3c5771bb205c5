"""Turns a model's name into everything needed to call it."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ponder.errors import PonderError, suggestion
from ponder.models import library, ollama
from ponder.models.pricing import Price
from ponder.models.profile import LOCAL, Profile, is_local
from ponder.models.providers import Rules
from ponder.models.requests.schemas import Dialect
from ponder.models.requirements import (
    require_no_client_setting,
    require_package,
    require_sendable_headers,
)
from ponder.records.messages.parts import Attachment
from ponder.settings import Config, ModelConfig

_NO_KEY = "none"
_SWAYING = {"base_model", "temperature", "max_tokens", "max_completion_tokens", "parameters"}
_CACHE_MIN_TOKENS = 1024
_TINY_BYTES, _SMALL_BYTES = 600_000_000, 1_900_000_000
"""Roughly the sizes of quantised models with under one and under three billion parameters."""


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
class Target:
    """Where a call goes."""

    name: str
    """The model, as the job or the configuration names it."""
    endpoint: int | None = None
    """From 1, for a model that has `endpoints`."""


@dataclass(frozen=True, kw_only=True)
class Model:
    target: Target
    profile: Profile
    litellm_name: str
    api_base: str | None
    api_key: str | None = field(repr=False)
    dialect: Dialect | None
    """How to ask for structured output, or None if the model has none."""
    native_tools: bool
    context_tokens: int | None
    timeout_seconds: float
    max_output_tokens: int | None = None
    thinking_room: int = 0
    cache_min_tokens: int | None = None
    """The shortest prefix that its provider caches if asked. None if it is never asked."""
    cuts_prompts_at: int | None = None
    """The number of tokens to which its server silently cuts a longer prompt."""

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def price(self) -> Price | None:
        return self.profile.price

    @property
    def rules(self) -> Rules:
        return self.profile.rules


@dataclass(frozen=True)
class Catalog:
    config: Config
    serve_local: Callable[[ModelConfig], LocalServer]
    _profiles: dict[Target, Profile] = field(default_factory=dict, init=False, compare=False)

    def entry(self, name: str) -> ModelConfig:
        return self.config.models.get(name) or ModelConfig(model=name)

    def targets(self, name: str) -> list[Target]:
        count = len(self.entry(name).endpoints)
        return [Target(name, number) for number in range(1, count + 1)] or [Target(name)]

    def profile(self, target: Target) -> Profile:
        """It needs no key and starts no server."""
        if target not in self._profiles:
            self._profiles[target] = Profile(self.entry(target.name).at(target.endpoint))
        return self._profiles[target]

    def identity(self, target: Target) -> str:
        """A word for where the target leads, which changes when its entry is pointed elsewhere."""
        entry = self.profile(target).entry
        where = (entry.model, entry.api_base, entry.api_key_env, entry.parameters, entry.endpoints)
        return hashlib.sha256(repr(where).encode()).hexdigest()[:16]

    def described(self, name: str) -> str:
        """What a name stands for: its models, and a mark of the settings that sway answers."""
        entries = [self.entry(name).at(target.endpoint) for target in self.targets(name)]
        settings = {
            json.dumps(each.model_dump(include=_SWAYING, exclude_defaults=True), sort_keys=True)
            for each in entries
        }
        models = ", ".join(sorted({each.model for each in entries}))
        mark = hashlib.sha256(repr(sorted(settings)).encode()).hexdigest()[:8]
        return models if settings == {"{}"} else f"{models} (settings {mark})"

    def keyed_targets(self, name: str) -> list[Target]:
        """Those whose key this process has, or else all, so that resolving one names the lack."""
        targets = self.targets(name)
        return [each for each in targets if _own_key(self.profile(each).entry) != ""] or targets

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
        return self.profile(Target(name)).price

    def context_tokens(self, name: str) -> int | None:
        """It needs no key and starts no server, so a local model's is known only if it is set."""
        profile = self.profile(Target(name))
        return profile.parameters.window or profile.info.get("max_input_tokens")

    def blind_spot(self, name: str, attachments: Iterable[Attachment]) -> str | None:
        """Why the model cannot be sent the first of these that it cannot be sent."""
        profile = self.profile(self.targets(name)[0])
        for each in attachments:
            if lack := _lack(profile, each):
                why, remedy = lack
                return f"Model {name!r} {why}, so it cannot take {each.name}. {remedy}"
        return None

    def resolve(self, target: Target, tuning: dict[str, Any] | None = None) -> Model:
        """For a local model, this starts its server."""
        profile = self.profile(target).tuned(tuning) if tuning else self.profile(target)
        return (self._local if is_local(profile.entry.model) else self._hosted)(target, profile)

    def _local(self, target: Target, profile: Profile) -> Model:
        entry = profile.entry
        server = self.serve_local(entry)
        return Model(
            target=target,
            profile=profile,
            litellm_name=f"openai/{server.model}",
            api_base=server.api_base,
            api_key=server.api_key,
            dialect=None if entry.structured_output is False else server.dialect,
            native_tools=bool(entry.native_tools),
            context_tokens=min(server.context_tokens, entry.context_tokens or 2**62),
            timeout_seconds=entry.timeout_seconds or 900,
            cuts_prompts_at=server.context_tokens if server.cuts_prompts else None,
        )

    def _hosted(self, target: Target, profile: Profile) -> Model:
        entry, rules = profile.entry, profile.rules
        self._require_provider(entry.model)
        require_package(target.name, rules)
        if entry.projector:
            raise PonderError(
                "invalid_setting",
                f"Model {target.name!r} has a projector, which is only for a local model.",
            )
        if entry.transport == "direct":
            require_no_client_setting(target.name, profile)
        require_sendable_headers(target.name, profile, _own_key(entry))
        info = _info(profile)

        def has(setting: bool | None, feature: str) -> bool:
            return _has(info, feature) if setting is None else setting

        caches = rules.marks_cache and not profile.parameters.marks_cache
        caches = caches and has(entry.prompt_caching, "supports_prompt_caching")
        tools = rules.calls_tools if entry.native_tools is None else entry.native_tools
        window = profile.parameters.window or info.get("max_input_tokens")
        return Model(
            target=target,
            profile=profile,
            litellm_name=entry.model,
            api_base=entry.api_base,
            api_key=_api_key(target.name, entry, rules),
            dialect="strict" if has(entry.structured_output, "supports_response_schema") else None,
            native_tools=has(tools, "supports_function_calling"),
            context_tokens=window,
            timeout_seconds=entry.timeout_seconds or 180,
            max_output_tokens=info.get("max_output_tokens"),
            thinking_room=profile.thinking_room(info),
            cache_min_tokens=(info.get("prompt_cache_min_tokens") or _CACHE_MIN_TOKENS)
            if caches
            else None,
            cuts_prompts_at=window if rules.needs_window else None,
        )

    def _require_provider(self, name: str) -> None:
        if not library.has_provider(name):
            raise PonderError(
                "unknown_model",
                f"Unknown model {name!r}. Name an entry in ponder.toml, a LiteLLM model such as "
                "openai/NAME, hf:OWNER/REPOSITORY, or a .gguf file."
                + suggestion(name, [*self.config.models, LOCAL]),
            )


def _info(profile: Profile) -> dict[str, Any]:
    if not profile.rules.needs_window:
        return profile.info
    entry = profile.entry
    return ollama.model_info(entry.model, entry.api_base, os.environ.get(entry.api_key_env or ""))


def _has(info: dict[str, Any], feature: str) -> bool:
    """An unlisted model is offered everything, and if it refuses, it is asked again without."""
    return bool(info.get(feature, "key" not in info))


def _lack(profile: Profile, file: Attachment) -> tuple[str, str] | None:
    """What keeps the model from taking the file, and the remedy."""
    entry, rules, local = profile.entry, profile.rules, is_local(profile.entry.model)

    def can(setting: bool | None, rule: bool | None, feature: str) -> bool:
        return rule is not False and _has(_info(profile), feature) if setting is None else setting

    if file.is_pdf:
        if local or not can(entry.pdfs, rules.reads_pdfs, "supports_pdf_input"):
            setting = "" if local else ", or set pdfs = true if it can"
            return "cannot read PDFs", f"Name one that can{setting}."
    elif local and not entry.projector:
        return "cannot see", "Name one that can, or give its entry a projector."
    elif not can(entry.images, rules.sees, "supports_vision"):
        return "cannot see", "Name one that can, or set images = true if it can."
    if file.url and (local or not rules.fetches_images):
        return "does not fetch URLs", "Nor does Ponder, so send a data: URL."
    return None


def _own_key(entry: ModelConfig) -> str | None:
    """None if the entry names no variable, and empty if that variable is not set."""
    return entry.api_key_env and os.environ.get(entry.api_key_env, "").strip()


def _api_key(name: str, entry: ModelConfig, rules: Rules) -> str | None:
    if (key := _own_key(entry)) is None:
        if any(each.startswith(rules.signs_with) for each in entry.parameters):
            return None
        # Given no key, LiteLLM would send the provider's usual one to whatever `api_base` names.
        return _NO_KEY if entry.api_base else None
    if key:
        return key
    raise PonderError(
        "missing_key",
        f"Model {name!r} takes its key from {entry.api_key_env}, which is not set on the worker.",
    )

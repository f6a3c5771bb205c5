"""The `ponder.toml` file."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, PrivateAttr, ValidationError, model_validator

from ponder.errors import PonderError, explain
from ponder.files import read_file
from ponder.records.step import Visibility
from ponder.records.tools import ToolName
from ponder.settings.fields import GgufName, Price, TomlTable, VariableName, WebAddress
from ponder.settings.tools import AnyToolConfig, SandboxConfig

DEFAULT_CONFIG = Path("ponder.toml")
DEFAULT_QUEUE = "ponder"
MAX_CONFIG_BYTES = 1_000_000


class EndpointConfig(TomlTable):
    """One of a model's `endpoints`. What it leaves out is as in the model's own table."""

    api_base: WebAddress | None = None
    api_key_env: VariableName | None = None
    parameters: dict[str, JsonValue] = {}


class ModelConfig(TomlTable):
    """A `[models.NAME]` table."""

    model: str = Field(min_length=1)
    base_model: str | None = Field(None, min_length=1)
    api_base: WebAddress | None = None
    api_key_env: VariableName | None = None
    endpoints: list[EndpointConfig] = Field([], max_length=100)
    input_usd_per_mtok: Price | None = None
    output_usd_per_mtok: Price | None = None
    cached_input_usd_per_mtok: Price | None = None
    cache_write_usd_per_mtok: Price | None = None
    context_tokens: int | None = Field(None, ge=512)
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)
    max_completion_tokens: int | None = Field(None, ge=1, le=1_000_000)
    temperature: float | None = Field(None, ge=0, le=2)
    structured_output: bool | None = None
    native_tools: bool | None = None
    images: bool | None = None
    pdfs: bool | None = None
    projector: GgufName | None = None
    prompt_caching: bool | None = None
    timeout_seconds: float | None = Field(None, gt=0, le=3600)
    max_attempts: int = Field(4, ge=1, le=100)
    fallback: str | None = None
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)
    transport: Literal["litellm", "direct"] = "litellm"
    parameters: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _can_go_direct(self) -> Self:
        is_chat = self.model.startswith("openai/") and not self.model.startswith(
            "openai/responses/"
        )
        bases = [each.api_base or self.api_base for each in self.endpoints] or [self.api_base]
        if self.transport == "direct" and not (is_chat and all(bases)):
            raise ValueError(
                'transport = "direct" needs a model named openai/NAME, and an api_base'
            )
        return self

    @model_validator(mode="after")
    def _has_whole_price(self) -> Self:
        prices = (self.input_usd_per_mtok, self.output_usd_per_mtok)
        cached = (self.cached_input_usd_per_mtok, self.cache_write_usd_per_mtok)
        if None in prices and {*prices, *cached} != {None}:
            raise ValueError("a price needs both input_usd_per_mtok and output_usd_per_mtok")
        return self

    @property
    def key_variables(self) -> list[str]:
        names = [self.api_key_env, *(each.api_key_env for each in self.endpoints)]
        return [name for name in names if name]

    def at(self, endpoint: int | None) -> Self:
        """As it is for one of its endpoints, which count from 1."""
        if endpoint is None:
            return self
        own = self.endpoints[endpoint - 1]
        given = own.model_dump(exclude_none=True) | {"parameters": self.parameters | own.parameters}
        return self.model_copy(update=given)


class StageConfig(TomlTable):
    """A `[stages.KIND]` table. What it sets overrides the job's model and the stage's defaults."""

    model: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)
    queue: str | None = Field(None, pattern=r"^[\w.-]{1,100}$")


class VisibilityConfig(TomlTable):
    """The `[visibility]` tables: how much of a step those who are not admins may see."""

    steps: dict[str, Visibility] = {}
    """By step type."""
    tools: dict[str, Visibility] = {}
    """By the tool that a step's data names. This wins over its type."""

    def of(self, step_type: str, tool: object = None) -> Visibility | None:
        """None where no rule names the step, which then inherits from its job."""
        return self.tools.get(str(tool)) or self.steps.get(step_type)

    def of_step(self, step_type: str, data: dict[str, Any]) -> Visibility | None:
        """A step that names a restricted tool, as a plan does, may hold its arguments."""
        own = self.of(step_type, data.get("tool"))
        if own or not self.restricts:
            return own
        uses = (self.of("tool_call", tool) for tool in _tools_named(data))
        return "summary" if any(each not in (None, "full") for each in uses) else None

    def of_remark(self, step_type: str) -> Visibility | None:
        """For words about a model's reply, which come before the step that the reply becomes."""
        return self.of(step_type) or ("summary" if self.restricts else None)

    @property
    def restricts(self) -> bool:
        return any(each != "full" for each in (*self.steps.values(), *self.tools.values()))


def _tools_named(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _tools_named(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _tools_named(item, key)
    elif isinstance(value, str) and key in ("tool", "tools"):
        yield value


class MemoryConfig(TomlTable):
    """The `[memory]` table."""

    embedder: str | None = Field(None, min_length=1)
    """An embedding model, by its name here or in LiteLLM, or `local`."""
    max_recalled: int = Field(3, ge=1, le=20)
    min_similarity: float = Field(0.4, ge=0, le=1)


class Config(TomlTable):
    default_model: str | None = Field(None, min_length=1)
    modules: list[str] = []
    """The Python modules that declare the operator's own tools, strategies and rules."""
    models: dict[str, ModelConfig] = {}
    tools: dict[ToolName, AnyToolConfig] = {}
    stages: dict[str, StageConfig] = {}
    program: SandboxConfig = SandboxConfig()
    memory: MemoryConfig = MemoryConfig()
    visibility: VisibilityConfig = VisibilityConfig()
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def secret_variables(self) -> list[str]:
        keys = [name for model in self.models.values() for name in model.key_variables]
        for tool in self.tools.values():
            keys += [
                *getattr(tool, "headers_env", {}).values(),
                getattr(tool, "database_url_env", ""),
                getattr(getattr(tool, "oauth", None), "client_secret_env", ""),
            ]
        return [name for name in keys if name]

    def stage(self, kind: str) -> StageConfig:
        return self.stages.get(kind) or StageConfig()

    def model_of(self, kind: str, jobs_model: str) -> str:
        return self.stage(kind).model or jobs_model

    def queue_of(self, kind: str) -> str:
        return self.stage(kind).queue or DEFAULT_QUEUE

    @property
    def queues(self) -> list[str]:
        return sorted({DEFAULT_QUEUE, *map(self.queue_of, self.stages)})

    @classmethod
    def load(cls, path: Path | None) -> Self:
        """Read the named file, or else `ponder.toml` in the working folder if there is one."""
        if path is None:
            return cls.load(DEFAULT_CONFIG) if DEFAULT_CONFIG.exists() else cls()
        text = read_file(path, max_bytes=MAX_CONFIG_BYTES)
        folder = path.absolute().parent
        try:
            config = cls.model_validate(tomllib.loads(text), context=folder)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise PonderError("invalid_setting", f"{path} is not valid TOML: {error}.") from None
        except ValidationError as error:
            raise PonderError("invalid_setting", f"{path}: {explain(error)}") from None
        config._folder = folder
        return config

"""What the operator decides: environment variables, and the `ponder.toml` file."""

import os
import tomllib
from decimal import Decimal
from difflib import SequenceMatcher
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from ponder.errors import PonderError, explain, suggestion
from ponder.files import absolute, read_file

DEFAULT_CONFIG = Path("ponder.toml")
MAX_CONFIG_BYTES = 1_000_000


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            parts.port  # noqa: B018 - reading the port validates it
        except ValueError:
            # urllib's own message quotes the URL, which may hold a password.
            raise ValueError("has a malformed host or port") from None
        if url.count("@") > 1:
            raise ValueError("has an @ in its password, which must be written %40")
        if parts.scheme not in schemes:
            raise ValueError(f"must start with {schemes[0]}://")
        return url

    return AfterValidator(check)


def _variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("must be the name of an environment variable, and not the key itself")
    return name


_Folder = Annotated[Path, AfterValidator(lambda path: absolute(str(path)))]
_Price = Annotated[Decimal, Field(ge=0, le=1_000_000)]


def _default_folder(for_root: str, xdg_variable: str, xdg_default: str) -> Path:
    # Postgres will not run as root, and the account it runs as cannot enter root's home.
    if os.geteuid() == 0:
        return Path(for_root, "ponder")
    return Path(os.environ.get(xdg_variable) or xdg_default, "ponder")


class Settings(BaseSettings):
    """The `PONDER_*` environment variables."""

    model_config = SettingsConfigDict(env_prefix="PONDER_", env_ignore_empty=True, frozen=True)

    database_url: Annotated[str, _url("postgresql", "postgres", "postgresql+psycopg")] | None = (
        Field(None, repr=False)
    )
    redis_url: Annotated[str, _url("redis", "rediss")] | None = Field(None, repr=False)
    home: _Folder = Field(
        default_factory=lambda: _default_folder("/var/lib", "XDG_DATA_HOME", "~/.local/share")
    )
    cache: _Folder = Field(
        default_factory=lambda: _default_folder("/var/cache", "XDG_CACHE_HOME", "~/.cache")
    )
    config: _Folder | None = None
    model: str | None = None
    url: Annotated[str, _url("http", "https")] | None = None
    api_key: str | None = Field(None, repr=False)
    lease_seconds: float = Field(10, ge=1, le=3600)
    log_level: Literal["debug", "info", "warning", "error"] | None = None

    @classmethod
    def load(cls) -> Self:
        cls._refuse_misspelt_variables()
        try:
            return cls()
        except ValidationError as error:
            field, _, cause = explain(error, most=1).partition(":")
            raise PonderError("invalid_setting", f"PONDER_{field.upper()}:{cause}") from None

    @classmethod
    def _refuse_misspelt_variables(cls) -> None:
        """Catch near misses only: Kubernetes and users set `PONDER_*` variables of their own."""
        for variable in os.environ:
            name = variable.removeprefix("PONDER_").lower()
            if not variable.startswith("PONDER_") or name in cls.model_fields:
                continue
            for field in cls.model_fields:
                alike = SequenceMatcher(a=name, b=field).ratio() > 0.85
                if sorted(name) == sorted(field) or (alike and f"_{field}_" not in f"_{name}_"):
                    raise PonderError(
                        "invalid_setting",
                        f"{variable} is not a setting. Did you mean PONDER_{field.upper()}?",
                    )


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"{key!r} is not a setting.{suggestion(key, cls.model_fields)}")
        return table


class ModelConfig(_Table):
    """A `[models.NAME]` table."""

    model: str = Field(min_length=1)
    api_base: Annotated[str, _url("http", "https")] | None = None
    api_key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    input_usd_per_mtok: _Price | None = None
    output_usd_per_mtok: _Price | None = None
    cached_input_usd_per_mtok: _Price | None = None
    context_tokens: int | None = Field(None, ge=512)
    structured_output: bool | None = None
    timeout_seconds: float | None = Field(None, gt=0, le=3600)
    max_attempts: int = Field(4, ge=1, le=100)
    fallback: str | None = None
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)
    parameters: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _has_whole_price(self) -> Self:
        prices = (self.input_usd_per_mtok, self.output_usd_per_mtok)
        if None in prices and {*prices, self.cached_input_usd_per_mtok} != {None}:
            raise ValueError("a price needs both input_usd_per_mtok and output_usd_per_mtok")
        return self


class StageConfig(_Table):
    """A `[stages.KIND]` table. What it sets overrides the job's model and the stage's defaults."""

    model: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)
    queue: str | None = Field(None, pattern=r"^[\w.-]{1,100}$")


_Visibility = Literal["full", "summary", "hidden"]


class VisibilityConfig(_Table):
    """The `[visibility]` tables: how much of a step those who are not admins may see."""

    steps: dict[str, _Visibility] = {}
    """By step type."""
    tools: dict[str, _Visibility] = {}
    """By the tool that a step's data names. This wins over its type."""

    def of(self, step_type: str, tool: object = None) -> _Visibility:
        return self.tools.get(str(tool)) or self.steps.get(step_type, "full")


class Config(_Table):
    """The `ponder.toml` file."""

    default_model: str | None = Field(None, min_length=1)
    models: dict[str, ModelConfig] = {}
    stages: dict[str, StageConfig] = {}
    visibility: VisibilityConfig = VisibilityConfig()

    def stage(self, kind: str) -> StageConfig:
        return self.stages.get(kind) or StageConfig()

    @classmethod
    def load(cls, path: Path | None) -> Self:
        """Read the named file, or else `ponder.toml` in the working folder if there is one."""
        if path is None:
            return cls.load(DEFAULT_CONFIG) if DEFAULT_CONFIG.exists() else cls()
        text = read_file(path, max_bytes=MAX_CONFIG_BYTES)
        try:
            return cls.model_validate(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise PonderError("invalid_setting", f"{path} is not valid TOML: {error}.") from None
        except ValidationError as error:
            raise PonderError("invalid_setting", f"{path}: {explain(error)}") from None

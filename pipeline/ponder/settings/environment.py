"""The `PONDER_*` environment variables."""

import os
from difflib import SequenceMatcher
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ponder.errors import PonderError, explain
from ponder.files import absolute
from ponder.settings.fields import WebAddress, url_of

_DatabaseUrl = Annotated[str, url_of("postgresql", "postgres", "postgresql+psycopg")]
_Folder = Annotated[Path, AfterValidator(lambda path: absolute(str(path)))]


def _default_folder(for_root: str, xdg_variable: str, xdg_default: str) -> Path:
    # Postgres will not run as root, and the account it runs as cannot enter root's home.
    if os.geteuid() == 0:
        return Path(for_root, "ponder")
    return Path(os.environ.get(xdg_variable) or xdg_default, "ponder")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PONDER_", env_ignore_empty=True, frozen=True)

    database_url: _DatabaseUrl | None = Field(None, repr=False)
    direct_database_url: _DatabaseUrl | None = Field(None, repr=False)
    redis_url: Annotated[str, url_of("redis", "rediss")] | None = Field(None, repr=False)
    home: _Folder = Field(
        default_factory=lambda: _default_folder("/var/lib", "XDG_DATA_HOME", "~/.local/share")
    )
    cache: _Folder = Field(
        default_factory=lambda: _default_folder("/var/cache", "XDG_CACHE_HOME", "~/.cache")
    )
    config: _Folder | None = None
    model: str | None = None
    url: WebAddress | None = None
    api_key: str | None = Field(None, repr=False)
    operator_key: str | None = Field(None, repr=False)
    # Flower cannot compare a password that is not ASCII.
    flower_password: str | None = Field(None, repr=False, pattern="^[ -~]+$")
    lease_seconds: float = Field(10, ge=1, le=3600)
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    log_format: Literal["json", "text"] | None = None
    metrics_token: str | None = Field(None, repr=False)
    trace_content: bool = False
    analytics_schema: str | None = None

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

"""The kinds of value that settings take."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from ponder.errors import suggestion


def url_of(*schemes: str) -> AfterValidator:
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


def _gguf_name(name: str) -> str:
    if not name.lower().endswith(".gguf"):
        raise ValueError("must be the path of a .gguf file, or hf:OWNER/REPOSITORY/FILE.gguf")
    return name


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context or Path.cwd()
    return folder / path.expanduser()


WebAddress = Annotated[str, url_of("http", "https")]
VariableName = Annotated[str, AfterValidator(_variable_name)]
GgufName = Annotated[str, AfterValidator(_gguf_name)]
Price = Annotated[Decimal, Field(ge=0, le=1_000_000)]
NearbyPath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A relative path starts from the folder that holds `ponder.toml`."""


_AT_THE_TOP = ("default_model", "modules")


class TomlTable(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key in cls.model_fields:
                continue
            if key in _AT_THE_TOP:
                raise ValueError(f"{key!r} belongs at the top of the file, above every [table].")
            raise ValueError(f"{key!r} is not a setting.{suggestion(key, cls.model_fields)}")
        return table

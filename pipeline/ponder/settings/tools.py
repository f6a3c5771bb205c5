"""The `[tools.NAME]` tables. The key that says where a tool is also says what kind it is."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from ponder.records.tools import Safety
from ponder.settings.fields import NearbyPath, Price, TomlTable, VariableName, WebAddress


class ToolConfig(TomlTable):
    """What any tool may set. Alone, it amends the Python tool of that name."""

    description: str = Field("", max_length=10_000)
    safety: Safety = "effect"
    approval: bool | Literal["admin"] = False
    """Whether a person must approve each use, or an admin must."""
    approval_expiry_seconds: float | None = Field(None, gt=0, le=366 * 24 * 3600)
    timeout_seconds: float = Field(60, gt=0, le=3600)
    max_attempts: int = Field(3, ge=1, le=100)
    requests_per_minute: int | None = Field(None, ge=1)
    cost_usd: Price = Decimal(0)
    tenants: list[str] | None = None
    roles: list[Literal["admin", "submitter"]] = ["admin", "submitter"]

    def amended_by(self, other: "ToolConfig | None") -> Self:
        """With whatever `other` sets explicitly."""
        named = other.model_fields_set if other else ()
        return self.model_copy(update={name: getattr(other, name) for name in named})

    def allows(self, tenant: str, role: str) -> bool:
        return role in self.roles and (self.tenants is None or tenant in self.tenants)


class HttpConfig(ToolConfig):
    url: WebAddress
    parameters: dict[str, JsonValue] = {}
    method: Literal["POST", "GET"] = "POST"
    headers_env: dict[str, VariableName] = {}
    """For each header, the variable that holds its value."""
    fails_cleanly: bool = False
    """Whether it has done nothing when it answers 500."""


class CallerConfig(ToolConfig):
    caller: Literal[True]
    parameters: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _sets_nothing_for_a_worker(self) -> Self:
        for_a_worker = {"cost_usd", "max_attempts", "requests_per_minute", "timeout_seconds"}
        for name in sorted(for_a_worker & self.model_fields_set):
            raise ValueError(f"{name} does not apply to a tool that the caller runs")
        return self


class OAuthConfig(TomlTable):
    """A client that gets its tokens by OAuth's client credentials grant."""

    issuer: WebAddress
    """The authorization server. The secret goes to no other, whichever the MCP server names."""
    client_id: str = Field(min_length=1)
    client_secret_env: VariableName
    scopes: list[str] = []
    resource: str | None = None
    """What the tokens are asked for, if that is not `mcp_url`."""
    allow_http: bool = False
    """Whether the secret and the tokens may go to another machine without TLS."""


class McpConfig(ToolConfig):
    """An MCP server. What it sets holds for each of its tools."""

    mcp_command: list[str] | None = Field(None, min_length=1)
    mcp_url: WebAddress | None = None
    headers_env: dict[str, VariableName] = {}
    oauth: OAuthConfig | None = None
    pass_env: list[VariableName] = []
    """The worker's variables that the command is given, beyond the likes of PATH and HOME."""
    trust_hints: bool = False
    """Whether a tool's own read-only and idempotent hints set its safety."""
    fails_cleanly: bool = False
    """Whether a tool has done nothing when the server answers with an internal error."""
    each: dict[str, ToolConfig] = {}
    """Amendments for single tools, by the server's names for them."""

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if self.mcp_command and self.mcp_url:
            raise ValueError("give either mcp_command or mcp_url")
        return self

    @model_validator(mode="after")
    def _can_use_oauth(self) -> Self:
        if self.oauth and not self.mcp_url:
            raise ValueError("oauth needs mcp_url")
        if self.oauth and "authorization" in map(str.lower, self.headers_env):
            raise ValueError("give either oauth or an Authorization header")
        return self


class SqlConfig(ToolConfig):
    database_url_env: VariableName | None = None
    """The variable that holds a Postgres URL."""
    sqlite_file: NearbyPath | None = None
    safety: Safety = "read"
    timeout_seconds: float = Field(10, gt=0, le=3600)
    max_rows: int = Field(200, ge=1, le=100_000)

    @model_validator(mode="after")
    def _has_one_database(self) -> Self:
        if self.database_url_env and self.sqlite_file:
            raise ValueError("give either database_url_env or sqlite_file")
        return self


class SandboxConfig(ToolConfig):
    sandbox: Literal[True] = True
    safety: Safety = "read"
    timeout_seconds: float = Field(10, gt=0, le=3600)
    max_memory_mb: int = Field(128, ge=8, le=16_384)
    max_output_characters: int = Field(100_000, ge=1, le=500_000)


KINDS: dict[str, type[ToolConfig]] = {
    "url": HttpConfig,
    "mcp_command": McpConfig,
    "mcp_url": McpConfig,
    "database_url_env": SqlConfig,
    "sqlite_file": SqlConfig,
    "sandbox": SandboxConfig,
    "caller": CallerConfig,
}


def _of_its_kind(table: Any, info: ValidationInfo) -> ToolConfig:
    keys = table if isinstance(table, dict) else ()
    kind = next((KINDS[key] for key in keys if key in KINDS), ToolConfig)
    return kind.model_validate(table, context=info.context)


AnyToolConfig = Annotated[ToolConfig, PlainValidator(_of_its_kind)]

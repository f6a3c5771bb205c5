"""The client of the operator's routes, for asyncio."""

from typing import Any, Self, Unpack
from uuid import UUID

from ponder.client.fields import LimitFields, UsageFields
from ponder.client.transport import Transport, segment
from ponder.records.job import Role
from ponder.records.reports.pages import Page
from ponder.records.reports.tenancy import (
    AddedTenant,
    Destination,
    Erased,
    FailedDelivery,
    IssuedKey,
    Key,
    Resent,
    SigningDestination,
    TenantAccount,
)
from ponder.records.reports.usage import Usage


class AsyncOperator:
    """Manages tenants, with the operator's key. Use it in `async with`, or call `close`.

    It raises and retries as `AsyncClient` does, and never repeats a request that makes a secret
    unless the server surely did not act.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, retries: int = 5) -> None:
        """`url` and `key` default to `PONDER_URL` and `PONDER_OPERATOR_KEY`."""
        self._transport = Transport.to(url, key, "PONDER_OPERATOR_KEY", retries)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close its connections."""
        await self._transport.http.aclose()

    async def add_tenant(self, name: str, **limits: Unpack[LimitFields]) -> AddedTenant:
        """Add a tenant. The result has an admin's `api_key`."""
        return AddedTenant(**await self._send("POST", body={"name": name, **limits}))

    async def tenants(self, *, cursor: str | None = None, limit: int = 100) -> Page[TenantAccount]:
        """Return a page of the tenants, in the order of their names."""
        query = {"cursor": cursor, "limit": limit}
        return Page[TenantAccount](**await self._send("GET", query=query))

    async def tenant(self, name: str) -> TenantAccount:
        """Return a tenant's limits and spend."""
        return TenantAccount(**await self._send("GET", name))

    async def change_tenant(self, name: str, **limits: Unpack[LimitFields]) -> TenantAccount:
        """Change a tenant's limits, or suspend it with `suspended=True`."""
        return TenantAccount(**await self._send("PATCH", name, body=limits))

    async def erase_tenant(self, name: str) -> int:
        """Cancel a tenant's jobs and erase their text. Returns how many jobs."""
        return Erased(**await self._send("DELETE", name)).jobs

    async def usage(self, name: str, *, days: int = 31, **filters: Unpack[UsageFields]) -> Usage:
        """Return what `AsyncClient.usage` gives the tenant itself."""
        return Usage(**await self._send("GET", name, "usage", query={"days": days, **filters}))

    async def issue_key(self, name: str, *, role: Role = "submitter") -> IssuedKey:
        """Issue a key. The result has its `id` and its `api_key`."""
        return IssuedKey(**await self._send("POST", name, "keys", body={"role": role}))

    async def keys(self, name: str) -> list[Key]:
        """Return a tenant's keys, revoked ones too."""
        return Page[Key](**await self._send("GET", name, "keys")).data

    async def revoke_key(self, name: str, key_id: str) -> Key:
        """Revoke a key by its ID."""
        return Key(**await self._send("DELETE", name, "keys", key_id))

    async def add_webhook(
        self, name: str, url: str, *, role: Role = "submitter"
    ) -> SigningDestination:
        """Add a destination. The result has its `id` and its `secret`."""
        body = {"url": url, "role": role}
        return SigningDestination(**await self._send("POST", name, "webhooks", body=body))

    async def webhooks(self, name: str) -> list[Destination]:
        """Return a tenant's destinations."""
        return Page[Destination](**await self._send("GET", name, "webhooks")).data

    async def rotate_webhook(
        self, name: str, webhook_id: int, *, overlap_seconds: float = 86_400
    ) -> SigningDestination:
        """Make a new secret. During the overlap, messages are signed with both."""
        path, body = (name, "webhooks", webhook_id, "rotate"), {"overlap_seconds": overlap_seconds}
        return SigningDestination(**await self._send("POST", *path, body=body))

    async def remove_webhook(self, name: str, webhook_id: int) -> None:
        """Remove a destination, and the messages that it is owed."""
        await self._send("DELETE", name, "webhooks", webhook_id)

    async def failed_deliveries(
        self, name: str, *, cursor: str | None = None, limit: int = 100
    ) -> Page[FailedDelivery]:
        """Return a page of the messages that have failed at least once, and are still owed."""
        query = {"cursor": cursor, "limit": limit}
        return Page[FailedDelivery](**await self._send("GET", name, "deliveries", query=query))

    async def resend(self, name: str, message_id: UUID | str | None = None) -> int:
        """Send one failed message again, or all of them. Returns how many."""
        which = [] if message_id is None else [message_id]
        return Resent(**await self._send("POST", name, "deliveries", *which, "resend")).messages

    async def _send(self, method: str, *parts: object, **request: Any) -> Any:
        path = "/".join(["/v1/tenants", *map(segment, parts)])
        return await self._transport.send(method, path, repeatable=method != "POST", **request)

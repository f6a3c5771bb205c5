"""The operator's routes. `KeyGuard` lets no other key reach them."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Path, Query, Response

from ponder.records.reports.pages import Deleted, Page
from ponder.records.reports.tenancy import (
    AddedTenant,
    Destination,
    Erased,
    FailedDelivery,
    Grant,
    IssuedKey,
    Key,
    Limits,
    NewDestination,
    NewTenant,
    Resent,
    Rotation,
    SigningDestination,
    TenantAccount,
)
from ponder.records.reports.usage import Usage
from ponder.store.tenancy import tenants
from ponder_service.administration import Administration
from ponder_service.api.context import Bearer, TheService
from ponder_service.api.routes.usage import OR_CSV, TheReporter


async def _administration(service: TheService, _: Bearer) -> Administration:
    return Administration(service, "operator")


router = APIRouter(prefix="/tenants", tags=["operator"], dependencies=[Depends(_administration)])

Admin = Annotated[Administration, Depends(_administration)]
Limit = Annotated[int, Query(ge=1, le=1000)]
WebhookId = Annotated[int, Path(ge=1, lt=2**63)]


@router.post("", status_code=201)
def add_tenant(admin: Admin, new: NewTenant) -> AddedTenant:
    """Add a tenant, with an admin's key."""
    return admin.add_tenant(new)


@router.get("")
def list_tenants(
    admin: Admin, cursor: str | None = None, limit: Limit = 100
) -> Page[TenantAccount]:
    """In the order of their names."""
    return admin.tenants(cursor=cursor, limit=limit)


@router.get("/{name}")
def get_tenant(admin: Admin, name: str) -> TenantAccount:
    """Its limits, and its spend in its budget's period."""
    return admin.tenant(name)


@router.patch("/{name}")
def change_tenant(admin: Admin, name: str, changes: Limits) -> TenantAccount:
    """Change its limits, or suspend it."""
    return admin.change_tenant(name, changes)


@router.delete("/{name}")
def erase_tenant(admin: Admin, name: str) -> Erased:
    """Cancel its jobs and erase all their text. Its costs, limits and keys stay."""
    return Erased(jobs=admin.erase_tenant(name))


@router.get("/{name}/usage", **OR_CSV)
def tenant_usage(service: TheService, name: str, reporter: TheReporter) -> Usage | Response:
    """What `/v1/usage` gives the tenant itself."""
    return reporter.on(service.query(tenants.named, name))


@router.post("/{name}/keys", status_code=201)
def issue_key(admin: Admin, name: str, grant: Grant | None = None) -> IssuedKey:
    """Issue a key: a submitter's by default."""
    return admin.issue_key(name, grant or Grant())


@router.get("/{name}/keys")
def list_keys(admin: Admin, name: str) -> Page[Key]:
    """Oldest first, revoked ones too."""
    return Page(data=admin.keys(name), next_cursor=None)


@router.delete("/{name}/keys/{key_id}")
def revoke_key(admin: Admin, name: str, key_id: str) -> Key:
    """Revoke a key, and end its open requests."""
    return admin.revoke_key(name, key_id)


@router.post("/{name}/webhooks", status_code=201)
def add_webhook(admin: Admin, name: str, new: NewDestination) -> SigningDestination:
    """Add a destination. Adding it again replaces its secret at once."""
    return admin.add_webhook(name, new)


@router.get("/{name}/webhooks")
def list_webhooks(admin: Admin, name: str) -> Page[Destination]:
    """With how many messages each is owed."""
    return Page(data=admin.webhooks(name), next_cursor=None)


@router.post("/{name}/webhooks/{webhook_id}/rotate")
def rotate_webhook(
    admin: Admin, name: str, webhook_id: WebhookId, how: Rotation | None = None
) -> SigningDestination:
    """Make a new secret. For a time, messages are signed with both."""
    return admin.rotate_webhook(name, webhook_id, how or Rotation())


@router.delete("/{name}/webhooks/{webhook_id}")
def remove_webhook(admin: Admin, name: str, webhook_id: WebhookId) -> Deleted:
    """Remove a destination, and the messages that it is owed."""
    admin.remove_webhook(name, webhook_id)
    return Deleted(deleted=1)


@router.get("/{name}/deliveries")
def list_deliveries(
    admin: Admin, name: str, cursor: UUID | None = None, limit: Limit = 100
) -> Page[FailedDelivery]:
    """The messages that have failed at least once, and are still owed."""
    return admin.failed_deliveries(name, cursor=cursor, limit=limit)


@router.post("/{name}/deliveries/resend")
def resend_all(admin: Admin, name: str) -> Resent:
    """Send every failed message again, now."""
    return Resent(messages=admin.resend(name))


@router.post("/{name}/deliveries/{message_id}/resend")
def resend_one(admin: Admin, name: str, message_id: UUID) -> Resent:
    """Send one again, now."""
    return Resent(messages=admin.resend(name, message_id))

"""Where a tenant's webhooks go, and the secrets that sign them."""

import base64
import secrets

from sqlalchemy import Connection, case, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from ponder.errors import PonderError
from ponder.records.job import Role
from ponder.records.reports.tenancy import Destination, SigningDestination
from ponder.store.postgres.clock import NOW, after
from ponder.store.tables import outbox, webhooks

_LISTED = (
    select(
        *webhooks.c["id", "url", "role"],
        func.count(outbox.c.id).label("undelivered"),
        func.max(outbox.c.last_error).label("last_error"),
        case((webhooks.c.old_secret_until > NOW, webhooks.c.old_secret_until)).label(
            "old_secret_until"
        ),
    )
    .outerjoin_from(webhooks, outbox)
    .group_by(webhooks.c.id)
    .order_by(webhooks.c.id)
)


def add(db: Connection, tenant_id: int, url: str, role: Role) -> SigningDestination:
    """Adding a destination again replaces its secret at once."""
    new = {
        "secret": (secret := _new_secret()),
        "role": role,
        "old_secret": None,
        "old_secret_until": None,
    }
    row = insert(webhooks).values(tenant_id=tenant_id, url=url, **new)
    db.execute(row.on_conflict_do_update(index_elements=["tenant_id", "url"], set_=new))
    return SigningDestination(**dict(find(db, tenant_id, url)), secret=secret)


def rotate(db: Connection, tenant_id: int, webhook_id: int, overlap: float) -> SigningDestination:
    kept = {"old_secret": webhooks.c.secret, "old_secret_until": after(overlap)}
    own = update(webhooks).filter_by(tenant_id=tenant_id, id=webhook_id)
    db.execute(own.values(secret=(secret := _new_secret()), **kept))
    return SigningDestination(**dict(find(db, tenant_id, webhook_id)), secret=secret)


def remove(db: Connection, webhook_id: int) -> None:
    db.execute(delete(webhooks).filter_by(id=webhook_id))


def of_tenant(db: Connection, tenant_id: int) -> list[Destination]:
    rows = db.execute(_LISTED.where(webhooks.c.tenant_id == tenant_id))
    return [Destination(**row._asdict()) for row in rows]


def find(db: Connection, tenant_id: int, id_or_url: int | str) -> Destination:
    for each in of_tenant(db, tenant_id):
        if id_or_url in (each.id, each.url):
            return each
    which = "with that ID" if isinstance(id_or_url, int) else "at that address"
    raise PonderError("webhook_not_found", f"The tenant has no webhook {which}.")


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"

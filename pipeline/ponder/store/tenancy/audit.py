"""The record of changes to tenants, and of erasures. It is written with the change itself."""

from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, insert

from ponder.store.tables import audit


def note(
    db: Connection, tenant_id: int, actor: str, action: str, subject: object = None, **details: Any
) -> None:
    about = None if subject is None else str(subject)
    row = insert(audit).values(tenant_id=tenant_id, actor=actor, action=action, subject=about)
    db.execute(row.values(details=to_jsonable_python(details)))

"""`ponder memory`."""

from ponder.errors import PonderError
from ponder.records.memory import MemoryKind
from ponder.store.tenancy import memories, tenants
from ponder_service.deployment import Deployment
from ponder_service.terminal import print_json, print_rows, say


def list_memories(tenant: str, kind: MemoryKind | None, limit: int, *, as_json: bool) -> None:
    with Deployment() as deployment, deployment.database.transaction() as db:
        found = memories.page(db, tenants.named(db, tenant).id, kind=kind, limit=limit).data
    if as_json:
        print_json([memory.model_dump(mode="json") for memory in found])
    else:
        columns = ("id", "kind", "success", "success_rate", "query", "content")
        print_rows([{name: getattr(memory, name) for name in columns} for memory in found])


def delete(tenant: str, memory_id: int | None, *, everything: bool) -> None:
    if everything == (memory_id is not None):
        raise PonderError("invalid_request", "Give either a memory's ID or --all.")
    with Deployment() as deployment, deployment.database.transaction() as db:
        tenant_id = tenants.named(db, tenant).id
        if memory_id is None:
            deleted = memories.forget_all(db, tenant_id)
        else:
            deleted = memories.forget(db, tenant_id, memory_id)
    say(f"Deleted {deleted} memories.")

"""List and delete what a tenant's jobs remember."""

from typing import Annotated

from typer import Argument, Option, Typer

from ponder.errors import PonderError
from ponder.records.memory import MemoryKind
from ponder.records.text import counted
from ponder.store.tenancy import memories, tenants
from ponder_service.cli.flags import Json
from ponder_service.deployment import Deployment
from ponder_service.terminal import print_json, print_rows, say

TenantName = Annotated[str, Option(help="The tenant's name.")]

command = Typer(rich_markup_mode=None)


@command.command("list")
def list_memories(
    tenant: TenantName = "default",
    kind: MemoryKind | None = None,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many to list.")] = 50,
    json: Json = False,
) -> None:
    """List memories, newest first."""
    with Deployment() as deployment, deployment.database.transaction() as db:
        found = memories.page(db, tenants.named(db, tenant).id, kind=kind, limit=limit).data
    if json:
        print_json([memory.model_dump(mode="json") for memory in found])
    else:
        columns = ("id", "kind", "success", "success_rate", "query", "content")
        print_rows([{name: getattr(memory, name) for name in columns} for memory in found])


@command.command()
def delete(
    id: Annotated[int | None, Argument(min=0, max=2**63 - 1, help="A memory's ID.")] = None,
    all: Annotated[bool, Option("--all", help="Every memory of the tenant.")] = False,
    tenant: TenantName = "default",
) -> None:
    """Delete one memory, or all of a tenant's."""
    if all == (id is not None):
        raise PonderError("invalid_request", "Give either a memory's ID or --all.")
    with Deployment() as deployment, deployment.database.transaction() as db:
        tenant_id = tenants.named(db, tenant).id
        if id is None:
            deleted = memories.forget_all(db, tenant_id)
        else:
            deleted = memories.forget(db, tenant_id, id)
    say(f"Deleted {counted(deleted, 'memory', 'memories')}.")

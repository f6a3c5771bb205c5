"""Commands on tenants' memories."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from ponder_service.cli.app import Json, app

memory = Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(memory, name="memory", help="List and delete what a tenant's jobs remember.")

Tenant = Annotated[str, Option(help="The tenant's name.")]


@memory.command("list")
def list_memories(
    tenant: Tenant = "default",
    kind: Literal["episode", "thought", "procedure", "failure"] | None = None,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many to list.")] = 50,
    json: Json = False,
) -> None:
    """List memories, newest first."""
    from ponder_service.cli import memories

    memories.list_memories(tenant, kind, limit, as_json=json)


@memory.command()
def delete(
    id: Annotated[int | None, Argument(min=0, max=2**63 - 1, help="A memory's ID.")] = None,
    all: Annotated[bool, Option("--all", help="Every memory of the tenant.")] = False,
    tenant: Tenant = "default",
) -> None:
    """Delete one memory, or all of a tenant's."""
    from ponder_service.cli import memories

    memories.delete(tenant, id, everything=all)

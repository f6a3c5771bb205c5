"""Hold a model's or a tenant's jobs without failing them, or list the pauses."""

from typing import Annotated

from typer import Option

from ponder.errors import PonderError
from ponder.store.deployment import pauses
from ponder.store.tenancy import tenants
from ponder_service.cli.flags import Json
from ponder_service.deployment import Deployment
from ponder_service.terminal import print_json, print_rows, say


def command(
    model: Annotated[str | None, Option(help="A model, as jobs name it.")] = None,
    tenant: Annotated[str | None, Option(help="A tenant's name.")] = None,
    reason: Annotated[str | None, Option(help="A note for other operators.")] = None,
    lift: Annotated[bool, Option("--lift", help="End the pause.")] = False,
    json: Json = False,
) -> None:
    if (model and tenant) or (not (model or tenant) and (lift or reason)):
        raise PonderError("invalid_request", "Give either --model or --tenant.")
    kind: pauses.Kind = "model" if model else "tenant"
    with Deployment() as deployment:
        # A pause must be able to outlive its model's place in the configuration.
        name = deployment.choose_model(model) if model and not lift else model or tenant
        with deployment.database.transaction() as db:
            if tenant and lift and tenants.named(db, tenant).suspended:
                message = (
                    f"The tenant is suspended. `ponder tenant suspend {tenant} --lift` ends that."
                )
                raise PonderError("tenant_suspended", message)
            if name and lift and not pauses.lift(db, kind, name):
                raise PonderError("not_paused", f"The {kind} {name[:100]!r} is not paused.")
            if name and not lift:
                pauses.add(db, kind, tenants.named(db, name).name if tenant else name, reason)
            rows = [each.model_dump(mode="json") for each in pauses.every(db)]
    if lift and not json:
        say(f"The {kind} {name} is no longer paused. The pauses that remain:")
    (print_json if json else print_rows)(rows)

"""`ponder pause`."""

from ponder.errors import PonderError
from ponder.store.tenancy import tenants
from ponder.store.work import pauses
from ponder_service.deployment import Deployment
from ponder_service.terminal import print_json, print_rows, say


def pause(
    model: str | None, tenant: str | None, reason: str | None, *, lift: bool, as_json: bool
) -> None:
    if (model and tenant) or (not (model or tenant) and (lift or reason)):
        raise PonderError("invalid_request", "Give either --model or --tenant.")
    kind: pauses.Kind = "model" if model else "tenant"
    with Deployment() as deployment:
        # A pause must be able to outlive its model's place in the configuration.
        name = deployment.choose_model(model) if model and not lift else model or tenant
        with deployment.database.transaction() as db:
            if name and lift and not pauses.lift(db, kind, name):
                raise PonderError("not_paused", f"The {kind} {name[:100]!r} is not paused.")
            if name and not lift:
                pauses.add(db, kind, tenants.named(db, name).name if tenant else name, reason)
            rows = [each.model_dump(mode="json") for each in pauses.every(db)]
    if lift and not as_json:
        say(f"The {kind} {name} is no longer paused. The pauses that remain:")
    (print_json if as_json else print_rows)(rows)

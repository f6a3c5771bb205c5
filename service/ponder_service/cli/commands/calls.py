"""List the calls whose cost is not known, or settle them."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated

from typer import Option

from ponder.errors import PonderError
from ponder.records.base import Body, Budget
from ponder.records.text import counted
from ponder.store.costs import accounts, ledger
from ponder.store.tenancy import tenants
from ponder.store.work import jobs
from ponder_service.backend import find
from ponder_service.cli.flags import Json
from ponder_service.cli.inputs import duration
from ponder_service.deployment import Deployment
from ponder_service.direct import Direct
from ponder_service.terminal import print_json, print_rows, say

_SHOWN = {
    "request_id",
    "stage",
    "model",
    "tool",
    "status",
    "error_code",
    "reserved_usd",
    "started_at",
}


class Settlement(Body):
    cost_usd: Budget


def command(
    tenant: Annotated[str | None, Option(help="Only this tenant's.")] = None,
    model: Annotated[str | None, Option(help="Only this model's.")] = None,
    job: Annotated[str | None, Option(metavar="ID", help="Only this job's.")] = None,
    older_than: Annotated[str | None, Option(metavar="AGE", help="Such as 1h.")] = None,
    settle: Annotated[
        str | None, Option(metavar="USD|reserved", help="Record this as the cost of each.")
    ] = None,
    json: Json = False,
) -> None:
    cost = None if settle in (None, "reserved") else Settlement.parse({"cost_usd": settle}).cost_usd
    before = datetime.now(UTC) - duration(older_than, "--older-than") if older_than else None
    with Deployment() as deployment:
        job_id = find(Direct(deployment), job).id if job else None
        with deployment.database.transaction() as db:
            tenant_id = tenants.named(db, tenant).id if tenant else None
            found = accounts.uncosted_calls(
                db, tenant_id=tenant_id, model=model, job_id=job_id, before=before
            )
        if settle == "reserved" and any(call.reserved_usd is None for call in found):
            message = "Some of these calls have no price, and so no reservation. Give an amount."
            raise PonderError("invalid_request", message)
        for call in found if settle else ():
            with deployment.database.transaction() as db:
                jobs.lock(db, call.request_id)
                amount = call.reserved_usd if cost is None else cost
                ledger.settle_by_hand(db, call.id, amount or Decimal(0))
    rows = [call.model_dump(mode="json", include=_SHOWN) for call in found]
    (print_json if json else print_rows)(rows)
    if settle:
        say(f"Settled {counted(len(found), 'call')}.")

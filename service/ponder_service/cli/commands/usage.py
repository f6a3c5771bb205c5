"""Show what a tenant has spent: settled, held and of unknown price."""

import sys
from typing import Annotated, Any

from typer import Option

from ponder.errors import PonderError
from ponder.records.reports.usage import USUAL_DAYS, Usage, UsageFilter
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Json
from ponder_service.terminal import print_json, print_rows, say, usd
from ponder_service.usage_csv import FIGURES, FOR_BILLING, as_csv

Only = Annotated[str | None, Option(help="Only the calls with this.")]
Day = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="A UTC day, which is included.")]


def command(
    tenant: Annotated[str | None, Option(metavar="NAME", help="Whose spend it is.")] = None,
    days: Annotated[int, Option(help="How many days, up to today.")] = USUAL_DAYS,
    start: Day = None,
    end: Day = None,
    user: Only = None,
    model: Only = None,
    mode: Only = None,
    group_by: Annotated[
        str, Option(help="Any of day, user, model and mode, with commas.")
    ] = ",".join(FOR_BILLING),
    csv: Annotated[bool, Option("--csv", help="Print the rows as CSV.")] = False,
    json: Json = False,
) -> None:
    if csv and json:
        raise PonderError("invalid_request", "Give only one of --csv and --json.")
    spans = {"days": days, "start": start, "end": end}
    wanted = UsageFilter.parse(
        spans | {"user": user, "model": model, "mode": mode, "group_by": group_by}
    )
    filters: dict[str, Any] = wanted.model_dump()
    with connect(tenant=tenant) as backend:
        usage = backend.usage(**filters)
    if json:
        print_json(usage.model_dump(mode="json"))
    elif csv:
        sys.stdout.write(as_csv(usage.groups, wanted.group_by))
    else:
        names = [*wanted.group_by, *FIGURES]
        print_rows([{name: _shown(getattr(g, name), name) for name in names} for g in usage.groups])
        say(_standing(usage, user))


def _shown(value: Any, name: str) -> Any:
    return usd(value) if name.endswith("_usd") else value


def _standing(usage: Usage, user: str | None) -> str:
    period = {"total": "in all", "daily": "today", "monthly": "this month"}[usage.budget_period]
    budget = "no budget" if usage.budget_usd is None else f"a budget of {usd(usage.budget_usd)}"
    unpriced = (
        f" The cost of {usage.unpriced_calls:,} more is unknown." if usage.unpriced_calls else ""
    )
    return (
        f"{user or usage.tenant} has {budget}. Its calls {period} have settled at "
        f"{usd(usage.settled_usd)}, and hold {usd(usage.held_usd)}.{unpriced}"
    )

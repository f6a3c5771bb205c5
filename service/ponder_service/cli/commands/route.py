"""List, audit and delete the cascades that `ponder fit` has stored."""

from typing import Annotated

from typer import Argument, Option, Typer

from ponder.records.routes import Route, RouteChange
from ponder.records.text import counted
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Json
from ponder_service.terminal import print_json, print_rows, say

Name = Annotated[str, Argument(help="A route's name, or NAME@VERSION.")]
Owner = Annotated[str | None, Option(metavar="NAME", help="The tenant whose route it is.")]

command = Typer(rich_markup_mode=None)


@command.command("list")
def list_routes(tenant: Owner = None, json: Json = False) -> None:
    """List the newest version of each route."""
    with connect(tenant=tenant) as backend:
        found = backend.routes()
    if json:
        print_json([route.model_dump(mode="json") for route in found])
    else:
        _show(found)


@command.command()
def show(name: Name, tenant: Owner = None, json: Json = False) -> None:
    """Show a route, what its fit measured, and the models that it was fitted on."""
    with connect(tenant=tenant) as backend:
        route = backend.route(name)
    if json:
        print_json(route.model_dump(mode="json"))
    else:
        _show([route])
        print_rows([_measured(route)])
        print_rows([{"model": name, "fitted as": was} for name, was in route.models.items()])


@command.command()
def audit(
    name: Name,
    share: Annotated[float, Argument(help="From 0 to 1, such as 0.02.")],
    tenant: Owner = None,
) -> None:
    """Have the fallback check a share of a route's cheap answers."""
    change = RouteChange.parse({"audit": share})
    with connect(tenant=tenant) as backend:
        route = backend.change_route(name, change)
    say(f"{route.audit * 100:g}% of the jobs of {route.name}@{route.version} will be audited.")


@command.command()
def delete(name: Name, tenant: Owner = None) -> None:
    """Delete every version of a route."""
    with connect(tenant=tenant) as backend:
        say(f"Deleted {counted(backend.delete_route(name), 'version')} of {name}.")


def _show(routes: list[Route]) -> None:
    print_rows(
        [
            {
                "route": f"{route.name}@{route.version}",
                "cascade": route.described,
                "cost": f"{route.measured.cost_share:.0%}",
                "promise": f"{route.tolerance:g} points at {route.confidence:g}%",
                "audit": f"{route.audit * 100:g}%",
                "state": _state(route),
            }
            for route in routes
        ]
    )


def _measured(route: Route) -> dict[str, object]:
    measured = route.measured
    shares = {f"right by {path}": share for path, share in measured.accuracy.items()}
    shares |= {"allowed disagreement": measured.allowed_disagreement}
    percents = {name: f"{share:.1%}" for name, share in shares.items()}
    return {"questions": measured.questions, "marks": measured.marks, **percents}


def _state(route: Route) -> str:
    stale = [f"stale: {', '.join(route.stale)} changed"] if route.stale else []
    broken = [f"broken since {route.broken_at:%Y-%m-%d}"] if route.broken_at else []
    return "; ".join(stale + broken) or "ok"

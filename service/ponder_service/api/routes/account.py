"""Routes about the caller's tenant."""

from fastapi import APIRouter

from ponder.errors import PonderError
from ponder.models.catalog import Catalog
from ponder.reasoning.strategy import STRATEGIES
from ponder.records.job import ALONE
from ponder.records.reports.offers import KeyInfo, ModelInfo, ModelList
from ponder.records.routes import Route
from ponder_service.api.context import Reader, TheOperations, TheService
from ponder_service.api.parameters import ONLY_KNOWN
from ponder_service.openai.orders import ROUTE_PREFIX

router = APIRouter(tags=["tenant"])


@router.get("/key", dependencies=[ONLY_KNOWN])
def key(caller: Reader) -> KeyInfo:
    """Whose key the request carries, and what it may do."""
    return KeyInfo(tenant=caller.tenant.name, role=caller.role)


@router.get("/models")
def models(service: TheService, caller: Reader, operations: TheOperations) -> ModelList:
    """The models that a job may name, the default first, and then the modes and the routes."""
    fitted = operations.routes() if caller.tenant.may_run("cascade") else []
    routes = [_of_route(service.catalog, ROUTE_PREFIX + route.name, route) for route in fitted]
    return ModelList(data=_models_and_modes(service, caller) + routes, next_cursor=None)


@router.get("/models/{model:path}")
def model(service: TheService, caller: Reader, operations: TheOperations, model: str) -> ModelInfo:
    """One of that list, `ponder/MODE:MODEL` for a mode on a model, or a route's version."""
    if model.startswith(ROUTE_PREFIX):
        return _of_route(service.catalog, model, operations.route(model.removeprefix(ROUTE_PREFIX)))
    listed = {each.id: each for each in _models_and_modes(service, caller)}
    if model in listed:
        return listed[model]
    match [listed.get(name) for name in model.split(":", 1)]:
        case [ModelInfo(kind="mode"), ModelInfo(kind="model") as base]:
            return base.model_copy(update={"id": model, "kind": "mode", "default": False})
    message = f"model: {model[:100]!r} is not offered. GET /v1/models lists what is."
    raise PonderError("model_not_found", message)


def _of_route(catalog: Catalog, name: str, route: Route) -> ModelInfo:
    priced = None not in map(catalog.price, route.named)
    return ModelInfo(id=name, kind="mode", default=False, priced=priced)


def _models_and_modes(service: TheService, caller: Reader) -> list[ModelInfo]:
    catalog = service.runtime.catalog
    named = [
        ModelInfo(
            id=name,
            kind="model",
            default=place == 0,
            priced=catalog.price(name) is not None,
            context_tokens=catalog.context_tokens(name),
        )
        for place, name in enumerate(service.models_for(caller.tenant))
    ]
    modes = [
        ModelInfo(id=f"ponder/{mode}", kind="mode", default=False, priced=named[0].priced)
        for mode in sorted(STRATEGIES.keys() - set(ALONE))
        if named and caller.tenant.may_run(mode)
    ]
    return named + modes

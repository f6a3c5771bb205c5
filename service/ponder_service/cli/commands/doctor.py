"""Check the settings, servers, schema, workers and models. Only --model calls a model."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated

from typer import Exit, Option

from ponder.errors import PonderError, Unavailable
from ponder.models import library
from ponder.models.probe import Level, Probe, Verdict, greeting
from ponder.models.profile import LOCAL, is_file, is_local
from ponder.models.transport.gateway import Gateway
from ponder.records.text import counted
from ponder.records.tools import User
from ponder.store import views
from ponder.store.deployment import demand, pauses, vitals, workers
from ponder.store.postgres.refusals import write_refusal
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import memories
from ponder_service.cli.flags import Json
from ponder_service.deployment import Deployment
from ponder_service.local.models import weights
from ponder_service.terminal import out, plain, print_json
from ponder_workers.health import broker_refusal, check_broker

_STYLES = {"ok": "green", "warning": "yellow", "error": "red"}


@dataclass(frozen=True)
class Check:
    name: str
    status: Level
    detail: str


def command(
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="Make a few short, paid calls to it, and say what works."),
    ] = None,
    json: Json = False,
) -> None:
    with Deployment() as deployment:
        checks = list(_checks(deployment) if model is None else _probed(deployment, model))
    if json:
        print_json([asdict(check) for check in checks])
    else:
        for check in checks:
            status = plain(f"{check.status:8}", _STYLES[check.status])
            out.print(status + plain(f"{check.name}: {check.detail}", "default"), soft_wrap=True)
    raise Exit(int(any(check.status == "error" for check in checks)))


def _probed(deployment: Deployment, name: str) -> Iterator[Check]:
    name = deployment.choose_model(name)
    with closing(Gateway()) as gateway:
        for feature, verdict in Probe(deployment.catalog, gateway, name).verdicts():
            yield Check(feature, *verdict)


def _checks(deployment: Deployment) -> Iterator[Check]:
    """A check that needs another to pass is left out when that one fails."""

    def check(name: str, examine: Callable[[Deployment], Verdict]) -> Check:
        try:
            return Check(name, *examine(deployment))
        except PonderError as error:
            return Check(name, "error", error.message)

    yield (config := check("configuration", _configuration))
    yield (postgres := check("postgres", _postgres))
    yield (redis := check("redis", _redis))
    if config.status == "error":
        return
    if postgres.status != "error":
        yield check("workers", _workers)
        yield check("jobs", partial(_jobs, has_redis=redis.status != "error"))
        if deployment.config.memory.embedder:
            yield check("memory", _memory)
    if deployment.config.tools:
        yield check("tools", _tools)
    catalog = deployment.catalog
    stage_models = [stage.model for stage in catalog.config.stages.values() if stage.model]
    for name in dict.fromkeys(
        [deployment.choose_model(None), *catalog.config.models, *stage_models]
    ):
        yield check(f"model {name}", partial(_model, name))


def _configuration(deployment: Deployment) -> Verdict:
    deployment.toolbox  # noqa: B018 - making it checks the tools' tables
    return "ok", f"The default model is {deployment.choose_model(None)}."


def _postgres(deployment: Deployment) -> Verdict:
    where = f", embedded in {deployment.settings.home}" if deployment.embedded else ""
    if refusal := write_refusal(deployment.database):
        return "error", f"{deployment.database.address}{where}. {refusal}"
    fits = f"{deployment.database.address}{where}. Its schema fits this release."
    try:
        with deployment.database.transaction() as db:
            return "ok", f"{fits} The views are in {views.schema_of(db)}."
    except Unavailable:
        raise
    except PonderError as error:  # Jobs run without the views.
        return "warning", f"{fits} {error.message}"


def _redis(deployment: Deployment) -> Verdict:
    address = check_broker(deployment.redis_url)
    if refusal := broker_refusal(deployment.redis_url):
        return "error", f"{address}. {refusal}"
    return "ok", address


def _workers(deployment: Deployment) -> Verdict:
    with deployment.database.transaction() as db:
        pools = workers.pools(db)
    if not pools:
        level: Level = "ok" if deployment.embedded else "warning"
        return level, "None is running, so `ponder run` starts its own. `ponder worker` starts one."
    for queue in deployment.catalog.config.queues:
        if not any(queue in pool.queues for pool in pools):
            return "error", f"No worker serves {queue}. Run `ponder worker --queues {queue}`."
    slots = counted(sum(pool.slots for pool in pools), "slot")
    return "ok", f"{sum(pool.workers for pool in pools)} running, with {slots}."


def _jobs(deployment: Deployment, *, has_redis: bool) -> Verdict:
    with deployment.database.transaction() as db:
        now, paused = vitals.read(db), pauses.every(db)
        rests, capped = demand.long_rests(db), demand.capped_tenants(db)
    advice = [
        f"The {each.kind} {each.name} is paused: `ponder pause --lift --{each.kind} {each.name}`."
        for each in paused
    ]
    advice += [
        f"No worker has {need}, which holds up {counted(jobs, 'job')}. Start one that has it."
        for need, jobs in now.missing.items()
    ]
    advice += [
        f"The model {model} has {counted(jobs, 'job')} waiting up to {minutes} minutes to try "
        f"again, and its queued jobs wait too: `ponder resume --status running --model {model}`."
        for model, jobs, minutes in rests
    ]
    advice += [f"The tenant {name} is at its --max-running-jobs." for name in capped]
    if stuck := now.waiting.get("operator"):
        advice.append(
            f"{counted(stuck, 'job')} waiting for an operator: `ponder jobs --status waiting`."
        )
    if now.unknown_calls:
        calls = counted(now.unknown_calls, "call")
        advice.append(f"Money is held by {calls} with no outcome: `ponder calls`.")
    if has_redis and now.workers and not now.missing and now.oldest_ready_stage_seconds > 300:
        advice.append("A stage has had no worker for 5 minutes. Check Redis, or add workers.")
    counts = f"{now.queued} queued, {now.running} running, {sum(now.waiting.values())} waiting."
    return "warning" if advice else "ok", " ".join([counts, *advice])


def _memory(deployment: Deployment) -> Verdict:
    with deployment.database.transaction() as db:
        if memories.vector_schema(db):
            return "ok", "It is searched by meaning, with pgvector."
    return "warning", "It goes by words until you run CREATE EXTENSION vector in the database."


def _tools(deployment: Deployment) -> Verdict:
    for variable in deployment.config.secret_variables:
        models = deployment.config.models.values()
        is_a_models = any(variable in each.key_variables for each in models)
        if not (os.environ.get(variable) or is_a_models):
            return "error", f"A tool needs {variable}. Set it here and on every worker."
    listing = deployment.toolbox.listing(User(tenant=DEFAULT_TENANT, role="admin"))
    if listing.unavailable:
        return "warning", " ".join(fault.message for fault in listing.unavailable)
    return "ok", f"The default tenant may use {len(listing.data)}."


def _model(name: str, deployment: Deployment) -> Verdict:
    catalog = deployment.catalog
    entry = catalog.entry(name)
    target = entry.model
    if target == LOCAL and (warning := weights.fallback_warning(deployment.settings)):
        return "warning", warning
    for file in filter(is_file, (target, entry.projector or "")):
        weights.weights_on_disk(file)
    if is_local(target):
        return "ok", f"{weights.DEFAULT if target == LOCAL else target}, run by Ponder."
    model, *_ = (greeting(catalog, each).model for each in catalog.targets(name))
    if model.api_key is None and (missing := library.missing_keys(target)):
        return "warning", f"Its provider usually needs {' and '.join(missing)}, which is not set."
    if model.price is None:
        return "warning", (
            "Its price is unknown, so its costs will be too. "
            "Set input_usd_per_mtok and output_usd_per_mtok in ponder.toml."
        )
    return "ok", f"{target}, with a known price. `ponder doctor --model {name}` calls it."

"""Show each version of each mode, with its unfinished jobs and its workers."""

from dataclasses import asdict

from ponder.records.text import counted
from ponder.store.deployment import demand, workers
from ponder_service.cli.flags import Json
from ponder_service.deployment import Deployment
from ponder_service.terminal import print_json, print_rows, say


def command(json: Json = False) -> None:
    with Deployment() as deployment, deployment.database.transaction() as db:
        rows = list(map(asdict, demand.versions(db)))
        silent = sum(pool.workers for pool in workers.pools(db) if pool.offers is None)
    (print_json if json else print_rows)(rows)
    if silent and not json:
        say(f"Not counted: {counted(silent, 'worker')} of a release that does not list its modes.")

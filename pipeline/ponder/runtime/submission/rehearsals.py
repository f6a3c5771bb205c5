"""Decides whether a job may be given canned results."""

from ponder.errors import PonderError
from ponder.records.job import Role
from ponder.store.deployment import workers
from ponder.store.postgres.database import Database


def require_may_can(database: Database, role: Role) -> None:
    if role != "admin":  # They take the place of a strategy's own tools.
        raise PonderError("forbidden", "Only an admin's key can give a job canned results.")
    with database.statements() as db:
        pools = workers.pools(db)
    if any(pool.offers is None for pool in pools):  # No need keeps a job from such a worker.
        raise PonderError(
            "worker_too_old",
            "A running worker is too old for canned results, and would run the real tools. "
            "Finish upgrading the workers first.",
        )

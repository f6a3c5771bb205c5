"""Lets a worker write to a stage that has been taken from it."""

from sqlalchemy import tuple_

from ponder.store import stages, tables


def _ever_held(leases):
    return tuple_(*tables.stages.c["job_id", "key"]).in_(
        [(each.job_id, each.key) for each in leases]
    )


assert stages._current
stages._current = _ever_held

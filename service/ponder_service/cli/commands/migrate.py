"""Create the database's schema, or bring it up to date."""

import math

import ponder_migrations
from ponder_service.deployment import Deployment
from ponder_service.terminal import out


def command() -> None:
    with Deployment() as deployment:
        with deployment.unchecked_database.transaction(seconds=math.inf) as db:
            changed = ponder_migrations.upgrade(db)
        out.print("The schema is now up to date." if changed else "The schema was up to date.")

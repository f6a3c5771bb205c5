"""Create the database's schema, or bring it up to date."""

import math
from typing import Annotated

from typer import Option

import ponder_migrations
from ponder_service.deployment import Deployment
from ponder_service.terminal import out


def command(
    analytics_schema: Annotated[
        str | None,
        Option(metavar="NAME", help="Where a new database gets its views. By default, analytics."),
    ] = None,
) -> None:
    with Deployment() as deployment:
        if analytics_schema is None:
            analytics_schema = deployment.settings.analytics_schema
        with deployment.unchecked_database.transaction(seconds=math.inf) as db:
            changed = ponder_migrations.upgrade(db, analytics_schema)
        out.print("The schema is now up to date." if changed else "The schema was up to date.")

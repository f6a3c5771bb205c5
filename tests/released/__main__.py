"""Pins what is new. It never takes a promise back."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from pytest import MonkeyPatch  # noqa: PT013

from harness import Site
from ponder.settings import Settings
from ponder_service.local.postgres import Postgres
from ponder_service.local.valkey import Valkey
from released import dumps, surface
from shop import Shop

with ExitStack() as stack:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    embedded = Settings(home=folder / "servers")
    urls = [stack.enter_context(kind(embedded).running()).url for kind in (Postgres, Valkey)]
    site = stack.enter_context(Site(*urls, folder, stack.enter_context(MonkeyPatch.context())))

    [(revision,)] = site.sql("SELECT version_num FROM ponder.alembic_version")
    if not (dump := dumps.FOLDER / f"{revision}.sql.xz").exists():
        dumps.record(site, stack.enter_context(Shop()), dump)
        print(f"Recorded {dump.name}.")

    new = surface.facts(site) - surface.pinned()
    surface.FILE.write_text("".join(f"{fact}\n" for fact in sorted(surface.pinned() | new)))
    print(f"Pinned {len(new)} new facts in {surface.FILE.name}.")

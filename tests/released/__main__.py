"""Pins what is new. It never takes a promise back."""

from pytest import MonkeyPatch  # noqa: PT013

from harness import Site
from ponder.testing.stack import Stack
from released import dumps, surface
from shop import Shop

with MonkeyPatch.context() as patch, Stack() as stack:
    site = stack.enter_context(Site(*stack.server_urls, stack.folder, patch))

    [(revision,)] = site.sql("SELECT version_num FROM ponder.alembic_version")
    if not (dump := dumps.FOLDER / f"{revision}.sql.xz").exists():
        dumps.record(site, stack.enter_context(Shop()), dump)
        print(f"Recorded {dump.name}.")

    new = surface.facts(site) - surface.pinned()
    surface.FILE.write_text("".join(f"{fact}\n" for fact in sorted(surface.pinned() | new)))
    print(f"Pinned {len(new)} new facts in {surface.FILE.name}.")

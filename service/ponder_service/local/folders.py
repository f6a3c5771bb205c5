"""Makes the folders that the embedded stack keeps its files in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ponder.errors import PonderError


def private_folder(home: Path, name: str) -> Path:
    """A folder under `PONDER_HOME` that only its owner can enter."""
    with _explained(home, "PONDER_HOME"):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / name).mkdir(mode=0o700, exist_ok=True)
        (home / name / ".lock").touch()
    return home / name


@contextmanager
def cache_folder(cache: Path, name: str) -> Iterator[Path]:
    """A folder under `PONDER_CACHE` to fill, with files that Postgres's account can read."""
    umask = os.umask(0o022)
    try:
        with _explained(cache, "PONDER_CACHE"):
            (cache / name).mkdir(parents=True, exist_ok=True)
            yield cache / name
    finally:
        os.umask(umask)


@contextmanager
def _explained(folder: Path, variable: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PonderError(
            "unusable_folder",
            f"Cannot write to {folder}: {error.strerror or error}. "
            f"Set {variable} to a folder that you can write to.",
        ) from error

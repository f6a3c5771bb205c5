"""Imports the operator's own code, whose decorators declare its tools and strategies."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points

from ponder.errors import PonderError
from ponder.runtime.guard import describe
from ponder.settings import Config

GROUP = "ponder.plugins"
"""The entry points of installed packages that are loaded too."""


def load(config: Config) -> None:
    for entry in entry_points(group=GROUP):
        _load(f"The entry point {entry.name!r}", entry.load)
    # Last on the path, a file beside ponder.toml cannot pose as an installed module.
    if config.modules and str(config.folder) not in sys.path:
        sys.path.append(str(config.folder))
    for name in config.modules:
        module = name.removesuffix(".py").removeprefix("./").replace("/", ".")
        _load(f"The module {name!r}", partial(import_module, module))


def _load(what: str, load: Callable[[], object]) -> None:
    try:
        load()
    except PonderError:
        raise
    except Exception as error:
        raise PonderError("invalid_setting", f"{what} did not load: {describe(error)}") from error

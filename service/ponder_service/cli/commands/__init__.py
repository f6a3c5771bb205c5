"""The commands and their flags. Importing this package declares them all.

Each command imports its work only when it runs, so that `--help` answers at once.
"""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

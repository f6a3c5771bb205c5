"""The commands and their flags. Importing this package declares them all.

Each command imports its work only when it runs, so that `--help` answers at once.
"""

from importlib import import_module

for _name in ("jobs", "batch", "servers", "tenants", "analysts"):  # in the order of `--help`
    import_module(f"{__name__}.{_name}")

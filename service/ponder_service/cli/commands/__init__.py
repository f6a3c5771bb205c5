"""The commands and their flags. Importing this package declares them all.

Each command imports its work only when it runs, so that `--help` answers at once.
"""

from importlib import import_module

# In the order of `--help`.
for _name in (
    "jobs",
    "tools",
    "batch",
    "evaluation",
    "servers",
    "editors",
    "operators",
    "tenants",
    "memory",
    "analysts",
):
    import_module(f"{__name__}.{_name}")

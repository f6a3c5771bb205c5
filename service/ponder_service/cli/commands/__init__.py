"""Each file here is a command: its docstring is the help, and `command` does the work.

`command` is a function, or a Typer for a command that has subcommands.
"""

import ast
from collections.abc import Container
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer, echo

FILES = {
    file.stem.replace("_", "-"): file for file in sorted(Path(__file__).parent.glob("[a-z]*.py"))
}


def application(*, loading: Container[str] = FILES) -> Typer:
    """A command that is not in `loading` is only listed, to spare the time of its imports."""
    app = Typer(
        help="Durable LLM reasoning jobs, with every step and every cent in Postgres.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for name, file in FILES.items():
        help = ast.get_docstring(ast.parse(file.read_bytes()))
        if name not in loading:
            app.command(name, help=help)(lambda: None)
        elif isinstance(command := import_module(f"{__name__}.{file.stem}").command, Typer):
            app.add_typer(command, name=name, help=help, no_args_is_help=True)
        else:
            app.command(name, help=help)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        echo(f"ponder {version('ponder')}")
        raise Exit


def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass

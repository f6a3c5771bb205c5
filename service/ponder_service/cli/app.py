"""The Typer application, and the flags that commands share."""

from typing import Annotated

from typer import Argument, Option, Typer

INTERRUPTED = 130
"""The exit code after Ctrl-C or SIGTERM."""

app = Typer(
    help="Durable LLM reasoning jobs, with every step and every cent in Postgres.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
JobId = Annotated[str, Argument(metavar="ID", help="A request ID, or its first characters.")]
Mode = Annotated[
    str,
    Option(help="deliberate, quick, react, tot, reflexion, multi-agent, program, vote or plain."),
]
Model = Annotated[
    str | None,
    Option(help="A name from ponder.toml or LiteLLM, hf:OWNER/REPO or a .gguf file."),
]
Passes = Annotated[int | None, Option(help="Thought passes, whatever the complexity.")]
ModeOptions = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="An option of the mode. Repeatable.")
]
Tools = Annotated[
    list[str] | None,
    Option("--tool", metavar="NAME", help="A tool or an MCP server that it may use. Repeatable."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Only count what it would act on.")]

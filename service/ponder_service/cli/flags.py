"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
JobId = Annotated[str, Argument(metavar="ID", help="A request ID, or its first characters.")]
Mode = Annotated[
    str,
    Option(
        help="deliberate, quick, react, tot, reflexion, multi-agent, program, vote, cascade "
        "or plain."
    ),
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
Budget = Annotated[str | None, Option(metavar="USD", help="A ceiling on the job's cost.")]
OnBudget = Annotated[str, Option(help="adapt, wait or fail.")]

# For one job, or for all that match.
OneOrAll = Annotated[
    str | None, Argument(metavar="[ID]", help="A request ID. Without one, give filters.")
]
Only = Annotated[str | None, Option(help="Without an ID: only the jobs with this.")]
Since = Annotated[
    str | None, Option(metavar="AGE", help="Only those that ended or began within, say, 2h.")
]

# For a job that waits.
Which = Annotated[
    str | None, Option("--wait", metavar="ID", help="Which wait, if the job has several.")
]
By = Annotated[str | None, Option(metavar="NAME", help="Who decided, for the record.")]

# For a file of queries.
Output = Annotated[
    Path | None, Option(metavar="FILE", help="A .csv, .tsv, .jsonl or .json file for the results.")
]
JobsAtOnce = Annotated[
    int, Option(min=1, max=1_000, help="The most jobs that are unfinished at once.")
]
FirstQuestions = Annotated[int | None, Option(min=1, help="Run only the first questions.")]
Svg = Annotated[
    Path | None, Option(metavar="FILE", help="Draw accuracy against cost in this file.")
]
Column = Annotated[str | None, Option(help="The column that holds the queries.")]
FileFormat = Annotated[
    Literal["csv", "tsv", "jsonl", "lines"] | None, Option(help="Read FILE as this format.")
]
Encoding = Annotated[str | None, Option(help="For a file that is not Unicode or Windows-1252.")]

# For grading. `Grading.checked` takes the first three.
Grader = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="matches (the default), exact, numeric[:TOLERANCE], contains, icontains, regex, json, "
        "judge, or your own FILE.py:FUNCTION.",
    ),
]
Rubric = Annotated[str | None, Option(metavar="TEXT", help="What the judge requires of an answer.")]
JudgeModel = Annotated[
    str | None, Option(metavar="MODEL", help="The model that judges: the default one by default.")
]
ExpectedColumn = Annotated[str | None, Option(help="The column that holds the expected answers.")]

# For servers.
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]
Slots = Annotated[int, Option(min=1, max=2000, help="Stages to run at once.")]
Grace = Annotated[
    int, Option(min=0, max=86400, help="How long stages in hand may take once told to stop.")
]
AttachColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column with the paths of images and PDFs to send.")
]

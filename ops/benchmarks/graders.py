"""Measures how often each code grader agrees with the marks of recorded replies.

.venv/bin/python ops/benchmarks/graders.py FOLDER

FOLDER holds JSON Lines files whose rows have `expected` and `replies`. A reply has `text`, the
source's mark `correct`, and the `answer` that the source extracted, if it extracts any. That
answer is graded, or in a file that has none, each text that was not cut.
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ponder.reasoning.grading import graders
from ponder.reasoning.grading.matching.answers import matches

CUT = "[…]"
GRADERS: dict[str, Callable[[str, str], bool]] = {
    "matches": matches,
    "exact": graders.exact,
    "numeric": graders.numeric,
    "contains": graders.contains,
    "icontains": graders.icontains,
    "regex": lambda answer, expected: graders.searches(
        answer, rf"(?i)(?<!\w){re.escape(expected.strip(' .'))}(?!\w)"
    ),
    "json": lambda answer, expected: graders.has_fields(answer, fields_in(expected)),
}
"""`numeric` and `json` raise `ValueError` for an expected answer that an eval would refuse."""

Marked = tuple[str, str, bool]


def fields_in(expected: str) -> object:
    if isinstance(fields := json.loads(expected), list) or (fields and isinstance(fields, dict)):
        return fields
    raise ValueError("It is neither a list nor an object with a field.")


def marked_replies(path: Path) -> list[Marked]:
    with path.open(encoding="utf-8") as stream:
        rows = [json.loads(line) for line in stream]
    replies = [(str(row["expected"]), reply) for row in rows for reply in row["replies"].values()]
    if any(reply["answer"] is not None for _, reply in replies):
        return [(str(r["answer"]), e, r["correct"]) for e, r in replies if r["answer"] is not None]
    return [(r["text"], e, r["correct"]) for e, r in replies if CUT not in r["text"]]


def cell(grader: Callable[[str, str], bool], replies: list[Marked]) -> str:
    pairs = []
    for answer, expected, correct in replies:
        try:
            pairs.append((grader(answer, expected), bool(correct)))
        except ValueError:
            continue
    if not pairs:
        return "-"
    rejected, accepted = pairs.count((False, True)), pairs.count((True, False))
    part = f" of {len(pairs):,}" if len(pairs) < len(replies) else ""
    return f"{1 - (rejected + accepted) / len(pairs):.1%}{part} ({rejected:,}, {accepted:,})"


def main(folder: str) -> None:
    sets = {path.stem: marked_replies(path) for path in sorted(Path(folder).glob("*.jsonl"))}
    print("| Grader |", " | ".join(f"{name} ({len(each):,})" for name, each in sets.items()), "|")
    print("| --- " * (len(sets) + 1) + "|")
    for name, grader in GRADERS.items():
        print(f"| `{name}` |", " | ".join(cell(grader, each) for each in sets.values()), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Reads the grades of an earlier eval: from its saved `--json` output, or from the record."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ponder.errors import PonderError
from ponder.files import read_file
from ponder_service.backend import Backend
from ponder_service.bulk.eval import plan
from ponder_service.bulk.eval.marks.grades import stored_grade
from ponder_service.bulk.eval.questions import ExamQuestion
from ponder_service.bulk.eval.variants import PinnedVariant
from ponder_service.bulk.files.source import quoted

MAX_BYTES = 500_000_000


@dataclass
class PastVariant:
    mode: str
    """With its version, if that was named."""
    model: str | None
    correct: dict[str, bool] = field(default_factory=dict)
    """By the key of each question that was graded."""


def read_precedent(
    given: str,
    backend: Backend,
    name: str,
    questions: Sequence[ExamQuestion],
    variants: Sequence[PinnedVariant],
) -> list[PastVariant]:
    """The newest first. `name` and what follows are those of the eval that is about to run."""
    path = Path(given)
    if path.suffix.lower() == ".json" or ("/" in given and path.exists()):
        past = _from_file(path, questions)
    else:
        own = {variant.key for variant in variants} if given.strip() == name else set()
        if not (past := _from_record(backend, given.strip(), own)):
            raise _refusal(f"there is no eval named {quoted(given)}, and it is no .json file.")
    keys = {question.key for question in questions}
    if not (past := [each for each in past if keys & each.correct.keys()]):
        raise _refusal(f"{quoted(given)} has graded none of these questions.")
    return past


def _from_record(backend: Backend, name: str, own: set[str]) -> list[PastVariant]:
    """An eval's `own` variants come last, so that it is compared with what it was before."""
    found: dict[str, PastVariant] = {}
    for _, job in plan.earlier_jobs(backend, name):
        mark = job.metadata["eval"]
        if "question" in mark:
            new = PastVariant(str(mark.get("mode", job.mode)), job.model)
            past = found.setdefault(str(mark.get("variant")), new)
            if (correct := stored_grade(backend, job)) is not None:
                past.correct.setdefault(str(mark["question"]), correct)
    return [found[key] for key in sorted(found, key=own.__contains__)]


def _from_file(path: Path, questions: Sequence[ExamQuestion]) -> list[PastVariant]:
    text = read_file(path, max_bytes=MAX_BYTES)
    try:
        saved = json.loads(text)
        past = [PastVariant(str(each["mode"]), each["model"]) for each in saved["variants"]]
        rows = saved["results"]
        keys = saved.get("question_keys") or _keys_by_text(rows[:: len(past)], questions)
        for place, variant in enumerate(past):
            for key, row in zip(keys, rows[place :: len(past)], strict=True):
                if isinstance(row["correct"], bool):
                    variant.correct[key] = row["correct"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _refusal(f"{path} is not what `ponder eval --json` prints.") from None
    return past


def _keys_by_text(rows: list[dict[str, Any]], questions: Sequence[ExamQuestion]) -> list[str]:
    """For output that has no keys. A repeated question is paired in its order."""
    column = questions[0].row.query_column
    asked = _numbered([each.row.cells[each.row.query_column] for each in questions])
    keys = {text: question.key for text, question in zip(asked, questions, strict=True)}
    return [keys.get(text, "") for text in _numbered([row.get(column) for row in rows])]


def _numbered(queries: list[Any]) -> list[tuple[str, int]]:
    seen: Counter[str] = Counter()
    numbered = []
    for text in map(json.dumps, queries):
        seen[text] += 1
        numbered.append((text, seen[text]))
    return numbered


def _refusal(cause: str) -> PonderError:
    return PonderError("invalid_request", f"--against: {cause}")

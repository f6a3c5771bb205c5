"""Reads promptfoo's assertions as checks. Whatever would need code or a file is refused."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any

import yaml

from ponder.reasoning.grading import graders
from ponder.records.schemas.json_schema import checked_schema
from ponder.records.text import nested_deeper_than
from ponder.records.tools import as_text
from ponder_service.bulk.eval.marks import checks
from ponder_service.bulk.eval.marks.checks import Check, CodeCheck, JudgeCheck
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.promptfoo import PLACEHOLDER
from ponder_service.bulk.files.rows import Row, Table, is_blank
from ponder_service.bulk.files.source import quoted

MAX_ASSERTIONS = 100
MAX_CHARACTERS = 100_000

_ON_TEXT: dict[str, Callable[[str, str], bool]] = {
    "equals": graders.exact,
    "contains": graders.contains,
    "icontains": graders.icontains,
    "starts-with": graders.starts_with,
    "regex": graders.searches,
}
_ON_LISTS = ("contains-any", "contains-all", "icontains-any", "icontains-all")
_ON_JSON = {"is-json": graders.is_json, "contains-json": graders.contains_json}
_GRADED = (*_ON_TEXT, *_ON_LISTS, *_ON_JSON, "llm-rubric")
_OTHERS = re.compile(
    "javascript|fn|eval|python|ruby|webhook|file|package|similar|classifier|moderation|guardrails"
    "|cost|latency|levenshtein|bleu|gleu|meteor|pi|factuality|human|promptfoo|trajectory"
    "|perplexity(?:-score)?|rouge-.|g-eval|f-score|answer-relevance|conversation-relevance"
    "|finish-reason|select-best|max-score|word-count|skill-used|tool-call-f1|assert-set"
    "|(?:search|agent)-rubric|context-(?:faithfulness|recall|relevance)"
    "|(?:is|contains|model-graded|trace)-[a-z-]+"
)
_WRITTEN = re.compile(
    r"(not-)?([a-z][a-z\d-]*+)(?:\(([\d.]+)\))? ?(:.*)?", re.DOTALL | re.IGNORECASE
)
_LISTS_OBJECTS = re.compile(r"\s*(?:\[\s*\{|-\s+type:)")
_TEMPLATE = re.compile(r"\{\{\s*[^\W\d].*\}\}|\{%.*%\}")
_CHANGE_THE_TEST = ("transform", "contextTransform", "rubricPrompt", "threshold")


def assertion_columns(table: Table) -> list[str]:
    """An `assert` column of other text, as data sets of programs have, is only a column."""
    return [
        name
        for name in table.columns
        if name.strip().lower().startswith("__expected")
        or (
            columns.fold(name) == "assert"
            and any(_is_listed(row.cells.get(name)) for row in table.rows)
        )
    ]


def refuse_stray(cell: Any) -> None:
    """Taken for an expected answer, an assertion would make every right answer wrong."""
    kind, colon, _ = str(cell).strip().removeprefix("not-").partition(":")
    if kind in _GRADED and (colon or kind in _ON_JSON):
        raise ValueError(
            f"holds {quoted(str(cell))}, which is an assertion. Name the column __expected, "
            "or use the grader exact for just that text."
        )


def variables_in(cell: Any) -> set[str]:
    """The columns that its assertions quote."""
    return set(PLACEHOLDER.findall(as_text(cell)))


def read_assertions(column: str, row: Row, judge_model: str | None) -> list[Check]:
    """Raises `ValueError` with the rest of a sentence that begins with the column's name."""
    cell = row.cells.get(column)
    if is_blank(cell):
        return []
    if nested_deeper_than(checks.MAX_JSON_DEPTH, cell) or len(as_text(cell)) > MAX_CHARACTERS:
        raise ValueError(f"is over {MAX_CHARACTERS:,} characters, or nested too deeply.")
    if columns.fold(column) == "assert":
        given = list(_listed(_structure(cell) if isinstance(cell, str) else cell))
    else:
        given = [_from_text(each) for each in (cell if isinstance(cell, list) else [cell])]
    if len(given) > MAX_ASSERTIONS:
        raise ValueError(f"has more than {MAX_ASSERTIONS} assertions.")
    return [_check(kind, _filled_in(value, row), judge_model) for kind, value in given]


def _is_listed(cell: Any) -> bool:
    return isinstance(cell, list | dict) or bool(_LISTS_OBJECTS.match(str(cell)))


def _from_text(cell: Any) -> tuple[str, Any]:
    if not isinstance(cell, str) or not (written := _WRITTEN.fullmatch(cell.strip())):
        return "equals", cell
    negation, name, threshold, rest = (part or "" for part in written.groups())
    kind, value = "llm-rubric" if name == "grade" else name, rest[1:].strip()
    if not (rest or negation or threshold or "-" in name):  # One word, such as "python".
        return "equals", cell
    if kind in _GRADED and negation.islower() == bool(negation):
        if threshold and kind == "llm-rubric":
            raise ValueError("has a threshold, but Ponder's judge gives a verdict and no score.")
        return negation + kind, value
    if _OTHERS.fullmatch(name):
        raise _cannot_grade(name)
    if near := get_close_matches(name.lower(), _GRADED, 1, 0.85):
        raise ValueError(
            f"holds {quoted(cell)}, which is nearly the assertion {near[0]}. "
            "Correct it, or put 'equals: ' before it."
        )
    return "equals", cell


def _listed(given: Any) -> Iterator[tuple[str, Any]]:
    for each in given if isinstance(given, list) else [given]:
        if not (isinstance(each, dict) and isinstance(kind := each.get("type"), str)):
            raise ValueError('must be a list of objects, such as {"type": "equals", "value": "4"}.')
        for key in _CHANGE_THE_TEST:
            if each.get(key) is not None and kind.removeprefix("not-") in (*_GRADED, "assert-set"):
                raise ValueError(f"has an assertion with a {key}, which Ponder cannot apply.")
        if kind == "assert-set":
            yield from _listed(each.get("assert"))
        else:
            yield kind.strip(), each.get("value")


def _check(written: str, value: Any, judge_model: str | None) -> Check:
    kind, negated = written.removeprefix("not-"), written.startswith("not-")
    if kind not in _GRADED:
        raise _cannot_grade(written)
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, str) and each.startswith(("file://", "package:")):
            raise ValueError(f"takes a value from {quoted(each)}. Put the value itself there.")
    if kind == "llm-rubric":
        return JudgeCheck(checks.checked_rubric(value), judge_model, negated=negated)
    passes = _test(kind, value)
    shown = written if is_blank(value) else f"{written}: {as_text(value)}"
    return CodeCheck(written, [shown], lambda answer: passes(answer) != negated)


def _test(kind: str, value: Any) -> Callable[[str], bool]:
    if kind in _ON_JSON:
        schema = None if is_blank(value) else _schema(value)
        return lambda answer: _ON_JSON[kind](answer, schema)
    if kind == "equals" and isinstance(value, dict | list):
        return lambda answer: graders.equals_json(answer, value)
    if kind in _ON_LISTS:
        name, _, how_many = kind.partition("-")
        items = value if isinstance(value, list) else _split(_text(kind, value))
        texts, enough = [_text(kind, each) for each in items], all if how_many == "all" else any
        if not texts:
            raise ValueError(f"has a {kind} with no value.")
        return lambda answer: enough(_ON_TEXT[name](answer, each) for each in texts)
    text = "" if kind == "equals" and value == "" else _text(kind, value)
    if kind == "regex":
        checks.checked_pattern(text)
    return lambda answer: _ON_TEXT[kind](answer, text)


def _text(kind: str, value: Any) -> str:
    if value is None or value == "" or isinstance(value, dict | list):
        raise ValueError(f"has a {kind} that needs text as its value.")
    return as_text(value)


def _split(text: str) -> list[str]:
    """At commas, but for those in double quotes."""
    [items] = csv.reader([" ".join(text.splitlines())], skipinitialspace=True)
    return [each.strip() for each in items if each.strip()]


def _schema(value: Any) -> dict[str, Any]:
    schema = _structure(value) if isinstance(value, str) else value
    if not isinstance(schema, dict):
        raise ValueError("has a JSON assertion whose value is not a JSON Schema.")
    try:
        return checked_schema(schema)
    except ValueError as error:
        raise ValueError(f"has a schema that {error}.") from None


def _structure(text: str) -> Any:
    """JSON, or YAML without aliases, of which a few can stand for gigabytes."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            return json.loads(json.dumps(yaml.safe_load(text), default=str))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        pass
    raise ValueError(f"holds {quoted(text)}, which is neither JSON nor YAML without aliases.")


def _filled_in(value: Any, row: Row) -> Any:
    """With each `{{name}}` replaced by the row's cell of that name."""
    if isinstance(value, list):
        return [_filled_in(each, row) for each in value]
    if not isinstance(value, str) or "{" not in value:
        return value
    if _TEMPLATE.search(PLACEHOLDER.sub("", value)[:2000]):
        raise ValueError(f"holds the template {quoted(value)}. Only {{{{column}}}} is filled in.")
    for name in (names := PLACEHOLDER.findall(value)):
        if row.cells.get(name) is None:
            raise ValueError(f"quotes {{{{{name}}}}}, but the row has no such cell.")
    if sum(len(as_text(row.cells[name])) for name in names) > MAX_CHARACTERS:
        raise ValueError(f"is over {MAX_CHARACTERS:,} characters once it is filled in.")
    return PLACEHOLDER.sub(lambda found: as_text(row.cells[found[1]]), value)


def _cannot_grade(kind: str) -> ValueError:
    return ValueError(
        f"has an assertion of the type {quoted(kind)}, which Ponder cannot grade. "
        f"It grades {', '.join(_GRADED)}, each also with not-."
    )

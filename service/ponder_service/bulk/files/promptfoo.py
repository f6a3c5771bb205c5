"""Reads promptfoo's tests, as far as they need nothing of promptfoo's own engine."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ponder.errors import PonderError
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.rows import as_typed
from ponder_service.bulk.files.source import invalid, quoted

MAX_CHARACTERS = 100_000_000
"""Of all the tests, once the prompt and `defaultTest` have been copied into each."""

_NOT_IN_A_CONFIG = ("scenarios", "extensions", "nunjucksFilters", "redteam")
_NOT_IN_A_TEST = (
    *("$ref", "threshold", "provider", "providers", "prompts"),
    *("providerOutput", "assertScoringFunction"),
)
_NOT_IN_AN_ASSERTION = ("$ref", "transform", "contextTransform", "assert")
_HARMLESS_OPTIONS = ("disableDefaultAsserts", "disableVarExpansion", "provider", "runSerially")
_PARTS = ("vars", "assert", "options")

_REFERENCE = re.compile(r"\s*(?:file://[^\n]*|package:@?[\w/.-]+:[\w.]+)\s*\Z")
PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}")
_MARKUP = re.compile(r"\{[{%#].{0,60}", re.DOTALL)
_NAMED = re.compile(r"\{[{%]-?\s*(?:if\s+|for\s+\w+\s+in\s+)?(\w+)")
_CONVERSATION = re.compile(r'\s*(?:\[\s*\{\s*"(?:role|content)"|- role:)')
_PATH = re.compile(r"\S*[./:*]\w\S*|exec:.*")


def is_config(value: Any, column: str | None) -> bool:
    """A row of a coding benchmark has `tests` too, but beside a query of its own."""
    if not isinstance(value, dict) or not value.keys() & {"tests", "scenarios", "defaultTest"}:
        return False
    names = set(map(columns.fold, [*columns.query_names(column), "messages"]))
    if any(columns.fold(key) in names for key in value if key != "prompts"):
        return False
    tests = value.get("tests")
    if len(value) == 1:  # An object's only list holds rows of any kind.
        return not isinstance(tests, list)
    if isinstance(tests, list) and any(isinstance(each, dict) and is_test(each) for each in tests):
        return True
    has_prompts = isinstance(value.get("prompts"), list)
    return has_prompts or "providers" in value or "defaultTest" in value


def is_test(value: dict[str, Any]) -> bool:
    return "vars" in value or "assert" in value


def refuse_reference(what: str, text: str) -> None:
    if _REFERENCE.match(text):
        raise reference(f"{what}, {quoted(text)},")


def reference(what: str) -> PonderError:
    return _needs_engine(what, "Put what it refers to in its place")


@dataclass
class PromptfooSuite:
    notes: list[str]
    column: str | None
    """The var that is the query, in place of any prompt."""
    is_configured: bool = False
    _defaults: dict[str, Any] = field(default_factory=dict)
    _prompt: str | list[Any] | None = None
    _size_of_copies: int = 0
    _size: int = 0

    def configure(self, config: dict[str, Any]) -> None:
        _refuse_keys(config, _NOT_IN_A_CONFIG, "")
        self.is_configured = True
        self._defaults = _checked(_part(config, "defaultTest", dict), "defaultTest.")
        _part(config, "tests", list)
        self._prompt = None if self.column else _prompt(config.get("prompts"))
        self._size_of_copies = len(json.dumps([self._defaults, self._prompt]))
        if config.get("providers"):
            self._note("The file's providers are not used. --model chooses the model.")

    def read(self, test: dict[str, Any]) -> tuple[dict[str, Any], str | None, set[str]]:
        """The cells, and if there is a prompt, the cell that it made and the vars that it used."""
        self._grow(self._size_of_copies)
        test, defaults = _checked(test, ""), self._defaults
        options = defaults.get("options", {}) | test["options"]
        given = _vars(defaults.get("vars", {}) | test["vars"], options)
        others = {key: value for key, value in (defaults | test).items() if key not in _PARTS}
        cells = {f"test_{key}" if key in given else key: value for key, value in others.items()}
        cells |= given

        query, used = None, set[str]()
        if self._prompt is not None:
            query = "rendered_prompt" if "prompt" in cells else "prompt"
            cells[query] = self._filled(self._prompt, given, used)
        elif self.column is None and sum(not name.startswith("__") for name in given) > 1:
            self._note("There is no prompt, so only the var that is the query reaches a job.")

        inherits = not _is_on(test["options"], "disableDefaultAsserts")
        if assertions := [*(defaults.get("assert", []) if inherits else []), *test["assert"]]:
            cells["assert"] = [self._assertion(each, given) for each in assertions]
        return cells, query, used

    def _assertion(self, assertion: Any, given: dict[str, Any]) -> dict[str, Any]:
        """Keys such as `threshold` stay, so that a grader can honour or refuse them."""
        if isinstance(assertion, dict):
            _refuse_keys(assertion, _NOT_IN_AN_ASSERTION, "assert.")
        if not isinstance(assertion, dict) or not isinstance(assertion.get("type"), str):
            raise invalid("Each assertion must be an object with a 'type'.")
        value = as_typed(assertion.get("value"))
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str):
                refuse_reference("An assertion's value", each)
        return assertion | {"value": self._filled(value, given, set())}

    def _filled(self, template: Any, given: dict[str, Any], used: set[str]) -> Any:
        def fill(found: re.Match[str]) -> str:
            if (value := given.get(name := found[1])) is None:
                raise invalid(f"This test has no var {quoted(name)} to put in {quoted(found[0])}.")
            if not isinstance(value, str):
                value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            used.add(name)
            self._grow(len(value))
            return value.removesuffix("\n")  # As promptfoo does, for the sake of YAML's blocks.

        match template:
            case str():
                _refuse_logic(template)
                return PLACEHOLDER.sub(fill, template)
            case list():
                return [self._filled(each, given, used) for each in template]
            case dict():
                return {key: self._filled(each, given, used) for key, each in template.items()}
        return template

    def _grow(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_CHARACTERS:
            raise invalid(f"The tests come to over {MAX_CHARACTERS:,} characters. Split the file.")

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _prompt(prompts: Any) -> str | list[Any] | None:
    match prompts:
        case None | []:
            return None
        case str(text) | [str(text)] | [{"raw": str(text)}]:
            pass
        case [_, _, *_]:
            raise _needs_engine(f"Comparing {len(prompts)} prompts", "Keep one")
        case _:
            raise _needs_engine("A prompt that is not written out", "Put its text in 'prompts'")
    refuse_reference("The prompt", text)
    if "{{" not in text and _PATH.fullmatch(text):
        raise reference(f"The prompt, {quoted(text)},")
    if not _CONVERSATION.match(text):
        _refuse_logic(text)
        return text
    with suppress(ValueError, RecursionError):
        return list(json.loads(text))
    raise _needs_engine("A conversation that is not valid JSON", "Write it as a JSON list")


def _checked(test: dict[str, Any], prefix: str) -> dict[str, Any]:
    """With each of its parts, even if empty."""
    _refuse_keys(test, _NOT_IN_A_TEST, prefix)
    parts = {key: _part(test, key, list if key == "assert" else dict) for key in _PARTS}
    harmful = [key for key in parts["options"] if key not in _HARMLESS_OPTIONS]
    _refuse_keys(parts["options"], tuple(harmful), f"{prefix}options.")
    return test | parts


def _part(whole: dict[str, Any], key: str, kind: type) -> Any:
    part = whole.get(key) or kind()
    if isinstance(part, str):
        raise reference(f"Reading {quoted(key)} from {quoted(part)}")
    if not isinstance(part, kind):
        raise invalid(f"{quoted(key)} must be {'a list' if kind is list else 'an object'}.")
    return part


def _vars(given: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    _refuse_keys(given, ("$ref",), "vars.")
    for name, value in given.items():
        what = f"The var {quoted(name)}"
        match value:
            case str():
                refuse_reference(what, value)
                # Other braces are text, as in LaTeX or code.
                if any(each in given or each == "env" for each in _NAMED.findall(value)):
                    raise _needs_engine(f"{what}, which is a template,", "Write out its text")
            case [str(), *_] if not _is_on(options, "disableVarExpansion"):
                remedy = "Write a test for each value, or set options.disableVarExpansion"
                raise _needs_engine(f"{what}, a list that stands for several tests,", remedy)
    return {
        name: value if isinstance(value, list) else as_typed(value) for name, value in given.items()
    }


def _is_on(options: dict[str, Any], name: str) -> bool:
    """YAML's `True` has been kept as text."""
    return str(options.get(name)).lower() in ("true", "yes", "on", "1")


def _refuse_logic(template: str) -> None:
    if logic := _MARKUP.search(PLACEHOLDER.sub("…", template)):
        raise _needs_engine(f"The template logic in {quoted(logic[0])}", "Use only plain {{var}}")


def _refuse_keys(given: dict[str, Any], keys: tuple[str, ...], prefix: str) -> None:
    for key in keys:
        if given.get(key) not in (None, [], {}):
            raise _needs_engine(quoted(prefix + key), "Remove it, or write out what it stands for")


def _needs_engine(what: str, remedy: str) -> PonderError:
    return invalid(f"{what} needs promptfoo's own engine. {remedy}.")

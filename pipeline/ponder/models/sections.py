"""Reads a reply that gives its fields as labelled sections in place of JSON."""

import re
from collections.abc import Callable
from textwrap import dedent

_LABEL = re.compile(
    r"""^(?P<indent>[ \t]*)(?P<heading>\#{1,6}[ \t]*)?(?:(?:\d{1,2}[.)]|[-*])[ \t]+)?
    (?P<bold>[*_]{1,2})?(?P<label>[A-Za-z][A-Za-z _-]{0,30}?)[*_]{0,2}[ \t]*
    (?:(?P<colon>[:：])(?(bold)[*_]{0,2})|$)""",
    re.MULTILINE | re.VERBOSE,
)
_ELEMENT = re.compile(r"<(\w{1,30})>(.*?)(?:</\1>|\Z)", re.DOTALL)
_FENCED = re.compile(r"\A```(?:ya?ml|xml|markdown|md|text)?\n(.*)\n```\Z", re.DOTALL)


def sections(text: str, field_for: Callable[[str], str | None]) -> dict[str, str]:
    """Split at `LABEL:`, `**Label**`, `## Label` or `<label>`, where the label names a field."""
    text = _FENCED.sub(r"\1", text.replace("\r\n", "\n").strip())
    return _labelled(text, field_for) or _tagged(text, field_for)


def _labelled(text: str, field_for: Callable[[str], str | None]) -> dict[str, str]:
    labels: dict[str, re.Match[str]] = {}
    for label in _LABEL.finditer(text):
        name = field_for(label["label"])
        marked = label["colon"] or label["heading"] or label["bold"] or label["label"].isupper()
        nested = labels and len(label["indent"]) > len(next(iter(labels.values()))["indent"])
        if name and marked and not nested:
            labels.setdefault(name, label)
    ends = [label.start() for label in labels.values()][1:]
    return {
        name: _unquoted(text[label.end() : end])
        for (name, label), end in zip(labels.items(), [*ends, len(text)], strict=False)
    }


def _tagged(text: str, field_for: Callable[[str], str | None]) -> dict[str, str]:
    found: dict[str, str] = {}
    for label, body in _ELEMENT.findall(text):
        if name := field_for(label):
            items = [item for _, item in _ELEMENT.findall(body)] if body.lstrip()[:1] == "<" else []
            found[name] = "\n".join(items) or dedent(body).strip()
        elif body.count("<") < 200:  # a wrapper, unless it is deep enough to exhaust the stack
            found |= _tagged(body, field_for)
    return found


def _unquoted(body: str) -> str:
    """Remove YAML's block marks and quotes."""
    body = dedent(re.sub(r"\A[ \t]*(?:[|>]-?(?=\n))?", "", body)).strip()
    return re.sub(r'\A"([^"]*)"\Z', r"\1", body)

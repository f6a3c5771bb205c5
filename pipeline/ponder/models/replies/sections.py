"""Reads a reply that gives its fields as labelled sections, YAML or XML, in place of JSON."""

import re
from collections.abc import Callable
from textwrap import dedent
from typing import Any

import yaml

FieldFor = Callable[[str], str | None]

_LONGEST_MARKUP = 100_000

_LABEL = re.compile(
    r"""^(?P<indent>[ \t]*)(?P<heading>\#{1,6}[ \t]*)?(?:(?P<bullet>[-*][ \t]+)|\d{1,2}[.)][ \t]+)?
    (?P<bold>[*_]{1,2})?(?:\d{1,2}[.)][ \t]+)?(?:[^\x00-\x7f\w]{1,3}[ \t]*)?
    (?P<label>[A-Za-z][A-Za-z _-]{0,30}?)[*_]{0,2}[ \t]*
    (?:(?P<colon>[:：])(?(bold)[*_]{0,2})|$)""",
    re.MULTILINE | re.VERBOSE,
)
_ELEMENT = re.compile(r"<(\w{1,30})>(.*?)(?:</\1>|\Z)", re.DOTALL)
_YAML = re.compile(r"([a-z_]+:.*)|(?>.*?```ya?ml\n)(.*?)\n```", re.DOTALL)
_FENCED = re.compile(r"\A```\w*\n(.*)\n```\Z", re.DOTALL)


def sections(text: str, field_for: FieldFor) -> dict[str, str]:
    """Split at `LABEL:`, `**Label**` or `## Label`, where the label names a field."""
    text = _FENCED.sub(r"\1", text.replace("\r\n", "\n").strip())
    labels: dict[str, re.Match[str]] = {}
    for label in _LABEL.finditer(text):
        first = next(iter(labels.values()), label)
        inside_a_section = len(label["indent"]) > len(first["indent"]) or (
            label["bullet"] and not first["bullet"]
        )
        marked = label["colon"] or label["heading"] or label["bold"] or label["label"].isupper()
        if marked and not inside_a_section and (name := field_for(label["label"])):
            labels.setdefault(name, label)
    ends = [label.start() for label in labels.values()][1:]
    return {
        name: dedent(text[label.end() : end].lstrip(" \t")).strip().removesuffix("\n---").strip()
        for (name, label), end in zip(labels.items(), [*ends, len(text)], strict=False)
    }


def markup(text: str) -> list[Any]:
    """The text's value as YAML, or else as XML, if it is either."""
    if len(text) > _LONGEST_MARKUP:
        return []
    document = _YAML.match(text.replace("\r\n", "\n"))
    # Anchors are refused, because a few lines of them can expand without limit.
    if document and not re.search(r"&\w", source := document[1] or document[2] or ""):
        try:
            return [yaml.load(source, yaml.BaseLoader)]
        except yaml.YAMLError:
            return []
    return [_elements(text[text.index("<") :])] if _ELEMENT.search(text) else []


def _elements(body: str) -> Any:
    children = _ELEMENT.findall(body) if body.lstrip().startswith("<") else []
    if not children:
        return dedent(body).strip()
    values = [_elements(inner) for _, inner in children]
    names = [name for name, _ in children]
    listed = len(set(names)) == 1 and (len(names) > 1 or names[0] in ("item", "li"))
    return values if listed else dict(zip(names, values, strict=True))

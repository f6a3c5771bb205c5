"""Reads the answer that a person has typed to a strategy's question."""

import json
from contextlib import suppress
from typing import Any

from ponder.records.job import Wait
from ponder.records.schemas.json_schema import violation

_IN_JSON = {"yes": "true", "true": "true", "no": "false", "false": "false"}


def answer_in(text: str, wait: Wait) -> Any:
    """The text itself, unless the question's schema wants something else and the text is JSON."""
    if wait.answer_schema and violation(wait.answer_schema, text):
        with suppress(ValueError, RecursionError):
            return json.loads(_IN_JSON.get(text.strip().lower(), text))
    return text

"""Names a question by its content. The names are stored, so their spelling must never change."""

import hashlib
import json
from collections.abc import Sequence

from ponder.reasoning.move import Exchange
from ponder.reasoning.prompts import Prompt
from ponder.records.lasting import of_each
from ponder.records.text import json_list

_spelled = json.JSONEncoder(sort_keys=True, default=str).encode


def digest_of(asked: object) -> str:
    return _digest(_spelled(asked))


def digest_of_prompt(before: Sequence[object], prompt: Prompt, after: Sequence[object]) -> str:
    """That of a list with the prompt's records in its middle. A long trail is not spelt again."""
    records = [_spelled(each.model_dump()) for each in (*prompt.turns(), *prompt.tools)]
    records += of_each(_spelled_exchange, prompt.trail)
    return _digest(json_list([*map(_spelled, before), json_list(records), *map(_spelled, after)]))


def _spelled_exchange(exchange: Exchange) -> str:
    return _spelled(exchange.model_dump())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]

"""Calls and prompt tokens of each mode, and the share of them that a provider could cache."""

import json
import operator
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ponder.models.library import litellm
from ponder.testing import ModelRequest
from speed.bench import Bench
from speed.report import Figure
from speed.scenario import Scenario
from speed.site import BenchSite

MODES = "plain quick deliberate react program vote tot reflexion multi-agent".split()  # noqa: SIM905


def measure(bench: Bench) -> Iterator[Figure]:
    """The script is fixed, so one run gives what any number would."""
    with Scenario() as scenario, BenchSite(bench, scenario.url) as site:
        site.start_workers()
        site.spawn_api()
        client = site.client()
        played = {mode: scenario.play(client, mode) for mode in MODES}
    for mode, requests in played.items():
        last = [[*_tokens(r, "tools", "messages", "response_format")] for r in requests]
        first = [[*_tokens(r, "tools", "response_format", "messages")] for r in requests]
        yield Figure(f"`{mode}`, calls", [len(requests)], "{:.0f}")
        yield Figure(f"`{mode}`, prompt tokens", [sum(map(len, last))], "{:,.0f}")
        yield Figure(f"`{mode}`, repeated prefix, schema last", [_repeated(last)], "{:.0%}")
        yield Figure(f"`{mode}`, repeated prefix, schema first", [_repeated(first)], "{:.0%}")


def _tokens(request: ModelRequest, *fields: str) -> Iterator[int]:
    for field in fields:
        if field == "messages":
            for message in request.body[field]:
                calls = json.dumps(message["tool_calls"]) if message.get("tool_calls") else ""
                text = f"{message['role']}: {message.get('content') or ''}{calls}\n"
                yield from litellm().encode(text=text)
        elif value := request.body.get(field):
            yield from litellm().encode(text=json.dumps(value, separators=(",", ":")))


def _repeated(prompts: Sequence[list[int]]) -> float:
    """The share of tokens that lie in the longest beginning shared with some earlier prompt."""
    shared = [
        max((_shared(prompt, earlier) for earlier in prompts[:place]), default=0)
        for place, prompt in enumerate(prompts)
    ]
    return sum(shared) / sum(map(len, prompts))


def _shared(one: list[int], other: list[int]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))

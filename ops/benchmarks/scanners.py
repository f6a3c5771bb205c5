"""Whether any reader of users' or models' text takes time that grows faster than the text.

Each text is pumped to a quarter of its reader's limit, and to all of it. Linear growth is 4.
Exits with 1 if one grows faster. Usage: python ops/benchmarks/scanners.py [READER...]
"""

import gc
import json
import math
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ponder import assess_complexity
from ponder.errors import PonderError, suggestion
from ponder.models.library import first_tokens, litellm
from ponder.models.replies.fragments import Fragments
from ponder.models.replies.reader import MAX_REPLY_CHARACTERS as REPLY
from ponder.models.replies.reader import read_reply
from ponder.reasoning.grading.matching.answers import matches
from ponder.reasoning.grading.validator import Trace, validate
from ponder.reasoning.move import MoveReply
from ponder.reasoning.plans.draft import Draft
from ponder.reasoning.plans.reply import ToolPlanReply
from ponder.reasoning.stages.deliberation.answer import AnswerReply, cited_number
from ponder.reasoning.stages.deliberation.thought import ThoughtReply
from ponder.reasoning.stages.output import reply_under
from ponder.reasoning.stages.program import code_in
from ponder.records.request import MAX_CHARACTERS as QUERY
from ponder.records.request import Task
from ponder.records.schemas.json_schema import MAX_SCHEMA_CHARACTERS as SCHEMA
from ponder.records.schemas.json_schema import checked_schema, violation
from ponder.records.schemas.parameters import fit_arguments, parameters_schema
from ponder.records.tools import ToolInfo
from ponder.redaction import scrubbed
from ponder.tools.sandbox.pool import MAX_CODE_CHARACTERS
from ponder.tools.sandbox.program import WatchedProgram
from ponder.tools.sql.postgres import _only_statement
from ponder.tools.sql.query import MAX_QUERY_CHARACTERS
from ponder_service.bulk.eval.marks.expected import accepted_answers
from ponder_service.bulk.files.reader import read_table
from ponder_service.bulk.files.source import MAX_BYTES
from ponder_service.terminal import spreadsheet_cell

MOST_GROWTH = 8
LEAST_SECONDS = 0.2
"""Anything quicker at its limit does no harm, and is too brief to compare."""
MOST_SECONDS = 60

MARKS = "«\u0301\u0316»"
STEPS = "".join(f'{{"id": "{number}", "description": "d"}},' for number in range(199))
PLAN = f'{{"goal": "g", "steps": [{STEPS}{{"description": "d", '
TOOL = ToolInfo(
    name="find", description="", parameters={}, kind="python", safety="read", approval=False
)


def reply(shape: Any) -> Callable[[str], object]:
    return partial(read_reply, finish_reason="stop", shape=shape)


def relay(text: str) -> None:
    fragments = Fragments(may_be_prose=True)
    for start in range(0, len(text), 100):
        fragments.append(text[start : start + 100])
        fragments.answer()


def plan(text: str) -> object:
    return Draft(read_reply(text, "stop", ToolPlanReply), [TOOL], []).defects


def grade(text: str) -> object:
    return [matches(text, expected) for expected in ("7", "B", "yes", "Paris")]


def rules(text: str) -> object:
    return validate(Trace(task=Task(query="?"), path=[], answer=text, max_unsupported_claims=0))


def arguments(text: str) -> object:
    schema = parameters_schema(json.loads(text))
    return fit_arguments(schema, dict.fromkeys(schema["properties"], "1"))


def table(name: str, text: str) -> object:
    with TemporaryDirectory() as folder:
        Path(folder, name).write_text(text, "utf-8")
        return read_table(Path(folder, name))


# What stands between « and » is repeated, with each № in it as a new number.
READERS: dict[str, tuple[Callable[[str], object], int, list[str]]] = {
    "relay": (relay, REPLY, ["Final Answer: a« »b", "Final Answer: «a »", '{"answer": "«\\n»']),
    "reply": (
        reply(ThoughtReply),
        REPLY,
        [
            *('a «{\\"»', "a «{a:»", "«{a: 1}»", "a {a: «/* »", "a «{# \n»", "« »a", "«<a>»"),
            *('{"reasoning": «9»}', '{"reasoning": "a", "approaches": "- a«\\n b»"}'),
            *('{"a": [«"{a:{a:{a:",»1]}', "«Reasoning:\n»", '«{"a": "b"c", »}'),
        ],
    ),
    "repair": (
        reply(ThoughtReply),
        99_000,
        [
            '{"«:»"}',
            '{a: "x«a:{»"]}',
            '{a: "«b" »"}',
            "{a: [«b »]}",
            "{«a »: 1}",
            '{a: "«\\"»", b}',
            "{a: «/* »}",
            "{«a:,»}",
        ],
    ),
    "markup": (reply(ThoughtReply), 99_000, ["«a```yaml\n»", "a: «[»", "a:\n«- b\n»", "«<a>»"]),
    "prose": (reply(AnswerReply), REPLY, ["«a »", '"answer": «{\\"»', "Answer: «\n »a"]),
    "output": (
        reply(reply_under('{"pattern": "^a"}')),
        REPLY,
        ['«```\n"b"```»', '«"»', "«a```a\n»"],
    ),
    "move": (
        reply(MoveReply),
        REPLY,
        [
            "«Action: a[b]\n»",
            "Action: a(«1,»)",
            "«Thought: »",
            "}« »a",
            "«Action: {a:\n»",
            "Action: ```«\n»a",
        ],
    ),
    "plan": (
        plan,
        REPLY,
        [
            PLAN + '"dependencies": [«"a№",»"1"]}]}',
            PLAN + '"id": "«a»", "parameters": {"a": "«$b$»"}}]}',
            PLAN + '"parameters": {"a": 1}, "action": "«_»!"}]}',
            PLAN + '"parameters": {"a": "«$1.a»"}, "tool": "find"}]}',
        ],
    ),
    "citation": (cited_number, REPLY, ["1«a»1"]),
    "program": (code_in, REPLY, ["```«a»", "```« »", "«```\n»", "«<code>»", "```\n«` »a"]),
    "sandbox": (partial(WatchedProgram, trace=True), MAX_CODE_CHARACTERS, ["«é;»", "«a=1\n»"]),
    "sql": (_only_statement, MAX_QUERY_CHARACTERS, ["«$a№$»", "«/*»", "«e'\\»", "«;»"]),
    "grade": (grade, REPLY, ["«9»", "« »a", "«\\boxed{»", "«(»", "«*a»", MARKS]),
    "rules": (rules, REPLY, ["«1,»", "1.« »a", "«!»"]),
    "complexity": (assess_complexity, QUERY, [",« »a", "«analy»", f"a{MARKS}"]),
    "tokens": (partial(first_tokens, count=9), REPLY, ["«a»", "« »a"]),
    "window": (lambda text: litellm().token_counter(text=text), REPLY, ["«a»", "« »a"]),
    "schema": (
        lambda text: checked_schema(json.loads(text)),
        SCHEMA - 1000,
        ['{"allOf": [«{"pattern": "\\\\p{L}{99}№"}, »{}]}', '{"pattern": "(?i)«\\\\p{Any}»"}'],
    ),
    "pattern": (partial(violation, {"pattern": "^(a|a)*\\1b"}), REPLY, ["«a»"]),
    "unique": (
        lambda text: violation({"uniqueItems": True}, json.loads(text)),
        REPLY,
        [f"[«{10**24}№,»1]"],
    ),
    "parameters": (arguments, QUERY, ['{"properties": {«"№":{"required":true},»"a": {}}}']),
    "references": (
        arguments,
        SCHEMA - 1000,
        [
            '{"$defs": {"a": {"anyOf": [«{"$ref": "#/$defs/a"}, »{}]}}, '
            '"properties": {«"№": {"$ref": "#/$defs/a"}, »"a": {}}}'
        ],
    ),
    "suggestion": (lambda text: suggestion(text, ["find"]), REPLY, ["«fi»"]),
    "redaction": (scrubbed, REPLY, ["«://a:»", "«sk-»"]),
    "cell": (spreadsheet_cell, REPLY, ["« »a", ';«"»']),
    "expected": (accepted_answers, REPLY, ["«1,»", "«a|»", "«#»a"]),
    "csv": (partial(table, "a.csv"), MAX_BYTES // 10, ['query\n"«""»', f"query,mode\na,{MARKS}"]),
    "json": (partial(table, "a.json"), MAX_BYTES // 10, ["«[] »", f'{{"{MARKS}": 1}}', "«#\t»"]),
    "text": (partial(table, "a.txt"), MAX_BYTES // 10, ['["«" »', "« »a", "```\n«a»"]),
}


def pumped(form: str, size: int) -> str:
    parts = form.replace("»", "«").split("«")
    room = (size - len(form)) // len(parts[1::2])
    for at in range(1, len(parts), 2):
        times = room // len(parts[at].replace("№", "000000"))
        parts[at] = "".join(parts[at].replace("№", f"{n:06}") for n in range(times))
    return "".join(parts)


class TooSlow(BaseException):
    """No reader catches it."""


def give_up(*_: object) -> None:
    raise TooSlow


def cpu() -> float:
    return time.process_time() + sum(os.times()[2:4])


def seconds(read: Callable[[str], object], text: str) -> float:
    """Of CPU. To refuse the text is as good as to read it."""
    signal.signal(signal.SIGALRM, give_up)
    gc.freeze()  # A collection of all that is loaded would pass for growth.
    start = cpu()
    signal.alarm(MOST_SECONDS)
    try:
        with suppress(PonderError, ValueError):
            read(text)
    except TooSlow:
        return math.inf
    signal.alarm(0)
    return cpu() - start


def main(names: list[str]) -> int:
    faults = 0
    for name in names or READERS:
        read, limit, forms = READERS[name]
        for form in forms:
            _, short, long = (seconds(read, pumped(form, limit // n)) for n in (40, 4, 1))
            grows = long > max(MOST_GROWTH * short, LEAST_SECONDS) or long == math.inf
            faults += grows
            figures = f"{short:7.3f} s {long:7.3f} s {long / short:5.1f}×"
            print(f"{name:11}{figures} {'GROWS' if grows else '':6}{form[-60:]!r}", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

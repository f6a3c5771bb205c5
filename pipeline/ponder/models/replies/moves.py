"""Reads a turn of ReAct from native tool calls, labelled text or JSON."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ponder.models.replies.scanner import FENCED, scan

_NAMES = r"(?P<label>Thought|Action[ _]?Input|Action|Final[ _]?Answer|Observation|Confidence)"
_END = r"[ \t]?\d{0,3}[*_]{0,2}[ \t]?[:：][*_]{0,2}"
_LABEL = re.compile(rf"(?im:^[ \t>#*_-]{{0,12}}{_NAMES.replace('Final', '(?:Final)?')}{_END})")
_INLINE_LABEL = re.compile(rf"(?<!\w)[*_]{{0,2}}{_NAMES}{_END}")
_INLINE_INPUT = re.compile(r"[*_]{0,2}Action Input[*_]{0,2}:[*_]{0,2}")
_CONFIDENCE = re.compile(r"(?i:\n[ \t*_]{0,4}Confidence[*_]{0,2}:[*_]{0,2})([^\n]{1,40})\Z")
_CALL = re.compile(r"""[\s`*"']*+(?P<name>[\w.-]+(?: Answer)?)[`*"']*+(?P<rest>.*)""", re.DOTALL)
_FENCE = re.compile(rf"{FENCED}|`([^`\n]*)`\Z")
_OPENS_AS_JSON = re.compile(r"\s*+(?:<tool_call>|```\w*)?\s*+\[?\s*+\{")
_MEANT_AS_A_MOVE = re.compile(
    r"<tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>"
    rf"|\A\W{{0,12}}(?:Thought|Action){_END}|(?:Action Input|Final Answer){_END}"
    rf"|\nAction{_END}\s*[\w.-]+[\[(][^\n]*[\])]\Z|\nAction \d+:"
)
_NO_ACTION = re.compile(r"\W*(?:(?:none|null|n/?a|no (?:action|tool))\b.*)?", re.I | re.DOTALL)
_FINISH = re.compile(r"finish|final[ _]?answer", re.IGNORECASE)
_ARGUMENT_KEYS = ("action_input", "arguments", "args", "parameters", "input", "tool_input")
_LONGEST_CALL = 100_000


@dataclass
class Reading:
    thought: Any = None
    actions: list[dict[str, Any]] = field(default_factory=list)
    answer: Any = None
    confidence: Any = None
    whole: bool = False
    """Whether the text goes on past the move, so that a cut at its end has cost nothing."""

    @property
    def moves(self) -> bool:
        return bool(self.actions) or self.answer is not None

    def act(self, name: str, arguments: Any) -> None:
        if _FINISH.fullmatch(name):
            sole = isinstance(arguments, dict) and len(arguments) == 1
            self.answer = next(iter(arguments.values())) if sole else arguments
        else:
            self.actions.append({"tool": name, "arguments": _arguments(arguments)})


def read_move(reply: str) -> Reading:
    with suppress(ValueError):
        match json.loads(reply):
            case {"content": str(content), "tool_calls": list(calls)}:
                return _native(content, calls)
    return _written(reply)


def _native(content: str, calls: list[Any]) -> Reading:
    """Given native tools, a model answers by calling none."""
    found = scan(content)
    if calls:
        actions = [
            {"tool": call.get("name") or "", "arguments": _arguments(call.get("arguments"))}
            for call in calls
            if isinstance(call, dict)
        ]
        return Reading(found.text.strip() or None, actions)
    # Such an answer is free prose, which may quote labels and JSON of its own.
    text = found.text.strip()
    if found.still_thinking or _MEANT_AS_A_MOVE.search(text):
        return _written(content)
    if any(map(_is_a_move, _objects(found.values))) and _is_all_json(text):
        return _as_json(found.values)
    return (
        Reading() if found.unclosed and _OPENS_AS_JSON.match(text) else _answering(Reading(), text)
    )


def _is_a_move(fields: dict[str, Any]) -> bool:
    calls = fields.keys() & {"action", "tool", "name"} and fields.keys() & {*_ARGUMENT_KEYS}
    return bool(calls) or "final_answer" in fields


def _is_all_json(text: str) -> bool:
    """Or ends in it. A sentence that goes on after an object only mentions it."""
    return bool(_OPENS_AS_JSON.match(text) or re.search(r"[}\]]\s*(?:```|</\w+>)?\Z", text.strip()))


def _written(reply: str) -> Reading:
    found = scan(reply)
    if found.still_thinking:
        return Reading()
    values = found.values if _is_all_json(found.text) else []
    for reading in (_labelled(found.text, _LABEL), _as_json(values)):
        if reading.moves:
            return reading
    return _labelled(found.text, _INLINE_LABEL)


def _labelled(text: str, pattern: re.Pattern[str]) -> Reading:
    """Whatever follows the first actions is the model imagining their results."""
    labels = [(re.sub(r"\W|_|final", "", m["label"].lower()), m) for m in pattern.finditer(text)]
    starts = [label.start() for _, label in labels] + [len(text)]
    bodies = [text[m.end() : end].strip() for (_, m), end in zip(labels, starts[1:], strict=True)]
    reading = Reading(text[: starts[0]].strip() or None)
    for place, (name, label) in enumerate(labels):
        if reading.moves and name not in ("action", "actioninput", "confidence"):
            reading.whole = True
            break
        if name == "thought":
            reading.thought = bodies[place]
        elif name == "confidence":
            reading.confidence = bodies[place]
        elif name == "answer":
            return _answering(reading, text[label.end() :])
        elif name == "action" and not _NO_ACTION.fullmatch(bodies[place]):
            has_input = [name for name, _ in labels[place + 1 : place + 2]] == ["actioninput"]
            _take_action(reading, bodies[place], bodies[place + 1] if has_input else None)
    return reading


def _answering(reading: Reading, text: str) -> Reading:
    text = text.strip()
    if stated := _CONFIDENCE.search(text):
        text, reading.confidence = text[: stated.start()], stated[1]
    reading.answer = text or None
    return reading


def _take_action(reading: Reading, action: str, given: str | None) -> None:
    if given is None and (inline := _INLINE_INPUT.search(action)):
        action, given = action[: inline.start()], action[inline.end() :]
    if re.match(r"(?:```\w*\s*+)?\[?\s*\{", action):
        blob = _as_json(scan(action).values)
        reading.actions += blob.actions
        reading.answer = blob.answer
    elif call := _CALL.match(action):
        rest = call["rest"].strip()
        if given is not None:
            reading.act(call["name"], _unfenced(given.strip()))
        elif rest.startswith("[") and "]" in rest:
            reading.act(call["name"], rest[1 : _closing(rest, "]")])
        elif rest.startswith("(") and ")" in rest:
            reading.act(call["name"], _call_arguments(rest[1 : _closing(rest, ")")]))
        elif not rest or rest.startswith(("{", "```", ":")):
            reading.act(call["name"], _unfenced(rest.removeprefix(":").strip()))


def _closing(text: str, bracket: str) -> int:
    """The last on the first line, if it has one: later lines may be prose with its own."""
    return place if (place := text.partition("\n")[0].rfind(bracket)) > 0 else text.rfind(bracket)


def _unfenced(text: str) -> str:
    fenced = _FENCE.match(text)
    return (fenced[1] or fenced[2] or "") if fenced else text


def _call_arguments(text: str) -> Any:
    """From between the brackets of `find(order="7")` or `find("7")`."""
    with suppress(ValueError, SyntaxError, TypeError, MemoryError):
        match ast.parse(f"f({text})" if len(text) < _LONGEST_CALL else "", mode="eval").body:
            case ast.Call(args=[], keywords=keywords):
                given = {keyword.arg: _literal(keyword.value) for keyword in keywords}
                return json.loads(json.dumps(given))
            case ast.Call(args=[ast.Constant(str(sole))], keywords=[]):
                return sole
            case ast.Call(args=[_, _, *_]) | ast.Call(keywords=[_, *_]):
                return f"{{{text}"  # Arguments with no names, which stay text and are refused.
    return text


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return {"true": True, "false": False, "null": None}.get(node.id, node.id)
    return ast.literal_eval(node)


def _arguments(given: Any) -> dict[str, Any] | str:
    """An object, or else text. An object that never closes stays text, for the tool to refuse."""
    if not isinstance(given, str):
        return given if isinstance(given, dict) else "" if given is None else json.dumps(given)
    text = given.strip()
    with suppress(ValueError):
        if isinstance(value := json.loads(text, strict=False), dict | str | None):
            return _arguments(value)
    if text.startswith("{") and (values := scan(text).values) and isinstance(values[0], dict):
        return values[0]
    return "" if text in ("None", "N/A") else text


def _as_json(values: list[Any]) -> Reading:
    reading = Reading()
    for fields in _objects(values):
        name = fields.get("action") or fields.get("tool")
        key = next((key for key in _ARGUMENT_KEYS if key in fields), None)
        name = name or (fields.get("name") if key else None)
        reading.thought = fields.get("thought", reading.thought)
        reading.confidence = fields.get("confidence", reading.confidence)
        if isinstance(name, str) and not _NO_ACTION.fullmatch(name):
            reading.act(name, fields[key] if key else {})
        elif not reading.moves:
            reading.answer = fields.get("final_answer", fields.get("answer"))
    return reading


def _objects(values: list[Any]) -> Iterator[dict[str, Any]]:
    for value in values:
        if isinstance(value, dict):
            fields = {re.sub(r"\W", "_", key.lower()): item for key, item in value.items()}
            yield fields
            for key in ("function", "action", "actions", "tool_calls"):
                inner = fields.get(key)
                yield from _objects(inner if isinstance(inner, list) else [inner])

"""BFCL's schemas as tools that the caller runs, and its expected calls as a model's own."""

from collections import Counter
from typing import Any

from ponder.errors import PonderError
from ponder.reasoning.move import MAX_PARALLEL_ACTIONS
from ponder.records.request import Request
from ponder.testing import ModelRequest, ToolCalls
from ponder.testing.model import Script
from replays.bench import ReplayBench
from replays.case import Case, CaseCall, Played, Row
from replays.report import ReplayReport

_MAY_BE_LEFT_OUT = ""


class _Conversation:
    """The first turn makes the expected calls. Later ones try the other accepted values."""

    def __init__(self, row: Row) -> None:
        self.row = row
        spellings = [
            [CaseCall(tool, arguments) for arguments in _spellings(accepted)]
            for expected in row["expected_calls"]
            for tool, accepted in expected.items()
        ]
        first = _distinct([each[0] for each in spellings])
        others = _distinct([call for each in spellings for call in each if call not in first])
        most = MAX_PARALLEL_ACTIONS
        self.turns = [first, *(others[at : at + most] for at in range(0, len(others), most))]
        self.request = {
            "messages": row["messages"],
            "mode": "react",
            "model": "native",
            "tools": row["tools"],
        }

    def reply(self, request: ModelRequest) -> Script:
        turn = int(request.stage.rpartition(".")[2])
        if turn > len(self.turns):
            return "Done."
        # A model knows a tool by the name that it was offered under, which has no dots.
        offered = zip(self.row["tools"], request.body["tools"], strict=True)
        names = {tool["name"]: wire["function"]["name"] for tool, wire in offered}
        return ToolCalls(*((names[tool], given) for tool, given in self.turns[turn - 1]))


def replay(rows: list[Row], bench: ReplayBench) -> ReplayReport:
    report, accepted = ReplayReport(), []
    for conversation in map(_Conversation, rows):
        row = conversation.row
        report.figures["schemas"] += len(row["tools"])
        try:
            Request.parse(conversation.request)
        except PonderError as error:
            report.faults.append(f"{row['id']}: {error.message}")
        else:
            report.figures["schemas: registered"] += len(row["tools"])
            accepted.append(conversation)
    cases = [Case(each.request, {"react": each.reply}) for each in accepted]
    for conversation, played in zip(accepted, bench.play(cases), strict=True):
        _judge(conversation, played, report)
    return report


def _judge(conversation: _Conversation, played: Played, report: ReplayReport) -> None:
    id, turn = conversation.row["id"], 0
    valid, refused = Counter[int](), 0
    for step in played.steps:
        turn = step.data.get("turn", turn)
        if step.type != "tool_result" or step.is_model_call:
            continue
        if code := step.data.get("error_code"):
            refused += 1
            found = report.notes if code == "invalid_arguments" else report.faults
            found.append(f"{id}, turn {turn}: {step.content.partition('. Its schema')[0]}")
        else:
            valid[turn] += 1
    first = conversation.turns[0]
    asked = [call for calls in conversation.turns for call in calls]
    mended = [call for call in played.calls if call not in asked]
    report.figures.update(
        {
            "expected calls": len(first),
            "expected calls: valid": valid[1],
            "other accepted spellings": len(asked) - len(first),
            "other accepted spellings: valid": valid.total() - valid[1],
            "valid calls that were mended on the way": len(mended),
        }
    )
    report.notes += [f"{id}: mended to {tool}({arguments})" for tool, arguments in mended]
    if played.job.status != "completed":
        report.faults.append(f"{id}: {played.ending}")
    elif not len(played.calls) == valid.total() == len(asked) - refused:
        report.faults.append(f"{id}: of {len(asked)} calls, {len(played.calls)} reached the caller")


def _spellings(accepted: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Enough sets of arguments to use each accepted value once. The first leaves out the least."""
    choices = {
        name: sorted(
            (each for value in values for each in _forms(value)),
            key=lambda value: value == _MAY_BE_LEFT_OUT,
        )
        for name, values in accepted.items()
    }
    picks = [
        {name: values[at if at < len(values) else 0] for name, values in choices.items() if values}
        for at in range(max(map(len, choices.values()), default=1))
    ]
    return [{k: v for k, v in pick.items() if v != _MAY_BE_LEFT_OUT} for pick in picks]


def _forms(value: Any) -> list[Any]:
    """An object among the accepted values lists accepted values for its own keys."""
    return list(_spellings(value)) if isinstance(value, dict) else [value]


def _distinct(calls: list[CaseCall]) -> list[CaseCall]:
    return [call for at, call in enumerate(calls) if call not in calls[:at]]

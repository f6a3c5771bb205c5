"""NESTFUL's plans of nested calls, as the planner's reply in mode `quick`.

What each tool should receive is worked out here, with none of Ponder's code for references.
"""

import hashlib
import json
import re
from collections import Counter
from typing import Any

from ponder.records.schemas.parameters import fit_arguments, parameters_schema, require_valid
from replays.bench import ReplayBench
from replays.case import Case, CaseCall, Played, Row
from replays.report import ReplayReport

_REFERENCE = re.compile(r"\$(var\d+)([^$]*)\$")
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object")

Path = list[str | int]


class _Plan:
    def __init__(self, row: Row, tools: dict[str, Row]) -> None:
        self.row, self.tools = row, tools
        tool_of = {step["id"]: step["tool"] for step in row["steps"]}
        written = json.dumps([row["steps"], row["result"]], ensure_ascii=False)
        self.paths = [(tool_of.get(id), _path(rest)) for id, rest in _REFERENCE.findall(written)]

    def case(self) -> Case:
        """With no `depends_on`, Ponder has to find the order from the references."""
        row = self.row
        steps = [{key: step[key] for key in ("id", "tool", "arguments")} for step in row["steps"]]
        reply = {"goal": row["query"], "steps": steps, "result": row["result"]}
        request = {
            "query": row["query"],
            "mode": "quick",
            "tools": list(self.tools),
            "options": {"max_replans": 0},
        }
        return Case(request, {"planner": lambda _: reply}, self.output)

    def output(self, call: CaseCall) -> Any:
        """Each leaf holds a digest of the call, so it can only have come from that call."""
        digest = hashlib.sha256(_key(call).encode()).hexdigest()[:8]
        paths: list[Path] = [[name] for name in self.tools[call.tool]["outputs"]]
        return _tree([*paths, *(path for tool, path in self.paths if tool == call.tool)], digest)

    def fault(self, played: Played) -> str | None:
        """How the run departs from the plan, if it does."""
        if played.job.result is None:
            return played.ending
        calls: dict[str, CaseCall] = {}
        results: dict[str, Any] = {}
        for step in self.row["steps"]:
            calls[step["id"]] = CaseCall(step["tool"], _filled(step["arguments"], results))
            results[step["id"]] = self.output(calls[step["id"]])
        arrived = [_key(call) for call in played.calls]
        if Counter(arrived) != Counter(map(_key, calls.values())):
            return f"the tools received {played.calls}, and not {list(calls.values())}"
        place = {id: arrived.index(_key(call)) for id, call in calls.items()}
        for step in self.row["steps"]:
            if any(place[id] > place[step["id"]] for id in step["depends_on"]):
                return f"{step['id']} ran before a step that it depends on"
        outputs = played.job.result.model_dump()["outputs"]
        return None if outputs == _filled(self.row["result"], results) else f"it gave {outputs}"

    def breaks_a_type(self) -> bool:
        """Whether the executor would refuse a literal argument, were the tools' types enforced."""
        for step in self.row["steps"]:
            declared = self.tools[step["tool"]]["parameters"]
            types = {name: each.get("type", "").lower() for name, each in declared.items()}
            typed = {name: {"type": type} for name, type in types.items() if type in _JSON_TYPES}
            schema = parameters_schema({"properties": typed})
            given = step["arguments"]
            literal = {name: given[name] for name in given if "$var" not in str(given[name])}
            try:
                require_valid(schema, fit_arguments(schema, literal))
            except ValueError:
                return True
        return False


def replay(rows: list[Row], bench: ReplayBench) -> ReplayReport:
    tools = bench.rows("plans_nestful_tools")
    tables = {
        tool["name"]: bench.http_tool(
            tool["name"], description=tool["description"], parameters=_schema(tool)
        )
        for tool in tools
    }
    plans = [_Plan(row, {t["name"]: t for t in tools if t["set"] == row["set"]}) for row in rows]
    report = ReplayReport()
    for plan, played in zip(plans, bench.play([p.case() for p in plans], tables), strict=True):
        _judge(plan, played, report)
    report.figures = Counter(dict(sorted(report.figures.items())))
    return report


def _judge(plan: _Plan, played: Played, report: ReplayReport) -> None:
    row = plan.row
    lacks_an_argument = "missing_required_argument" in row["argument_defects"]
    if row["structure_defects"] or lacks_an_argument:
        group = "structure defect" if row["structure_defects"] else "missing argument"
        caught = played.ending.startswith("reply_unsound") and not played.calls
        outcome = "caught before any tool ran"
        fault = None if caught else f"{len(played.calls)} tools ran, and then {played.ending}"
    else:
        group = "only unknown arguments" if row["argument_defects"] else "no defect"
        outcome, fault = "ran in order, with references resolved", plan.fault(played)
        if not row["argument_defects"] and plan.breaks_a_type():
            report.figures[f"{group}: with a literal that breaks its declared type"] += 1
    report.figures[group] += 1
    report.figures[f"{group}: {outcome}"] += fault is None
    if fault:
        report.faults.append(f"{row['id']} ({group}): {fault}")


def _schema(tool: Row) -> dict[str, Any]:
    """Names, and which are required: all that the data's defect lists were computed from."""
    declared = tool["parameters"]
    return {
        "properties": {name: {} for name in declared},
        "required": [name for name in declared if declared[name].get("required")],
    }


def _key(call: CaseCall) -> str:
    return json.dumps(call, sort_keys=True)


def _path(written: str) -> Path:
    return [key or int(index) for key, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", written)]


def _tree(paths: list[Path], label: str) -> Any:
    """The smallest value that has every one of these paths."""
    heads = dict.fromkeys(path[0] for path in paths if path)
    if not heads:
        return label

    def branch(head: str | int) -> Any:
        return _tree([path[1:] for path in paths if path[:1] == [head]], f"{label}/{head}")

    if indices := [head for head in heads if isinstance(head, int)]:
        return [branch(index) for index in range(max(indices) + 1)]
    return {head: branch(head) for head in heads}


def _filled(value: Any, results: dict[str, Any]) -> Any:
    def target(reference: re.Match[str]) -> Any:
        found = results[reference[1]]
        for piece in _path(reference[2]):
            found = found[piece]
        return found

    def as_text(reference: re.Match[str]) -> str:
        found = target(reference)
        return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)

    match value:
        case dict():
            return {key: _filled(item, results) for key, item in value.items()}
        case list():
            return [_filled(item, results) for item in value]
        case str():
            whole = _REFERENCE.fullmatch(value)
            return target(whole) if whole else _REFERENCE.sub(as_text, value)
    return value

"""Reflexion's recorded trials on HotpotQA, through mode `reflexion` with a tool that grades."""

import re
import string

from ponder.testing import ModelRequest
from replays.bench import ReplayBench
from replays.case import Case, CaseCall, Played, Row
from replays.report import ReplayReport

_TOOLS = {"Search": "entity", "Lookup": "keyword", "grade": "answer"}
_TRIALS = 5
_OPTIONS = {"max_attempts": _TRIALS, "max_iterations": 6, "evaluator_tool": "grade"}


class _Question:
    def __init__(self, row: Row) -> None:
        self.row, self.trial, self.turn = row, 1, 0
        self.lessons: list[str] = []
        self.lost_a_lesson = False

    @property
    def recorded(self) -> Row:
        """Where the log lacks a trial, the one before it is played again."""
        trials: list[Row] = self.row["trials"]
        return [each for each in trials if each["trial"] <= self.trial][-1]

    def case(self) -> Case:
        request = {"query": self.row["question"], "mode": "reflexion", "tools": list(_TOOLS)}
        return Case(
            request | {"options": _OPTIONS},
            {"react": self.act, "reflect": self.reflect},
            self.run_tool,
        )

    def act(self, request: ModelRequest) -> str:
        """Past the end of a trial that was halted, the model only looks again."""
        self.turn += 1
        self.lost_a_lesson |= any(lesson not in request.prompt for lesson in self.lessons)
        step = self._step() or {"thought": "I will look again.", "action": "Lookup[it]"}
        return f"{step['thought']}\nAction {self.turn}: {step['action']}"

    def reflect(self, _: ModelRequest) -> dict[str, str]:
        self.trial, self.turn = self.trial + 1, 0
        newest = self.recorded["reflections"].rpartition("\n- ")[2].removeprefix("- ").strip()
        self.lessons.append(newest or "The log has no reflection here.")
        return {"reflection": self.lessons[-1]}

    def run_tool(self, call: CaseCall) -> bool | str:
        if call.tool == "grade":
            return _normal(call.arguments["answer"]) == _normal(self.row["gold"])
        return str((self._step() or {}).get("observation", "No results."))

    def _step(self) -> Row | None:
        return next(iter(self.recorded["steps"][self.turn - 1 :]), None)


def replay(rows: list[Row], bench: ReplayBench) -> ReplayReport:
    tools = {
        name: bench.http_tool(
            name, safety="read", parameters={"properties": {sole: {"type": "string"}}}
        )
        for name, sole in _TOOLS.items()
    }
    questions, report = [_Question(row) for row in rows], ReplayReport()
    plays = bench.play([question.case() for question in questions], tools)
    for question, played in zip(questions, plays, strict=True):
        _judge(question, played, report)
    return report


def _judge(question: _Question, played: Played, report: ReplayReport) -> None:
    row, job = question.row, played.job
    evaluations = [step.data for step in played.steps if step.type == "evaluation"]
    passed_at = next((each["attempt"] for each in evaluations if each["passed"]), None)
    recorded = next((t["trial"] for t in row["trials"] if t["outcome"] == "correct"), None)
    for trial in range(1, _TRIALS + 1):
        report.figures[f"correct after trial {trial}"] += bool(passed_at and passed_at <= trial)
    report.figures["outcomes as recorded"] += passed_at == recorded

    if not (job.result or (job.error and job.error.code == "iteration_limit")):
        report.faults.append(f"{row['id']}: {played.ending}")
    elif question.lost_a_lesson:
        report.faults.append(f"{row['id']}: a reflection is missing from a later prompt")
    elif passed_at != recorded:
        report.faults.append(f"{row['id']}: passed at trial {passed_at}, recorded {recorded}")


def _normal(answer: str) -> str:
    """HotpotQA's exact match ignores case, punctuation and articles."""
    letters = answer.lower().translate(str.maketrans("", "", string.punctuation))
    return " ".join(re.sub(r"\b(?:a|an|the)\b", " ", letters).split())

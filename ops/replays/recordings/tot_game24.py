"""GPT-4's proposals and values for the Game of 24, through mode `tot` and its own policies."""

import re
from typing import Any

from ponder.testing import ModelRequest
from replays.bench import ReplayBench
from replays.case import Case, Played, Row
from replays.report import ReplayReport

Line = tuple[str, ...]

_OPTIONS = {"depth": 4, "width": 5, "proposals": 100, "max_nodes": 1000}
_BEST_VALUE = 60
"""Three votes of "sure"."""


class _Tree:
    def __init__(self, row: Row) -> None:
        self.row = row
        self.values: dict[Line, float] = {}
        self.beams: list[list[Line]] = [[()]]
        for step in row["steps"]:
            lines = [(*self.beams[-1][parent], line) for parent, line, _ in step["candidates"]]
            for line, (_, _, value) in zip(lines, step["candidates"], strict=True):
                self.values.setdefault(line, value)
            self.beams.append([lines[place] for place in step["selected"]])

    def case(self) -> Case:
        request = {"query": f"Make 24 of {self.row['puzzle']}", "mode": "tot", "options": _OPTIONS}
        return Case(request, {"propose": self.propose, "score": self.score})

    def propose(self, request: ModelRequest) -> dict[str, Any] | str:
        """A state that the recorded beam did not choose has no children."""
        line = _line_in(request)
        places = [place for place, kept in enumerate(self.beams[len(line)]) if kept == line]
        branch = int(request.stage.split("/")[1])
        parent = branch if branch in places else next(iter(places), None)
        candidates = self.row["steps"][len(line)]["candidates"]
        return {"thoughts": [thought for of, thought, _ in candidates if of == parent]}

    def score(self, request: ModelRequest) -> dict[str, Any]:
        return {"score": self.values[_line_in(request)] / _BEST_VALUE}


def replay(rows: list[Row], bench: ReplayBench) -> ReplayReport:
    trees, report = [_Tree(row) for row in rows], ReplayReport()
    for tree, played in zip(trees, bench.play([tree.case() for tree in trees]), strict=True):
        _judge(tree, played, report)
    return report


def _line_in(request: ModelRequest) -> Line:
    return tuple(re.findall(r"^Step \d: (.*)", request.prompt, re.MULTILINE))


def _judge(tree: _Tree, played: Played, report: ReplayReport) -> None:
    row, result = tree.row, played.job.result
    if result is None:
        report.faults.append(f"{row['idx']}: {played.ending}")
        return
    lines: dict[int | None, Line] = {None: ()}
    beams = []
    for beam in result.model_dump()["beams"]:
        for node in beam:
            lines[node["step_number"]] = (*lines[node["parent_step_number"]], node["thought"])
        beams.append([lines[node["step_number"]] for node in beam])
    verdicts = zip(tree.beams[-1], row["final_correct"], strict=True)
    right = {line for line, correct in verdicts if correct}
    report.figures.update(
        {
            "beams as recorded": int(beams == tree.beams[1:]),
            "solved by any member": int(any(line in right for line in beams[-1])),
            "solved by the first": int(beams[-1][0] in right),
        }
    )
    if beams != tree.beams[1:]:
        blank = any("" in line for beam in tree.beams for line in beam)
        said = "the recorded beam kept a blank line" if blank else f"{beams} for {tree.beams[1:]}"
        (report.notes if blank else report.faults).append(f"{row['idx']}: {said}")

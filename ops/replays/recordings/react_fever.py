"""ReAct's recorded turns on FEVER claims, through mode `react`."""

import re

from ponder.testing import ModelRequest
from replays.bench import ReplayBench
from replays.case import Case, CaseCall, Played, Row
from replays.report import ReplayReport

_TOOLS = {"Search": "entity", "Lookup": "keyword"}
_LIMIT = 7
_QUOTED = re.compile(r'\["([^"]*)"\]')


class _Episode:
    def __init__(self, row: Row) -> None:
        self.row, self.turn = row, 0
        self.unparsed = {each["step"]: each["reply"] for each in row["unparsed_replies"]}
        self.observed: list[str] = []
        self.lost_observations = False

    def case(self) -> Case:
        request = {
            "query": f"Claim: {self.row['claim']}",
            "mode": "react",
            "tools": list(_TOOLS),
            "options": {"max_iterations": _LIMIT},
        }
        return Case(request, {"react": self.reply}, self.observe)

    def reply(self, request: ModelRequest) -> str:
        """Asked again after an unparsed reply, the model says what it told the authors then."""
        self.turn = int(request.stage.rpartition(".")[2])
        self.lost_observations |= any(text.strip() not in request.prompt for text in self.observed)
        step = self.row["steps"][self.turn - 1]
        written = f"{step['thought']}\nAction {self.turn}: {step['action']}"
        return str(self.unparsed.pop(self.turn, written))

    def observe(self, _: CaseCall) -> str:
        self.observed.append(self.row["steps"][self.turn - 1]["observation"])
        return self.observed[-1]


def replay(rows: list[Row], bench: ReplayBench) -> ReplayReport:
    tools = {
        name: bench.http_tool(
            name, safety="read", parameters={"properties": {sole: {"type": "string"}}}
        )
        for name, sole in _TOOLS.items()
    }
    episodes, report = [_Episode(row) for row in rows], ReplayReport()
    plays = bench.play([episode.case() for episode in episodes], tools)
    for episode, played in zip(episodes, plays, strict=True):
        _judge(episode, played, report)
    return report


def _judge(episode: _Episode, played: Played, report: ReplayReport) -> None:
    row, job = episode.row, played.job
    answer = job.result.answer if job.result else ""
    at_limit = job.error is not None and job.error.code == "iteration_limit"
    ran = [f"{tool}[{', '.join(arguments.values())}]" for tool, arguments in played.calls]
    recorded = [step["action"] for step in row["steps"] if not step["action"].startswith("Finish")]
    refused = [s["action"] for s in row["steps"] if s["observation"].startswith("Invalid action")]
    report.figures.update(
        {
            "correct": int(answer == row["gold"]),
            "correct in the recording": int(row["correct"]),
            "answers as recorded": int(answer == row["answer"]),
            "rows with tool calls as recorded": int(ran == recorded),
            "stopped at the iteration limit": int(at_limit),
            "replies asked for again": job.metrics.llm_calls - episode.turn,
        }
    )

    said = f"{row['id']}: answer {answer!r}, recorded {row['answer']!r}"
    if episode.lost_observations:
        report.faults.append(f"{row['id']}: an observation is missing from a later prompt")
    elif not (job.result or at_limit):
        report.faults.append(f"{row['id']}: {played.ending}")
    elif (answer, ran) != (row["answer"], recorded):
        if refused:
            report.notes.append(f"{said}; the authors' loop refused {refused[0]!r}")
        elif answer == row["answer"] and ran == [_QUOTED.sub(r"[\1]", each) for each in recorded]:
            report.notes.append(f"{said}; quotation marks around an argument were taken off")
        else:
            report.faults.append(f"{said}; ran {ran}, recorded {recorded}")

"""A real deployment whose models answer from a recording, with the recorded counts of tokens."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from typing import Any, Self

from ponder.errors import PonderError
from ponder.reasoning.grading.statistics.estimates import calibration
from ponder.reasoning.prompts import render
from ponder.records.job import Job
from ponder.testing import ModelRequest, ScriptedModel, Text
from ponder.testing.processes import PONDER
from ponder.testing.stack import Stack
from replays.cascades.recording import Recording
from replays.case import Row

_AT_ONCE = 16


class RecordedDeployment(Stack):
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording
        self._rows = {row["question"].strip(): row for row in recording.rows}

    def __enter__(self) -> Self:
        self._model = self.enter_context(ScriptedModel())
        for kind in ("cascade-vote", "cascade-fallback"):
            self._model.script(kind, *[self._reply] * 4 * _AT_ONCE)
        self.config_file.write_text("".join(map(self._table, self._recording.rows[0]["replies"])))
        self.start_worker(2 * _AT_ONCE)
        return self

    def fit(self, rows: Sequence[Row]) -> dict[str, Any]:
        """The command itself, with its default grader."""
        recording, file = self._recording, self.folder / "questions.jsonl"
        asked = ({name: row[name] for name in ("question", "expected")} for row in rows)
        file.write_text("".join(f"{json.dumps(each)}\n" for each in asked))
        flags = ["--strong", recording.strong, "--cheap", ",".join(recording.cheap)]
        flags += ["--name", "fitted", "--concurrency", str(_AT_ONCE), "--json"]
        done = subprocess.run(
            [*PONDER, "fit", str(file), *flags],
            cwd=self.folder,
            env=os.environ | self.variables,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise PonderError("fit_failed", done.stderr[-2000:])
        found: dict[str, Any] = json.loads(done.stdout)
        return found

    def score(self, rows: Sequence[Row], options: dict[str, Any]) -> dict[str, Any]:
        """Run a cascade on each row. The marks are the source's, and the costs the ledger's."""
        recording, jobs = self._recording, self._run(rows, options)
        marks = [
            (job.result, bool(job.result and row["replies"][_writer(job)]["correct"]))
            for row, job in zip(rows, jobs, strict=True)
        ]
        alone = sum(recording.usd(row, recording.strong) for row in rows)
        estimate = sum(getattr(job.result, "fallback_alone_usd", None) or 0 for job in jobs)
        stated = [(r.confidence, right) for r, right in marks if r and r.confidence is not None]
        error = calibration(stated)
        return {
            "questions": len(rows),
            "right": sum(right for _, right in marks),
            "right for the strong model": sum(
                r["replies"][recording.strong]["correct"] for r in rows
            ),
            "failed": sum(job.result is None for job in jobs),
            "cost": round(sum(float(job.metrics.total_cost_usd or 0) for job in jobs) / alone, 4),
            "estimate of the strong model's cost": round(estimate / alone, 4),
            "calibration error": error and error.ece,
        }

    def _run(self, rows: Sequence[Row], options: dict[str, Any]) -> list[Job]:
        fields = {"mode": "cascade", "options": options}
        ids = [self.start_job(fields | {"query": row["question"]}) for row in rows]
        jobs = []
        for job_id in ids:
            while (job := self.job(job_id)).active:
                time.sleep(0.2)
            jobs.append(job)
        return jobs

    def _table(self, model: str) -> str:
        price = self._recording.prices[model]
        return (
            f'[models."{model}"]\nmodel = "openai/recorded-{model}"\n'
            f'api_base = "{self._model.url}"\n'
            f"input_usd_per_mtok = {price['input_usd_per_mtok']}\n"
            f"output_usd_per_mtok = {price['output_usd_per_mtok']}\n"
        )

    def _reply(self, request: ModelRequest) -> Text:
        self._model.script(request.kind, self._reply)  # A script is used once, so put it back.
        asked = request.prompt.removeprefix(render("system")).rpartition(render("cascade"))[0]
        reply = self._rows[asked.strip()]["replies"][
            request.body["model"].removeprefix("recorded-")
        ]
        usage = {
            "prompt_tokens": reply["input_tokens"],
            "completion_tokens": reply["output_tokens"],
        }
        return Text(reply["text"], usage=usage | {"total_tokens": sum(usage.values())})


def _writer(job: Job) -> str:
    return str(getattr(job.result, "model", None))

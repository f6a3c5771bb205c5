"""A throwaway deployment in which only the model and the tools' far end are played."""

import json
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Self

from ponder.errors import PonderError
from ponder.records.decisions import ToolOutcome
from ponder.records.job import Job
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import waits
from ponder.store import chains
from ponder.testing import ModelRequest, Script, ScriptedModel
from ponder.testing.processes import forget_users_settings
from ponder.testing.stack import Stack
from replays.case import Case, CaseCall, Played, Row
from replays.tool_server import ToolServer

Tables = Mapping[str, Mapping[str, Any]]

_AT_ONCE = 8
"""Jobs in flight, and the worker's threads."""
_POLL_SECONDS = 0.1
_HUNG_SECONDS = 600
_CALLER = waits.Decider("replay", "submitter")


class ReplayBench(Stack):
    def __init__(self, data: Path) -> None:
        super().__init__()
        self._data = data
        self._cases: dict[str, Case] = {}
        self._submitting = threading.Lock()

    def __enter__(self) -> Self:
        forget_users_settings()
        self._model = self.enter_context(ScriptedModel())
        self._tools = self.enter_context(
            ToolServer(lambda job_id, call: self._case(job_id).run_tool(call))
        )
        return self

    def rows(self, name: str) -> list[Row]:
        path = self._data / f"{name}.jsonl"
        try:
            with path.open(encoding="utf-8") as lines:
                return [json.loads(line) for line in lines if line.strip()]
        except (OSError, ValueError) as error:
            raise PonderError("invalid_request", f"{path} cannot be read: {error}") from None

    def http_tool(self, name: str, **settings: Any) -> dict[str, Any]:
        """The `[tools.NAME]` table of a tool whose results come from each case's `tool`."""
        return {"url": self._tools.url_of(name), **settings}

    def play(self, cases: Sequence[Case], tools: Tables | None = None) -> list[Played]:
        """Run each case's job until it is at rest, on a worker configured with these tools."""
        self._model.reset()
        for kind in {kind for case in cases for kind in case.replies}:
            self._model.script(kind, *[self._reply] * _AT_ONCE)
        with Stack("\n".join(self._config(tools or {})), shared=self.server_urls) as stack:
            stack.start_worker(_AT_ONCE)
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                return list(pool.map(partial(self._play, stack), cases))

    def _config(self, tools: Tables) -> Iterator[str]:
        model = {"model": "openai/scripted", "api_base": self._model.url}
        models = {name: model | {"native_tools": name == "native"} for name in ("text", "native")}
        for section, tables in (("models", models), ("tools", tools)):
            yield f"[{section}]"
            yield from (f"{_toml(name)} = {_toml(table)}" for name, table in tables.items())

    def _reply(self, request: ModelRequest) -> Script:
        self._model.script(request.kind, self._reply)  # A script is used once, so put it back.
        reply = self._case(request.request_id).replies.get(request.kind)
        return reply(request) if reply else None

    def _case(self, job_id: str) -> Case:
        with self._submitting:  # A worker may start a job before its submitter has the ID.
            return self._cases[job_id]

    def _play(self, stack: Stack, case: Case) -> Played:
        runtime = stack.deployment.runtime
        with self._submitting:
            job_id = stack.start_job({"model": "text"} | case.request)
            self._cases[str(job_id)] = case

        deadline = time.monotonic() + _HUNG_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            with runtime.database.transaction() as db:
                if chains.require_job(db, job_id, None) in ("queued", "running"):
                    continue
                job = chains.job(db, job_id)
                if not job.active and job.waiting_for != "tool_result":
                    return Played(job, chains.steps_of(db, job_id), case.calls)
            _run_as_caller(runtime, job, case)
        raise PonderError("worker_failed", f"A job hung: {str(case.request)[:200]}")


def _run_as_caller(runtime: Runtime, job: Job, case: Case) -> None:
    for wait in job.waits:
        value = case.run_tool(CaseCall(wait.tool, wait.arguments or {}))
        waits.supply(runtime, job.id, wait.id, ToolOutcome(value=value), _CALLER)


def _toml(value: Any) -> str:
    match value:
        case Mapping():
            return f"{{{', '.join(f'{_toml(key)} = {_toml(value[key])}' for key in value)}}}"
        case list():
            return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)

"""The scripted tools. A run is counted at its end, whether or not its worker is there to hear."""

import time
from dataclasses import dataclass
from decimal import Decimal
from email.message import Message
from typing import Any

from fault_suite.outside.server import HttpReply, Outside

SAFETY = {"find": "read", "reserve": "idempotent", "ship": "effect", "refund": "effect"}
NEEDS_APPROVAL = "refund"
COST_USD = Decimal("0.001")

_ORDER = '{ type = "object", properties = { order = { type = "string" } }, required = ["order"] }'
_SECONDS = 0.2


@dataclass(frozen=True)
class SeenRun:
    job: str
    tool: str
    key: str


class Tools(Outside):
    def __init__(self) -> None:
        super().__init__()
        self.runs: list[SeenRun] = []

    @property
    def config(self) -> str:
        return "".join(
            f'[tools.{name}]\nurl = "{self.url}/{name}"\ndescription = "The {name} tool."\n'
            f'parameters = {_ORDER}\nsafety = "{safety}"\ncost_usd = {COST_USD}\n'
            f"approval = {str(name == NEEDS_APPROVAL).lower()}\n"
            for name, safety in SAFETY.items()
        )

    def ran(self, job: str, tool: str) -> bool:
        return any((run.job, run.tool) == (job, tool) for run in self.runs)

    def answer(self, path: str, headers: Message, body: Any) -> HttpReply:
        job, key = headers["X-Ponder-Request-Id"], headers["Idempotency-Key"]
        run = SeenRun(job, path[1:], key)
        if SAFETY[run.tool] == "effect":
            self.wait_if_held(headers)
        time.sleep(_SECONDS)
        self.runs.append(run)
        return HttpReply.of({"done": run.tool})

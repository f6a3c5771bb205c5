"""The scripted tools. A run is counted at its end, whether or not its worker is there to hear."""

import time
from dataclasses import dataclass
from decimal import Decimal

from fault_suite.outside import Outside, Reply

SAFETY = {"find": "read", "reserve": "idempotent", "ship": "effect", "refund": "effect"}
NEEDS_APPROVAL = "refund"
COST_USD = Decimal("0.001")

_ORDER = '{ type = "object", properties = { order = { type = "string" } }, required = ["order"] }'
_SECONDS = 0.2


@dataclass(frozen=True)
class Run:
    job: str
    tool: str
    key: str
    arrived_at: float


class Tools(Outside):
    def __init__(self):
        super().__init__()
        self.runs = []

    @property
    def config(self):
        return "".join(
            f'[tools.{name}]\nurl = "{self.url}/{name}"\ndescription = "The {name} tool."\n'
            f'parameters = {_ORDER}\nsafety = "{safety}"\ncost_usd = {COST_USD}\n'
            f"approval = {str(name == NEEDS_APPROVAL).lower()}\n"
            for name, safety in SAFETY.items()
        )

    def ran(self, job, tool):
        return any((run.job, run.tool) == (job, tool) for run in self.runs)

    def answer(self, path, headers, body):
        run = Run(headers["X-Ponder-Request-Id"], path[1:], headers["Idempotency-Key"], time.time())
        if SAFETY[run.tool] == "effect":
            self.wait_if_held(headers)
        time.sleep(_SECONDS)
        self.runs.append(run)
        return Reply.of({"done": run.tool})

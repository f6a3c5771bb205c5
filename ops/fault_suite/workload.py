"""The seeded mix of jobs and tenants."""

import random
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from fault_suite.tools import SAFETY

_MODES = {
    "deliberate": {"passes": 1},
    "quick": {},
    "react": {},
    "tot": {"depth": 1, "proposals": 2},
    "reflexion": {},
    "multi-agent": {"reasoners": 2, "max_rounds": 1},
    "program": {},
    "vote": {"samples": 3},
    "plain": {},
}
_WITH_TOOLS = ("deliberate", "quick", "react", "reflexion")
_CAP_FOR_A_JOB = Decimal("0.002")
"""The capped tenant's budget, for each job of the run. It runs out midway."""


@dataclass(frozen=True)
class Order:
    key: str
    tenant: str
    body: dict[str, Any]


def tenants(jobs: int) -> dict[str, dict[str, Any]]:
    """Each tenant's limits, by its name."""
    return {
        "open": {},
        "narrow": {"max_running_jobs": 6},
        "roomy": {"budget_usd": Decimal(jobs)},
        "capped": {"budget_usd": _CAP_FOR_A_JOB * jobs},
    }


def orders(count: int, seed: int) -> list[Order]:
    chance, names, modes = random.Random(seed), list(tenants(count)), list(_MODES)
    made = []
    for number in range(count):
        mode = modes[number % len(modes)]
        body: dict[str, Any] = {
            "query": f"Handle order {number}.",
            "mode": mode,
            "options": _MODES[mode],
        }
        if mode in _WITH_TOOLS:
            body["tools"] = chance.sample(list(SAFETY), chance.randint(1, 3))
            body["query"] += f" Use: {' '.join(body['tools'])}."
        if chance.random() < 0.3:
            body["budget_usd"] = chance.choice((0.008, 0.02, 0.05))
            body["on_budget"] = chance.choice(("adapt", "wait", "fail"))
        made.append(Order(f"order-{number}", chance.choice(names), body))
    chance.shuffle(made)
    return made

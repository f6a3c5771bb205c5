"""The seeded mix of jobs and tenants."""

import random
from base64 import b64encode
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO
from typing import Any

from PIL import Image

from fault_suite.outside.tools import SAFETY

_FIRST_MODES: dict[str, dict[str, Any]] = {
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
"""Those that every release has."""
_LATER_MODES: dict[str, dict[str, Any]] = {
    "family": {},
    "timer": {},
    "agent": {},
    "cascade": {"panel": ["scripted", "direct"], "fallback": "strong"},
}
_WITH_TOOLS = ("deliberate", "quick", "react", "reflexion", "agent")
_WITH_AN_IMAGE = ("plain", "vote", "cascade")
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


def orders(count: int, seed: int, *, for_any_release: bool = False) -> list[Order]:
    options = _FIRST_MODES | ({} if for_any_release else _LATER_MODES)
    chance, names, modes = random.Random(seed), list(tenants(count)), list(options)
    made = []
    for number in range(count):
        mode = modes[number % len(modes)]
        body: dict[str, Any] = {
            "query": f"Handle order {number}.",
            "mode": mode,
            "options": options[mode],
        }
        if mode in _WITH_TOOLS:
            body["tools"] = chance.sample(list(SAFETY), chance.randint(1, 3))
            body["query"] += f" Use: {' '.join(body['tools'])}."
        if chance.random() < 0.3:
            body["budget_usd"] = chance.choice((0.008, 0.02, 0.05))
            body["on_budget"] = chance.choice(("adapt", "wait", "fail"))
        if not for_any_release:
            body["model"] = chance.choice(("scripted", "direct"))
            if mode in _WITH_AN_IMAGE and chance.random() < 0.5:
                parts = [{"type": "text", "text": body.pop("query")}, _image(number)]
                body["messages"] = [{"role": "user", "content": parts}]
        made.append(Order(f"order-{number}", chance.choice(names), body))
    chance.shuffle(made)
    return made


def _image(number: int) -> dict[str, Any]:
    Image.new("L", (32, 32), number % 256).save(file := BytesIO(), "PNG")
    url = f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}

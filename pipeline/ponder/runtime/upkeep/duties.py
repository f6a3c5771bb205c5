"""The list of duties, which every worker and every API process does."""

from collections.abc import Callable
from functools import partial

from ponder.runtime.context import Runtime
from ponder.runtime.upkeep import budget_alerts, deadlines, lost_messages, slots, timers
from ponder.runtime.upkeep.budget_waiters import BudgetWaiters
from ponder.runtime.upkeep.lost_leases import LostLeases
from ponder.runtime.upkeep.stale_routes import StaleRoutes


def duties(runtime: Runtime) -> dict[str, Callable[[], None]]:
    return {
        "leases": LostLeases(runtime),
        "messages": partial(lost_messages.resend, runtime),
        "retries": partial(timers.send_postponed, runtime),
        "waits": partial(timers.end_waits, runtime),
        "deadlines": partial(deadlines.enforce, runtime),
        "budgets": BudgetWaiters(runtime),
        "alerts": partial(budget_alerts.send, runtime),
        "fan-outs": partial(slots.let_out_held, runtime),
        "routes": StaleRoutes(runtime),
    }

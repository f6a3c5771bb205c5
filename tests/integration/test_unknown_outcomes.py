"""An effect that breaks may have acted, so the model is not invited to repeat it."""

import pytest

from ponder import OutcomeUnknown, tool
from ponder.testing import ToolCalls
from ponder.tools.functions import FUNCTIONS


def refund(site):
    site.model.script("react", ToolCalls(("refund", {"order": "7"})))
    return site.run(mode="react", tools=["refund"])


@pytest.mark.parametrize(
    ("status", "setting", "waiting_for", "runs"),
    [
        (500, "", "operator", 1),
        (524, "", "operator", 1),
        (501, "", None, 1),
        (500, "fails_cleanly = true", None, 1),
        (502, "fails_cleanly = true", "operator", 1),
        (500, 'safety = "idempotent"', None, 2),
    ],
)
def test_a_server_error_stops_an_effect_unless_nothing_was_done(
    site, shop, status, setting, waiting_for, runs
):
    site.configure(shop.table("refund", setting))
    shop.script("refund", status)
    assert (refund(site).waiting_for, len(shop.runs)) == (waiting_for, runs)


def test_a_python_tool_can_say_that_its_outcome_is_unknown(site):
    @tool(name="refund")
    def pay(order: str):
        raise OutcomeUnknown("The bank took the order and gave no receipt.")

    site.callback(FUNCTIONS.pop, "refund")
    job = refund(site)
    assert (job.waiting_for, job.error.code) == ("operator", "outcome_unknown")
    assert any("gave no receipt" in step.content for step in site.steps(job.id))

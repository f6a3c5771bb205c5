"""A job's latest plan, as the editor shows it."""

from typing import Literal

from acp.schema import AgentPlanUpdate, PlanEntry

from ponder.records.step import Step
from ponder_service.acp.wording import Wording

# The protocol has no status for a step that failed or was skipped, so the wording marks those.
_SHOWN: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "in_progress": "in_progress",
}


class PlanView:
    def __init__(self, wording: Wording) -> None:
        self._wording = wording
        self._step_number = 0
        self._descriptions: dict[str, str] = {}
        self._statuses: dict[str, str] = {}

    def take(self, step: Step) -> AgentPlanUpdate | None:
        match step.type, step.data:
            case "thinking", {"goal": _, "revision": _, "steps": list(steps)}:
                self._step_number = step.number
                self._descriptions = {each["id"]: each["description"] for each in steps}
                self._statuses = {each["id"]: each["status"] for each in steps}
            case "plan_status", {"plan_step_number": self._step_number, "id": id, "status": status}:
                self._statuses[id] = status
            case _:
                return None
        return self._update()

    def _update(self) -> AgentPlanUpdate:
        entries = [
            PlanEntry(
                content=self._wording.say(
                    "plan_entry", description=text, status=self._statuses[id]
                ),
                priority="medium",
                status=_SHOWN.get(self._statuses[id], "completed"),
                field_meta={"id": id, "status": self._statuses[id]},
            )
            for id, text in self._descriptions.items()
        ]
        return AgentPlanUpdate(entries=entries)

"""How a turn ends in the protocol's terms. `end_turn` means success, so little else may use it."""

from acp.schema import StopReason

from ponder.errors import PonderError
from ponder.records.job import Job

_BY_CODE: dict[str, StopReason] = {
    "reply_refused": "refusal",
    "reply_truncated": "max_tokens",
    "iteration_limit": "max_turn_requests",
    # The protocol knows no money. A budget is what limits a turn's requests to the model.
    "budget_exceeded": "max_turn_requests",
}


class UnansweredTurn(PonderError):
    """The protocol has no stop reason for how this job stands, so the reply is an error."""

    def __init__(self, job: Job, message: str) -> None:
        super().__init__(job.error.code if job.error else "unfinished", message)
        self.job = job


def stop_reason_of(job: Job) -> StopReason | None:
    if job.status == "completed" or job.waiting_for == "answer":
        return "end_turn"
    if job.status == "cancelled":
        return "cancelled"
    if job.error and (job.status == "failed" or job.waiting_for == "budget"):
        return _BY_CODE.get(job.error.code)
    return None

"""Continues the conversation of an earlier job."""

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.records.messages.message import Message
from ponder.records.request import Request
from ponder.runtime.readers.visibility import Viewer


def continued(db: Connection, viewer: Viewer, request: Request) -> Request:
    """The request with all of its messages. Its instructions, if any, replace the earlier ones."""
    assert request.previous_job_id
    previous = viewer.job(db, request.previous_job_id)
    if previous.result is None:
        message = f"previous_job_id: that job is {previous.status}, so it has no answer."
        raise PonderError("wrong_status", message)
    earlier, own = viewer.task(db, previous.id).messages, request.task.messages
    if any(each.instructs for each in own):
        earlier = [each for each in earlier if not each.instructs]
    messages = [*earlier, Message(role="assistant", content=previous.result.answer), *own]
    fields = request.model_dump(exclude={"query"})
    return Request.parse(fields | {"messages": [each.model_dump() for each in messages]})

"""Answers a job's waits: asks the user about approvals, and runs the editor's tools."""

from collections.abc import Callable
from dataclasses import dataclass

from acp.schema import ToolCallProgress, ToolCallUpdate

from ponder.client import AsyncClient
from ponder.errors import PonderError
from ponder.records.job import Job, Wait
from ponder.records.text import nested_deeper_than
from ponder.records.tools import MAX_RESULT_CHARACTERS, as_text
from ponder.tools.tool import ToolContext, ToolFailed
from ponder_service.acp.editor import Choice, Editor
from ponder_service.acp.tools.servers import Servers, run
from ponder_service.acp.updates.tool_calls import text_content

_OVERTAKEN = ("already_decided", "wrong_status")
"""Someone else decided, or the job has ended. The feed will say which."""
_MOST_CHARACTERS = MAX_RESULT_CHARACTERS // 4
"""Escaped as JSON, a character can take twelve bytes of a request's four million."""
_DEEPEST = 60


@dataclass(frozen=True)
class Waits:
    client: AsyncClient
    editor: Editor
    servers: Servers
    cancel_turn: Callable[[], None]

    async def answer(self, job: Job, wait: Wait, call_id: str, *, is_old: bool) -> None:
        """A wait `is_old` if it was open before this turn, when its tool may have been run."""
        title = self.editor.wording.say("tool_title", tool=wait.tool, arguments=wait.arguments)
        call = ToolCallUpdate(tool_call_id=call_id, title=title, raw_input=wait.arguments)
        try:
            if wait.waiting_for == "approval":
                await self._approve(job, wait, call)
            else:
                await self._run(job, wait, call, is_old)
        except PonderError as error:
            if error.code not in _OVERTAKEN:
                raise

    async def _approve(self, job: Job, wait: Wait, call: ToolCallUpdate) -> None:
        # The operator asked for a decision on each use, so there is no allowing them all.
        match await self._ask(call, "allow_once", "reject_once"):
            case "allow_once":
                await self.client.approve(job.id, wait.id)
            case "reject_once":
                await self.client.reject(job.id, wait.id, self.editor.wording.say("tool_refused"))

    async def _run(self, job: Job, wait: Wait, call: ToolCallUpdate, is_old: bool) -> None:
        say = self.editor.wording.say

        async def fail(why: str) -> None:
            await self.client.tool_result(job.id, wait.id, error=why)

        if not (tool := self.servers.tools.get(wait.tool)):
            return await fail(say("tool_absent", tool=wait.tool))
        if tool.config.safety != "read" and (is_old or wait.tool not in self.servers.allowed):
            if is_old:
                call.content = text_content(say("tool_may_have_run"))
            match await self._ask(call, "allow_once", "allow_always", "reject_once"):
                case None:
                    return None
                case "reject_once":
                    return await fail(say("tool_refused"))
                case "allow_always":
                    self.servers.allowed.add(wait.tool)
        await self.editor.send(
            ToolCallProgress(tool_call_id=call.tool_call_id, status="in_progress")
        )
        try:
            value = await run(
                tool, wait.arguments or {}, ToolContext(job.id, job.tenant, str(wait.id))
            )
        except ToolFailed as error:
            unsure = " It may have run." if error.ran == "maybe" else ""
            return await fail(error.message + unsure)
        if len(text := as_text(value)) > _MOST_CHARACTERS:
            value = f"{text[:_MOST_CHARACTERS]}\n[… cut at {_MOST_CHARACTERS:,} characters …]"
        elif nested_deeper_than(_DEEPEST, value):
            value = text
        await self.client.tool_result(job.id, wait.id, value)
        return None

    async def _ask(self, call: ToolCallUpdate, *choices: Choice) -> Choice | None:
        if (choice := await self.editor.ask(call, choices)) is None:
            self.cancel_turn()
        return choice

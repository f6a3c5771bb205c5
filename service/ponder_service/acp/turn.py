"""One prompt's job: followed live, replayed from the record, or cancelled."""

from contextlib import aclosing, suppress
from decimal import Decimal
from uuid import UUID

import anyio
from acp.schema import AvailableCommand, AvailableCommandsUpdate, StopReason
from anyio.abc import TaskGroup

from ponder import events
from ponder.errors import PonderError
from ponder.records.job import Job, Wait
from ponder.records.step import HiddenStep, Step
from ponder_service.acp.endings import UnansweredTurn, stop_reason_of
from ponder_service.acp.tools.waits import Waits
from ponder_service.acp.updates.narration import Narration
from ponder_service.acp.updates.tool_calls import is_tool_call
from ponder_service.answers import answer_in

_EDITORS = ("approval", "tool_result")
"""The waits that are seen to within a turn."""


class EditorTurn:
    def __init__(self, job: Job, waits: Waits) -> None:
        self.job = job
        """As it was last read."""
        self._waits, self._client, self._editor = waits, waits.client, waits.editor
        self._narration = Narration(job, waits.editor, waits.servers.tools)
        self._taken: set[UUID] = set()
        self._old: set[UUID] = set()
        self._error: PonderError | None = None

    async def run(self) -> None:
        """Follow a new job until it ends or is stuck."""
        self._narration.paced = True
        await self._narration.begin()
        await self._follow(events.AnswerText())

    async def resume(self, budget_usd: Decimal | None) -> None:
        job = self.job = await self._client.get(self.job.id)
        self._old, self._taken = {wait.id for wait in job.waits}, set()
        if job.status != "cancelled" and job.waiting_for != "answer" and _is_stuck(job):
            self.job = await self._client.resume(job.id, budget_usd=budget_usd)
        await self._waits.servers.refresh()
        self._narration.paced = True
        # The feed's pieces may be of an answer that was given up, so this one comes whole.
        await self._follow(None)

    async def answer(self, text: str) -> bool:
        """Take a prompt as the answer to the job's question, if it has one open."""
        if self.job.waiting_for != "answer":
            return False
        self.job = await self._client.get(self.job.id)
        if self.job.waiting_for != "answer":  # It has expired, or was answered elsewhere.
            return False
        asked = _question_of(self.job)
        try:
            await self._client.answer(self.job.id, asked.id, answer_in(text, asked))
        except PonderError as error:
            raise self._in_words("answer_refused", error) from None
        return True

    async def replay(self) -> None:
        job, narration = self.job, self._narration
        await narration.begin()
        await self._catch_up()
        if job.result:
            await narration.complete(job.result.answer, job.result.confidence)
        else:
            await self._explain()

    async def cancel(self) -> None:
        # It may have ended by itself. Either way, the protocol allows no error here.
        with suppress(PonderError):
            self.job = await self._client.cancel(self.job.id)
        with suppress(PonderError):
            await self._catch_up()
        await self._narration.close_calls(completed=False)

    def stop_reason(self) -> StopReason:
        """Raises `UnansweredTurn` if the protocol has none for how the job stands."""
        if reason := stop_reason_of(self.job):
            return reason
        raise UnansweredTurn(self.job, self._why_unanswered())

    async def _follow(self, pieces: events.AnswerText | None) -> None:
        self._error = None
        async with anyio.create_task_group() as group:
            try:
                await self._read(pieces, group)
            except PonderError as error:
                self._error = self._in_words("interrupted", error)
            group.cancel_scope.cancel()
        await self._narration.break_off()
        if self._error:
            await self._offer_resume()
            raise self._error
        if self.job.status != "completed":
            await self._catch_up()
            await self._explain()

    async def _read(self, pieces: events.AnswerText | None, group: TaskGroup) -> None:
        narration = self._narration
        async with aclosing(self._client.stream(self.job.id)) as feed:
            async for event in feed:
                text = pieces.take(event) if pieces else ""
                match event:
                    case events.StepAdded(step=step):
                        await narration.step(step)
                        if self._may_open_a_wait(step):
                            await self._look(group)
                    case events.Completed(answer=answer, confidence=confidence):
                        await narration.complete(text if pieces else answer, confidence)
                        break
                    case events.Waiting() | events.Failed() | events.Aborted():
                        # The event may be an old one, so it is the job that says if this is all.
                        await self._look(group)
                        if _is_stuck(self.job):
                            return
                    case _ if text:
                        await narration.answer(text)
        self.job = await self._client.get(self.job.id)

    def _may_open_a_wait(self, step: Step | HiddenStep) -> bool:
        """A job says that it waits only once its other branches are done, which may be long."""
        if isinstance(step, HiddenStep):
            return False
        is_ours = is_tool_call(step) and step.data.get("tool") in self._waits.servers.tools
        return is_ours or step.data.get("code") == "approval_needed"

    async def _look(self, group: TaskGroup) -> None:
        self.job = await self._client.get(self.job.id)
        calls = self._narration.calls
        for wait in [] if _is_stuck(self.job) else self.job.waits:
            is_due = wait.step_number <= self._narration.told and wait.waiting_for in _EDITORS
            if is_due and wait.id not in self._taken:
                self._taken.add(wait.id)
                for update in calls.introduce(wait):
                    await self._editor.send(update)
                group.start_soon(self._answer, wait, calls.id_of(wait), group)

    async def _answer(self, wait: Wait, call_id: str, group: TaskGroup) -> None:
        try:
            await self._waits.answer(self.job, wait, call_id, is_old=wait.id in self._old)
        except PonderError as error:
            self._error = self._in_words("undecided", error)
            group.cancel_scope.cancel()

    async def _catch_up(self) -> None:
        self._narration.paced = False
        for step in await self._client.steps(self.job.id, after=self._narration.told):
            await self._narration.step(step)

    async def _explain(self) -> None:
        """In the conversation, because an editor may show an error briefly or not at all."""
        job = self.job
        if job.status != "cancelled":
            await self._offer_resume()
        if job.status in ("failed", "cancelled"):
            await self._narration.close_calls(completed=False)
        await self._narration.say(self._why_unanswered())

    def _why_unanswered(self) -> str:
        job = self.job
        if job.status in ("failed", "cancelled"):
            return self._editor.wording.say(job.status, job=job)
        if job.waiting_for == "answer":
            return self._editor.wording.say("waiting_for_answer", job=job, wait=_question_of(job))
        template = f"waiting_for_{job.waiting_for}" if _is_stuck(job) else "unfinished"
        return self._editor.wording.say(template, job=job)

    async def _offer_resume(self) -> None:
        names = ["resume", *(["cancel"] if self.job.waiting_for == "answer" else [])]
        say = self._editor.wording.say
        commands = [
            AvailableCommand(name=name, description=say(f"{name}_command")) for name in names
        ]
        await self._editor.send(AvailableCommandsUpdate(available_commands=commands))

    def _in_words(self, template: str, error: PonderError) -> PonderError:
        return PonderError(
            error.code, self._editor.wording.say(template, job=self.job, error=error)
        )


def _is_stuck(job: Job) -> bool:
    """Whether it has stopped short of an answer, for a cause that ends the editor's turn."""
    stops = ("budget", "operator", "answer")
    return job.status in ("failed", "cancelled") or job.waiting_for in stops


def _question_of(job: Job) -> Wait:
    return next(wait for wait in job.waits if wait.waiting_for == "answer")

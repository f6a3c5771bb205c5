"""Tells the editor about one job, in its chain's order, whether live or from the record."""

import logging
from collections.abc import Container, Iterable

from ponder.records.job import Job
from ponder.records.step import HiddenStep, Step
from ponder_service.acp.editor import Editor
from ponder_service.acp.updates.plans import PlanView
from ponder_service.acp.updates.thoughts import Thoughts, ThoughtUpdate, meta_of
from ponder_service.acp.updates.tool_calls import ToolCalls

logger = logging.getLogger(__name__)


class Narration:
    def __init__(self, job: Job, editor: Editor, editors_tools: Container[str]) -> None:
        self.calls = ToolCalls(job.id, editor.wording, editors_tools)
        self.told = 0
        """The number of the last step that was taken."""
        self.paced = False
        self._job, self._editor = job, editor
        self._thoughts, self._plan = Thoughts(job, editor), PlanView(editor.wording)
        self._answering = False
        self._held: list[ThoughtUpdate] = []
        """Thoughts that would have cut the answer in two."""

    async def begin(self) -> None:
        await self._think(self._thoughts.opening())

    async def step(self, step: Step | HiddenStep) -> None:
        if step.number <= self.told:
            return
        self.told = step.number
        try:
            await self._think(self._thoughts.of(step))
            if isinstance(step, Step):
                for update in filter(None, [self._plan.take(step), *self.calls.take(step)]):
                    update.field_meta = meta_of(self._job, step.created_at, step.phase, step)
                    await self._editor.send(update)
        except Exception as error:  # A user's own stage may put anything in a step.
            logger.warning("Step %d of job %s was not shown: %r", step.number, self._job.id, error)

    async def answer(self, text: str) -> None:
        if not self._answering:
            await self._think(self._thoughts.closing())
            self._answering = True
        await self.say(text)

    async def complete(self, rest: str, confidence: float | None) -> None:
        """`rest` is whatever of the answer has not been sent."""
        self._thoughts.conclude(confidence)
        await self.close_calls(completed=True)
        await self.answer(rest)
        await self.break_off()

    async def break_off(self) -> None:
        """No more of this answer will come, so the thoughts that it held back may go."""
        held, self._held, self._answering = self._held, [], False
        await self._think(held)

    async def close_calls(self, *, completed: bool) -> None:
        for update in self.calls.close(completed=completed):
            await self._editor.send(update)

    async def say(self, text: str) -> None:
        if text:
            await self._editor.say(text, {"context": {"requestId": str(self._job.id)}})

    async def _think(self, thoughts: Iterable[ThoughtUpdate]) -> None:
        for thought in thoughts:
            if self._answering:
                self._held.append(thought)
            else:
                await self._editor.think(thought.text, thought.meta, paced=self.paced)

"""Puts one job's answer through its question's checks."""

from ponder.reasoning.grading.graders import NoVerdict
from ponder.records.job import ALONE, Job
from ponder.records.step import Step
from ponder.records.text import clipped
from ponder_service.backend import Backend
from ponder_service.bulk.batch.outcome import RowOutcome
from ponder_service.bulk.eval.marks import grades
from ponder_service.bulk.eval.marks.checks import CodeCheck, JudgeCheck
from ponder_service.bulk.eval.marks.grades import MODEL_LABELLED, Grade
from ponder_service.bulk.eval.marks.judges import Appraisal, Judges
from ponder_service.bulk.eval.plan import Entry
from ponder_service.openai.texts import output_text

_LONGEST_REASON = 500


class Marking:
    """Code's checks come first, so no judge is paid to read an answer that is already wrong."""

    def __init__(self, backend: Backend, entry: Entry, job: Job, judges: Judges) -> None:
        self._backend, self._checks, self._job_id = backend, entry.question.checks, job.id
        self._found = Grade(**dict(RowOutcome.of(job)), mode=entry.request.mode, model=job.model)
        self._failed: CodeCheck | None = None
        self._doubt: str | None = None
        self._heard: list[tuple[JudgeCheck, Appraisal]] = []
        self.uncanned: set[str] = set()
        """The tools that were used with arguments for which no result is canned."""
        if job.result is None:
            return
        is_shaped = entry.request.output_schema is not None
        answer = (output_text(job) if is_shaped else None) or job.result.answer
        evidence = backend.evidence(job.id)
        self._stored = grades.latest_among(evidence.feedback)
        self.uncanned = {str(c.tool) for c in evidence.calls if c.error_code == "no_canned_result"}
        latency = grades.busy_ms(evidence.calls)
        self._found = self._found.model_copy(update={"answer": answer, "latency_ms": latency})
        # Every key of the tenant can read a judge's job, and such a mode's answer is a step.
        is_restricted = job.mode in ALONE and not all(
            isinstance(step, Step) and step.visibility == "full" for step in evidence.steps
        )
        for check in sorted(self._checks, key=lambda each: isinstance(each, JudgeCheck)):
            try:
                if isinstance(check, CodeCheck):
                    self._failed = self._failed or (None if check.passes(answer) else check)
                elif is_restricted:
                    raise NoVerdict("The answer is restricted, so no judge may be shown it.")
                elif not (self._failed or self._doubt):
                    self._heard.append((check, judges.appraisal(entry, check, answer)))
            except NoVerdict as error:
                self._doubt = error.message

    @property
    def appraisals(self) -> list[Appraisal]:
        return [appraisal for _, appraisal in self._heard]

    def grade(self) -> Grade:
        """As the verdicts stand. A new grade is stored with the job."""
        found = self._found
        if not self._checks:
            return found
        if found.answer is None:
            return found.model_copy(update={"correct": False if found.has_failed else None})
        correct, reason = self._decide()
        graded_by = None if correct is None else MODEL_LABELLED if self._heard else "code"
        if correct is not None:
            judge = self.appraisals[0].request.model if self._heard else None
            feedback = grades.as_feedback(correct, self._checks, judge)
            if feedback != self._stored:
                self._backend.feedback(self._job_id, feedback.score, feedback.comment)
                self._stored = feedback
        reason = reason and clipped(reason, _LONGEST_REASON, "…")
        return found.model_copy(
            update={"correct": correct, "graded_by": graded_by, "grade_reason": reason}
        )

    def _decide(self) -> tuple[bool | None, str | None]:
        if failed := self._failed:
            return False, f"Failed {' | '.join(failed.expected)}" if self._checks[1:] else None
        doubt, said = self._doubt, []
        for check, appraisal in self._heard:
            try:
                passed, words = appraisal.verdict()
            except NoVerdict as error:
                doubt = error.message
                continue
            if passed == check.negated:
                return False, words
            said.append(words)
        return (None, doubt) if doubt else (True, " ".join(said) or None)

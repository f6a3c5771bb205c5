"""The text that OpenAI's protocols give for a completed job."""

import json

from ponder.models.library import first_tokens
from ponder.records.job import Job
from ponder_service.openai.parameters import KeptTerms
from ponder_service.openai.stops import Stops


def output_text(job: Job) -> str | None:
    """The JSON of a completed job that has an output schema."""
    own = job.result.model_extra or {} if job.result else {}
    return json.dumps(own["output"], ensure_ascii=False) if "output" in own else None


def answer_text(job: Job) -> str:
    """Up to where its request said to stop. The arguments of a call are never cut."""
    assert job.result
    text, kept = output_text(job) or job.result.answer, KeptTerms.of(job)
    if kept.ends_in_a_call:
        return text
    text, limit = Stops(kept.stops).passed(text, is_last=True), kept.max_output_tokens
    # A token has at least one byte, and the tokenizer takes seconds to load.
    return first_tokens(text, limit) if limit and len(text.encode()) > limit else text

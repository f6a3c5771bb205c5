"""The text that OpenAI's protocols give for a completed job."""

import json

from ponder.models.library import first_tokens
from ponder.records.job import Job
from ponder_service.openai.parameters import KeptTerms


def output_text(job: Job) -> str | None:
    """The JSON of a completed job that has an output schema."""
    own = job.result.model_extra or {} if job.result else {}
    return json.dumps(own["output"], ensure_ascii=False) if "output" in own else None


def answer_text(job: Job) -> str:
    """Within the limit that its request set."""
    assert job.result
    text, limit = output_text(job) or job.result.answer, KeptTerms.of(job).max_output_tokens
    return first_tokens(text, limit) if limit else text

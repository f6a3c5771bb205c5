"""A stage's images and PDFs: those that its prompts send, and those that its tools return."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ponder.errors import PonderError
from ponder.media.intake import link, require_room, take_in
from ponder.models.requests.attempts import Attempt, Question
from ponder.records.messages.dialogue import Utterance
from ponder.records.messages.message import Part, PromptMessage
from ponder.records.messages.parts import Attachment, FilePart, ImagePart, TextPart, ToolAnswer
from ponder.records.text import MAX_DEPTH, nested_deeper_than
from ponder.runtime.stage.journal import Journal
from ponder.store import attachments
from ponder.store.work import jobs

_FILE: TypeAdapter[ImagePart | FilePart] = TypeAdapter(ImagePart | FilePart)


def with_mentioned(journal: Journal, question: Question) -> Question:
    """With the files that its prompt mentions, as far as its model can take them."""
    catalog, prompt = journal.runtime.catalog, question.prompt
    own = prompt.own_attachments
    if own and (why := catalog.blind_spot(question.model, own)):
        raise PonderError("unsupported_attachment", why)
    if not (starts := tuple(prompt.mentions)):
        return question
    with journal.runtime.database.transaction() as db:
        held = attachments.of_job(db, journal.job.id)
    files = [each for each in held if each.digest.startswith(starts)]
    unseen = [each for each in files if catalog.blind_spot(question.model, [each])]
    if unseen:
        said = f"Model {question.model!r} cannot take the file that a tool returned."
        journal.note_once("attachment_withheld", said)
        prompt = prompt.adding("Some of the attachments above cannot be shown to you.")
    seen = [each for each in files if each not in unseen]
    return replace(question, prompt=replace(prompt, files=seen))


def bytes_for(journal: Journal, attempt: Attempt) -> dict[str, bytes]:
    if not (digests := {each.digest for each in attempt.attachments if not each.url}):
        return {}
    with journal.runtime.database.transaction() as db:
        return attachments.bytes_of(db, journal.job.id, digests)


def keep_from(journal: Journal, value: Any) -> tuple[Any, list[Attachment]]:
    """Store the files in a tool's result, and put a mention in the place of each.

    The tool has run, so a file that cannot be kept fails nothing. Its place says why.
    """
    kept: list[Attachment] = []

    def keep(part: ImagePart | FilePart) -> str:
        try:
            new = _stored(journal, part, place=len(kept) + 1)
        except PonderError as error:
            return f"[A file was not kept. {error.message}]"
        kept.append(new)
        return new.mention

    return (value if nested_deeper_than(MAX_DEPTH, value) else _swapped(value, keep)), kept


@dataclass
class OwnFiles:
    """The files in a stage's own messages. An agent sends each of them again at every turn."""

    journal: Journal
    _taken: dict[ImagePart | FilePart, Attachment] = field(default_factory=dict)

    def turn_of(self, message: Utterance) -> PromptMessage:
        content = message.content
        said = [content] if isinstance(content, str) else map(self._part, content)
        answered = [ToolAnswer(id=message.tool_call_id or "")] if message.role == "tool" else []
        return PromptMessage(role=message.role, parts=[*answered, *said, *message.tool_calls])

    def _part(self, part: Part) -> str | Attachment:
        if isinstance(part, TextPart):
            return part.text
        if isinstance(part, Attachment):
            return self._held(part)
        if part not in self._taken:
            self._taken[part] = _stored(self.journal, part, place=len(self._taken) + 1)
        return self._taken[part]

    def _held(self, named: Attachment) -> Attachment:
        """Its measures bound its cost, so they are those on record."""
        if named.url:
            return link(named.url, named.name, named.detail)
        with self.journal.runtime.database.transaction() as db:
            for held in attachments.of_job(db, self.journal.job.id):
                if held.digest == named.digest:
                    return held.model_copy(update={"detail": named.detail})
        raise attachments.not_found(named.digest)


def _stored(journal: Journal, part: ImagePart | FilePart, *, place: int) -> Attachment:
    [upload] = take_in([part], first=place)
    if upload.attachment.url:
        return upload.attachment
    with journal.runtime.database.transaction() as db:
        pruned = jobs.lock(db, journal.job.id).pruned
        held = {each.digest: each for each in attachments.of_job(db, journal.job.id)}
        new = held.setdefault(upload.attachment.digest, upload.attachment)
        require_room(len(held), sum(each.size_bytes for each in held.values()))
        if not pruned:
            attachments.add(db, journal.job.id, journal.job.tenant_id, new, upload.data)
    return new.model_copy(update={"detail": upload.attachment.detail})


def _swapped(value: Any, swap: Callable[[ImagePart | FilePart], str]) -> Any:
    match value:
        case {"type": "image_url" | "file"} if part := _with_bytes(value):
            return swap(part)
        case dict():
            return {key: _swapped(item, swap) for key, item in value.items()}
        case list():
            return [_swapped(item, swap) for item in value]
    return value


def _with_bytes(value: dict[str, Any]) -> ImagePart | FilePart | None:
    """A link that a tool returns is only data."""
    try:
        part = _FILE.validate_python(value)
    except ValidationError:
        return None
    source = part.image_url.url if isinstance(part, ImagePart) else part.file.file_data
    return part if source.startswith("data:") else None

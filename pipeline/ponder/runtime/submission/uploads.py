"""Takes in the images and PDFs of a request, before its job is accepted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from sqlalchemy import Connection

from ponder.media.intake import Upload, link, require_room, take_in
from ponder.records.messages.message import Part
from ponder.records.messages.parts import Attachment, FilePart, ImagePart, TextPart
from ponder.records.request import Request
from ponder.store import attachments
from ponder.store.postgres.database import Database


@dataclass(frozen=True)
class Uploads:
    request: Request
    """With an attachment in the place of each image and file."""
    each: Sequence[Upload] = ()

    @classmethod
    def of(cls, request: Request, database: Database, tenant_id: int) -> Self:
        messages = request.messages or []
        given = [p for message in messages for p in message.parts if not isinstance(p, TextPart)]
        if not given:
            return cls(request)
        new = iter(take_in([part for part in given if isinstance(part, ImagePart | FilePart)]))
        each = [
            _again(part, database, tenant_id) if isinstance(part, Attachment) else next(new)
            for part in given
        ]
        sizes = {upload.attachment.digest: upload.attachment.size_bytes for upload in each}
        require_room(len(each), sum(sizes.values()))

        taken = (upload.attachment for upload in each)

        def swapped(parts: list[Part]) -> list[Part]:
            return [part if isinstance(part, TextPart) else next(taken) for part in parts]

        messages = [
            m if isinstance(m.content, str) else m.model_copy(update={"content": swapped(m.parts)})
            for m in messages
        ]
        return cls(request.model_copy(update={"messages": messages}), each)

    def store(self, db: Connection, job_id: UUID, tenant_id: int) -> None:
        for upload in sorted(self.each, key=lambda upload: upload.attachment.digest):
            if not upload.attachment.url:
                attachments.add(db, job_id, tenant_id, upload.attachment, upload.data)


def _again(named: Attachment, database: Database, tenant_id: int) -> Upload:
    """One that an earlier job holds. Its measures bound its cost, so the caller's are ignored."""
    if named.url:
        return Upload(link(named.url, named.name or "an image", named.detail), None)
    with database.transaction() as db:
        held = attachments.of_tenant(db, tenant_id, named.digest)
    own = {"name": named.name or held.name, "detail": named.detail}
    return Upload(held.model_copy(update=own), None)

"""Turns the blocks of an editor's prompt into a query."""

from collections.abc import Sequence

from acp import schema

from ponder.errors import PonderError


def query_of(blocks: Sequence[object]) -> str:
    """Attached files follow the user's words, each of which keeps its place as a link."""
    said: list[str] = []
    attached: list[str] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                said.append(text)
            case schema.ResourceContentBlock(name=name, uri=uri):
                said.append(f"[{name}]({uri})")
            case schema.EmbeddedResourceContentBlock(
                resource=schema.TextResourceContents(uri=uri, text=text)
            ):
                said.append(f"<{uri}>")
                attached.append(f'<file uri="{uri}">\n{text}\n</file>')
            case _:
                raise PonderError(
                    "invalid_request", "Ponder reads text, links and text files only."
                )
    words = ""
    for part in said:
        words += part if not words or words[-1].isspace() or part[:1].isspace() else f" {part}"
    return "\n\n".join([words, *attached])

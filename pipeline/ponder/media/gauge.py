"""Measures files in a process of its own, which a crash or a hang in a decoder may end.

It reads a line of base64 for each file, and prints a line of JSON: its measures, or its `fault`.
"""

import json
import resource
import sys
from base64 import b64decode
from contextlib import suppress
from io import BytesIO
from typing import Any

MAX_PIXELS = 120_000_000
MAX_PAGES = 1000

_MEMORY_BYTES = 3_000_000_000
_IMAGES = {"PNG": "png", "JPEG": "jpeg", "MPO": "jpeg", "GIF": "gif", "WEBP": "webp"}
"""By Pillow's name. An MPO is a JPEG with further pictures after its end, as phones write."""
_ALLOWED = "Convert it to PNG, JPEG, GIF, WebP or PDF"


def _image(data: bytes) -> dict[str, Any]:
    from PIL import Image, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None
    try:
        image = Image.open(BytesIO(data))
    except UnidentifiedImageError:
        return {"fault": f"is of a type that is not allowed, or is damaged. {_ALLOWED}"}
    width, height = image.size
    if image.format not in _IMAGES:
        return {"fault": f"is of the type {image.format}, which is not allowed. {_ALLOWED}"}
    if width * height > MAX_PIXELS:
        return {"fault": f"has {width * height:,} pixels, and the limit is {MAX_PIXELS:,}"}
    image.draft(None, (1, 1))  # A JPEG is checked as well at an eighth of its size.
    image.load()
    return {"media_type": f"image/{_IMAGES[image.format]}", "width": width, "height": height}


def _pdf(data: bytes) -> dict[str, Any]:
    from pypdfium2 import PdfDocument, PdfiumError

    try:
        document = PdfDocument(data)
    except PdfiumError as error:
        if "password" in str(error):
            return {"fault": "needs a password. Send a copy that has none"}
        raise
    if (pages := len(document)) > MAX_PAGES:
        return {"fault": f"has {pages:,} pages, and the limit is {MAX_PAGES:,}"}
    text = sum(len(page.get_textpage().get_text_range().encode()) for page in document)
    return {"media_type": "application/pdf", "pages": pages, "text_bytes": text}


def _measures(data: bytes) -> dict[str, Any]:
    try:
        return _pdf(data) if b"%PDF-" in data[:1024] else _image(data)
    except Exception as error:  # Each decoder has errors of its own.
        return {"fault": f"is damaged: {str(error).rstrip('.')[:200] or type(error).__name__}"}


if __name__ == "__main__":
    with suppress(ValueError):  # The limit is lower already, or this system has none.
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    for line in sys.stdin.buffer:
        print(json.dumps(_measures(b64decode(line))), flush=True)

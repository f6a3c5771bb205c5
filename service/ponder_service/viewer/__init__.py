"""Serves the viewer: static pages that read the HTTP API with their user's key."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parent / "static"
# Some systems' own tables call a module `text/plain`, which a browser refuses to run.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # The browser parses no string as markup, unless it comes through the sanitiser.
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Every load checks its tags, so an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}

_Tag = Annotated[str | None, Header()]


@router.get("/")
def viewer_page(if_none_match: _Tag = None) -> Response:
    return viewer_file("index.html", if_none_match)


@router.get("/viewer/{name:path}")
def viewer_file(name: str, if_none_match: _Tag = None) -> Response:
    if (path := _files().get(name)) is None:
        raise HTTPException(404)
    content = path.read_bytes()
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(content).hexdigest()[:20]}"'}
    if if_none_match == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[path.suffix])


@cache
def _files() -> dict[str, Path]:
    """A request picks one of these by name, and never makes a path of its own."""
    found = (path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES)
    return {path.relative_to(_FOLDER).as_posix(): path for path in found}

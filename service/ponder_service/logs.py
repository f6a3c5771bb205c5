"""Where a command's logs go."""

import json
import logging
import sys
from datetime import UTC, datetime

from ponder.redaction import scrubbed
from ponder.runtime.traces import WHEREABOUTS
from ponder.settings import Settings
from ponder_service.terminal import plain

_CHATTY = ("httpx", "httpx2", "httpcore", "httpcore2", "openai", "alembic", "mcp", "aiohttp")
"""At their lower levels these log addresses and whole requests."""


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": scrubbed(record.getMessage()),
            **(WHEREABOUTS.get() or {}),
            **getattr(record, "whereabouts", {}),
        }
        if record.exc_info:
            fields["exception"] = scrubbed(self.formatException(record.exc_info))
        return json.dumps(fields)


class _TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        place = " ".join((WHEREABOUTS.get() or getattr(record, "whereabouts", {})).values())
        record.place = f" [{place}]" if place else ""
        return plain(scrubbed(super().format(record))).plain


def _drop_query_string(record: logging.LogRecord) -> bool:
    """A search's words are users' text."""
    match record.args:
        case (client, method, str(target), *rest):
            record.args = (client, method, target.partition("?")[0], *rest)
    return True


def configure(settings: Settings, *, default: str | None) -> None:
    """Log to standard error at `PONDER_LOG_LEVEL` or `default`. With neither, log nothing."""
    logging.captureWarnings(True)
    if level := settings.log_level or default:
        handler = logging.StreamHandler()
        as_text = settings.log_format == "text" if settings.log_format else sys.stderr.isatty()
        layout = "%(asctime)s %(levelname)s %(name)s%(place)s: %(message)s"
        handler.setFormatter(_TextLines(layout) if as_text else _JsonLines())
        logging.basicConfig(level=level.upper(), handlers=[handler])
    else:
        logging.basicConfig(handlers=[logging.NullHandler()])
    logging.getLogger("uvicorn.access").addFilter(_drop_query_string)
    # Celery's two lines for each task say less than the runner's one.
    for name in (*_CHATTY, "celery.app.trace", "celery.worker.strategy"):
        logging.getLogger(name).setLevel(logging.WARNING)

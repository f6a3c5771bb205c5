"""Where a command's logs go."""

import logging

from ponder.settings import Settings


def configure(settings: Settings, *, default: str | None) -> None:
    """Log to standard error at `PONDER_LOG_LEVEL` or `default`. With neither, log nothing."""
    logging.captureWarnings(True)
    if level := settings.log_level or default:
        layout = "%(asctime)s %(levelname)s %(name)s: %(message)s"
        logging.basicConfig(level=level.upper(), format=layout)
    else:
        logging.basicConfig(handlers=[logging.NullHandler()])
    # At their lower levels these log addresses and whole requests.
    for name in ("httpx", "httpcore", "openai", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)

"""The `ponder` command."""

import signal
import sys

from ponder.errors import PonderError
from ponder_service.cli.commands import app


def main() -> None:
    # Being told to stop, by anyone, takes the same orderly way out as Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="ponder")
    except PonderError as error:
        from ponder_service.terminal import say

        say(f"Error: {error.message}", "red")
        sys.exit(1)

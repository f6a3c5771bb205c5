"""The `ponder` command."""

import io
import os
import signal
import sys

from ponder.errors import PonderError
from ponder_service.cli import commands  # noqa: F401 - declares the commands
from ponder_service.cli.app import app


def main() -> None:
    # Being told to stop, by anyone, takes the same orderly way out as Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that lacks a model's characters
    try:
        # Bytes that are not UTF-8 would come as lone surrogates, which nothing can encode.
        app([os.fsencode(word).decode(errors="replace") for word in sys.argv[1:]], "ponder")
    except PonderError as error:
        from ponder_service.terminal import say

        say(f"Error: {error.message}", "red")
        sys.exit(1)

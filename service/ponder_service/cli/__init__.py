"""The `ponder` command."""

import io
import os
import signal
import sys

from ponder.errors import PonderError
from ponder_service.cli.commands import application


def main() -> None:
    # Being told to stop, by anyone, takes the same orderly way out as Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that lacks a model's characters
    # Bytes that are not UTF-8 would come as lone surrogates, which nothing can encode.
    words = [os.fsencode(word).decode(errors="replace") for word in sys.argv[1:]]
    try:
        application(loading=words)(words, "ponder")
    except PonderError as error:
        from ponder_service.terminal import say

        say(f"Error: {error.message}", "red")
        sys.exit(1)

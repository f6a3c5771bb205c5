"""List the tools that a job may name."""

from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Json
from ponder_service.terminal import print_json, print_rows, say


def command(json: Json = False) -> None:
    with connect() as backend:
        listing = backend.tools()
    for fault in listing.unavailable:
        say(fault.message, "yellow")
    if json:
        print_json([tool.model_dump(mode="json") for tool in listing.data])
    else:
        print_rows([tool.model_dump(exclude={"parameters"}) for tool in listing.data])

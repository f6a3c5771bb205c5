"""What stands in for a model or a tool counts only the requests that arrived whole."""

import socket

import pytest

from shop import Shop

WHOLE = b'POST /ship HTTP/1.1\r\nHost: shop\r\nContent-Length: 14\r\n\r\n{"order": "7"}'


@pytest.mark.parametrize(
    "sent", [WHOLE[:22], WHOLE[:33], WHOLE[:-16], WHOLE[:-14], WHOLE[:-1], WHOLE], ids=len
)
def test_a_request_whose_sender_was_killed_midway_is_no_run(sent):
    with Shop() as shop, socket.create_connection(shop.server_address) as sender:
        sender.sendall(sent)
        sender.shutdown(socket.SHUT_WR)
        sender.makefile("rb").read()
        assert shop.ran("ship") == ([{"order": "7"}] if sent == WHOLE else [])

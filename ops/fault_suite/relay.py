"""A TCP relay that stands for the network between Ponder and one of its servers."""

import select
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class TcpRelay:
    """It can drop connections, refuse new ones, or swallow what the open ones carry."""

    def __init__(self, url: str, listening: socket.socket | None = None) -> None:
        self.target = urlsplit(url)
        self._listening = listening or socket.create_server(("127.0.0.1", 0))
        host, port = self._listening.getsockname()
        self.url = url.replace(f"{self.target.hostname}:{self.target.port}", f"{host}:{port}")
        self.refusing = False
        self._open: set[socket.socket] = set()
        self._mute: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def go_silent(self) -> None:
        """Leave every open connection half open for good. New ones work."""
        self._mute.update(self._open.copy())

    def drop(self) -> None:
        for client in self._open.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def cut(self) -> None:
        self.refusing = True
        self.drop()

    def close(self) -> None:
        self.cut()
        self._listening.shutdown(socket.SHUT_RDWR)
        self._listening.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while client := self._listening.accept()[0]:
                self._open.add(client)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client:
            if not self.refusing:
                address = (self.target.hostname, self.target.port or 0)
                with socket.create_connection(address) as server:
                    self._pump(client, server)
            # A half-open connection does not tell its client that the server has hung up.
            while client in self._mute and client.recv(65536):
                pass
        self._open.discard(client)
        self._mute.discard(client)

    def _pump(self, client: socket.socket, server: socket.socket) -> None:
        routes = {client.fileno(): (client, server), server.fileno(): (server, client)}
        readable = select.poll()
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            readable.register(end, select.POLLIN)
        while True:
            for descriptor, _ in readable.poll():
                source, sink = routes[descriptor]
                if not (data := source.recv(65536)):
                    return
                if client not in self._mute:
                    sink.sendall(data)

"""Local models, each served from its first use until the command ends."""

import threading
from contextlib import ExitStack

from ponder.models.catalog import LocalServer
from ponder.settings import Settings
from ponder_service.local.llama import Llama
from ponder_service.local.ollama import Ollama
from ponder_service.local.weights import find_weights, is_built_in


class LocalModels(ExitStack):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._lock = threading.Lock()
        self._servers: dict[str, Llama | Ollama] = {}

    def serve(self, name: str) -> LocalServer:
        with self._lock:
            if name in self._servers:
                self._servers[name].revive()
            else:
                program = Ollama if is_built_in(name) else Llama
                server = program(self._settings, find_weights(self._settings, name))
                self.enter_context(server.running())
                self._servers[name] = server
            return self._servers[name].describe()

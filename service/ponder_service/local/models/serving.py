"""Local models, each served from its first use until the command ends."""

import threading
from contextlib import ExitStack

from ponder.models.catalog import LocalServer
from ponder.settings import ModelConfig, Settings
from ponder_service.local.models.llama import Llama
from ponder_service.local.models.ollama import Ollama
from ponder_service.local.models.weights import find_weights, is_built_in


class LocalModels(ExitStack):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._lock = threading.Lock()
        self._servers: dict[tuple[str, str | None], Llama | Ollama] = {}

    def serve(self, entry: ModelConfig) -> LocalServer:
        files = entry.model, entry.projector
        with self._lock:
            if files in self._servers:
                self._servers[files].revive()
            else:
                server = self._server(*files)
                self.enter_context(server.running())
                self._servers[files] = server
            return self._servers[files].describe()

    def _server(self, model: str, projector: str | None) -> Llama | Ollama:
        settings, weights = self._settings, find_weights(self._settings, model)
        if projector:
            return Llama(settings, weights, find_weights(settings, projector))
        return Ollama(settings, weights) if is_built_in(model) else Llama(settings, weights)

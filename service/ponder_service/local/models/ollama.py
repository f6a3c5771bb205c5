"""Ollama, which serves the models that Ponder chose. It is the faster on a CPU."""

import hashlib
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from ponder.errors import PonderError
from ponder.models.catalog import LocalServer
from ponder.settings import Settings
from ponder_service.local.folders import private_folder
from ponder_service.local.locks import exclusively
from ponder_service.local.models.weights import CONTEXT_TOKENS
from ponder_service.local.programs import OLLAMA, program_folder
from ponder_service.local.server import HOST, SharedServer

_CHAT_ML = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)
"""Ollama cannot run the Jinja template in a model's file, so it serves only ChatML models."""


class Ollama(SharedServer):
    """A server for one GGUF file."""

    name = "Ollama"

    def __init__(self, settings: Settings, weights: Path) -> None:
        digest = hashlib.sha256(bytes(weights)).hexdigest()[:12]
        super().__init__(private_folder(settings.home, f"ollama-{digest}"))
        self._bin = program_folder(settings.cache, OLLAMA)
        self._blobs = self.folder / "models" / "blobs"
        self._weights = weights

    def launch(self) -> "subprocess.Popen[bytes]":
        variables = {
            "HOME": str(self.folder),
            "OLLAMA_HOST": f"{HOST}:{self.port}",
            "OLLAMA_MODELS": str(self._blobs.parent),
            "OLLAMA_CONTEXT_LENGTH": str(CONTEXT_TOKENS),
            "OLLAMA_FLASH_ATTENTION": "0",  # On a CPU it is the slower way.
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_NO_CLOUD": "1",
        }
        return self.spawn([str(self._bin / "ollama"), "serve"], variables=variables)

    def answers(self) -> bool:
        try:
            return self._ask("GET", "version").is_success
        except httpx.TransportError:
            return False

    def describe(self) -> LocalServer:
        return LocalServer(
            model=self._model,
            api_base=f"http://{HOST}:{self.port}/v1",
            api_key="none",
            context_tokens=CONTEXT_TOKENS,
            weight_bytes=self._weights.stat().st_size,
            cuts_prompts=True,
        )

    @cached_property
    def _model(self) -> str:
        name = self._weights.stem
        with exclusively(self.folder / ".lock"):
            if not self._ask("POST", "show", model=name).is_success:
                self._create(name)
        return name

    def _create(self, model: str) -> None:
        with self._weights.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        blob = self._blobs / f"sha256-{digest}"
        blob.unlink(missing_ok=True)
        blob.symlink_to(self._weights.resolve())  # To upload it would copy gigabytes.
        reply = self._ask(
            "POST",
            "create",
            model=model,
            files={self._weights.name: f"sha256:{digest}"},
            template=_CHAT_ML,
            parameters={"stop": ["<|im_start|>", "<|im_end|>"]},
            stream=False,
        )
        if not reply.is_success:
            raise PonderError("server_failed", f"Ollama could not load {model}: {reply.text[:400]}")

    def _ask(self, method: str, route: str, **body: Any) -> httpx.Response:
        url = f"http://{HOST}:{self.port}/api/{route}"
        timeout = None if route == "create" else 30
        return httpx.request(method, url, json=body or None, timeout=timeout, trust_env=False)

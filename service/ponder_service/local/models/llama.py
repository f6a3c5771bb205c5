"""llama.cpp, which serves any GGUF model with the chat template that its file holds."""

import hashlib
import json
import subprocess
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from ponder.models.catalog import LocalServer
from ponder.settings import Settings
from ponder_service.local.folders import private_folder
from ponder_service.local.models.weights import CONTEXT_TOKENS
from ponder_service.local.programs import LLAMA_CPP, program_folder
from ponder_service.local.server import HOST, SharedServer

_SLOTS = 2


class Llama(SharedServer):
    name = "llama.cpp"

    def __init__(self, settings: Settings, weights: Path, projector: Path | None = None) -> None:
        files = bytes(weights) + (bytes(projector) if projector else b"")
        digest = hashlib.sha256(files).hexdigest()[:12]
        super().__init__(private_folder(settings.home, f"llama-{digest}"))
        self._bin = program_folder(settings.cache, LLAMA_CPP)
        self._weights = weights
        self._projector = projector
        self._context_tokens = CONTEXT_TOKENS

    def describe(self) -> LocalServer:
        return LocalServer(
            model=self._weights.stem,
            api_base=f"http://{HOST}:{self.port}/v1",
            api_key=self.password,
            context_tokens=self._context_tokens,
            weight_bytes=None if "-of-" in self._weights.name else self._weights.stat().st_size,
        )

    def launch(self) -> "subprocess.Popen[bytes]":
        return self.spawn(
            [
                *(str(self._bin / "llama-server"), "--model", str(self._weights)),
                *(("--mmproj", str(self._projector)) if self._projector else ()),
                *("--host", HOST, "--port", str(self.port)),
                *("--api-key-file", str(self.password_file)),
                *("--parallel", str(_SLOTS), "--ctx-size", str(_SLOTS * CONTEXT_TOKENS)),
                *("--cache-ram", "512", "--offline", "--no-webui", "--no-slots"),
                # conda-forge's x86 build has no half-precision instructions, and emulating them
                # in attention takes most of its time.
                *("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"),
                # The stages are the thinking, and small models loop without a penalty.
                *("--reasoning", "off", "--repeat-penalty", "1.1"),
            ]
        )

    def answers(self) -> bool:
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=30)) as http:
                http.request("GET", "/props", headers={"Authorization": f"Bearer {self.password}"})
                properties = json.load(http.getresponse())
            self._context_tokens = properties["default_generation_settings"]["n_ctx"]
        except (OSError, HTTPException, ValueError, KeyError):
            return False
        return True

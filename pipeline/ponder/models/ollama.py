"""Asks an Ollama server what one of its models can do."""

import os
import threading
from typing import Any

import httpx
from cachetools import TTLCache, cached

_DEFAULT_BASE = "http://localhost:11434"
_WINDOW = 16_384
"""Ollama sets memory aside for the whole window, so a model's own is used only if it is smaller."""
_FEATURES = {
    "tools": "supports_function_calling",
    "vision": "supports_vision",
    "thinking": "supports_reasoning",
}


@cached(TTLCache(256, ttl=300), lock=threading.Lock())
def model_info(name: str, api_base: str | None, api_key: str | None) -> dict[str, Any]:
    """In the words of LiteLLM's table. Of a server that does not answer, it gives only a window."""
    base = (api_base or os.environ.get("OLLAMA_API_BASE") or _DEFAULT_BASE).rstrip("/")
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    try:
        url, body = f"{base.removesuffix('/api/chat')}/api/show", {"model": name.partition("/")[2]}
        shown = httpx.post(url, json=body, headers=headers, timeout=5).raise_for_status().json()
    except (httpx.HTTPError, ValueError):
        shown = {}
    windows = [n for key, n in (shown.get("model_info") or {}).items() if "context_length" in key]
    info: dict[str, Any] = {"max_input_tokens": min([*windows, _WINDOW])}
    if capabilities := shown.get("capabilities"):
        info |= {feature: word in capabilities for word, feature in _FEATURES.items()}
    return info

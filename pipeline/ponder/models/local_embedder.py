"""A small embedding model that runs in the worker, from the `embeddings` extra."""

import threading
from functools import cache
from importlib.util import find_spec
from typing import Any

from ponder.errors import PonderError
from ponder.settings import Settings

MODEL = "Xenova/all-MiniLM-L6-v2"

_LOADING = threading.Lock()


def require_installed() -> None:
    if find_spec("fastembed") is None:
        raise PonderError(
            "invalid_setting",
            'memory.embedder = "local" needs the embeddings extra: pip install ".[embeddings]".',
        )


def embed(text: str) -> list[float]:
    with _LOADING:
        model = _model()
    vector: list[float] = next(iter(model.embed([text]))).tolist()
    return vector


@cache
def _model() -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if MODEL not in [known["model"] for known in TextEmbedding.list_supported_models()]:
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MODEL), dim=384
        )
    return TextEmbedding(MODEL, cache_dir=str(Settings.load().cache / "embedders"), threads=1)

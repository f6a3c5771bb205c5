"""Finds the GGUF file that a local model's name stands for, and downloads it if need be."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ponder.errors import PonderError
from ponder.files import absolute
from ponder.models.catalog import LOCAL, is_file
from ponder.settings import Settings
from ponder_service.local.folders import cache_folder, private_folder
from ponder_service.local.locks import exclusively
from ponder_service.terminal import say

DEFAULT = "hf:Qwen/Qwen2.5-1.5B-Instruct-GGUF/qwen2.5-1.5b-instruct-q4_k_m.gguf"
FALLBACK = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"

_NAME = re.compile(r"hf:(?P<repository>[\w.-]+/[\w.-]+)(?:/(?P<file>.+)|:(?P<quantisation>\w+))?")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_PREFERRED = ("q4_k_m", "q8_0")


def find_weights(settings: Settings, name: str) -> Path:
    if name == LOCAL:
        return _default_weights(settings)
    return weights_on_disk(name) if is_file(name) else _download(settings.cache, name)


def weights_on_disk(name: str) -> Path:
    path = absolute(name)
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise PonderError("unknown_model", f"Cannot read model {path}: {error.strerror}.") from None
    if magic != b"GGUF":
        raise PonderError("unknown_model", f"The model {path} is not a GGUF file.")
    return path


def fallback_marker(settings: Settings) -> Path:
    """Exists once the default model has failed to download, so that no run waits for it again."""
    return settings.home / "models" / "use-fallback"


def fallback_warning(settings: Settings) -> str:
    return (
        f"The default model could not be downloaded, so {FALLBACK.removeprefix('hf:')} stands in. "
        "It only shows the machinery working: do not trust its answers. Name a better model with "
        f"--model, or delete {fallback_marker(settings)} to try the default again."
    )


def _default_weights(settings: Settings) -> Path:
    marker = fallback_marker(settings)
    if not marker.exists():
        try:
            return _download(settings.cache, DEFAULT)
        except PonderError as error:
            say(error.message, "dim")
    weights = _download(settings.cache, FALLBACK)
    private_folder(settings.home, marker.parent.name)
    marker.touch()
    say(fallback_warning(settings), "yellow")
    return weights


def _download(cache: Path, name: str) -> Path:
    """Once a name has been fetched, a link remembers it and the network is not asked again."""
    if not (parts := _NAME.fullmatch(name)):
        raise PonderError(
            "unknown_model",
            f"Write model {name!r} as hf:OWNER/REPOSITORY, with :QUANTISATION or /FILE if needed.",
        )
    link = cache / "models" / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.link"
    with cache_folder(cache, "models") as models, exclusively(link.with_suffix(".lock")):
        if not link.exists():
            say(f"Downloading {name.removeprefix('hf:')}. This happens once.")
            with _explained(name):
                weights = _convert(models) if name == FALLBACK else _fetch(models, parts)
            link.unlink(missing_ok=True)
            link.symlink_to(weights)
    return link.readlink()


def _fetch(models: Path, parts: re.Match[str]) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    repository = parts["repository"]
    # A model that the user did not name is never fetched with the user's token.
    token = False if parts.string == DEFAULT else None
    listed = list_repo_files(repository, token=token)
    files = choose_files(listed, parts["file"], parts["quantisation"])
    paths = [hf_hub_download(repository, file, cache_dir=models, token=token) for file in files]
    return weights_on_disk(str(paths[0]))


def choose_files(listed: list[str], file: str | None, quantisation: str | None) -> list[str]:
    """One model from a repository's files: a single file, or its shards in order."""
    models: dict[str, list[str]] = {}
    for path in sorted(listed):
        if path.lower().endswith(".gguf") and "mmproj" not in path.lower():
            models.setdefault(_SHARD.sub("", path), []).append(path)
    if file:
        chosen = [model for model in models if model == _SHARD.sub("", file)]
    else:
        tags = [quantisation.lower()] if quantisation else _PREFERRED
        chosen = [m for tag in tags for m in models if re.search(rf"\b{tag}\.gguf$", m.lower())]
        if len(models) == 1 and not quantisation:
            chosen = list(models)
    if not chosen:
        offered = ", ".join(list(models)[:20])
        raise LookupError(f"name one of its files: {offered}" if models else "it has no GGUF file")
    return models[chosen[0]]


def _convert(models: Path) -> Path:
    from huggingface_hub import hf_hub_download

    from ponder_service.local.conversion import SOURCE_FILES, convert_smollm

    repository = FALLBACK.removeprefix("hf:")
    paths = [hf_hub_download(repository, f, cache_dir=models, token=False) for f in SOURCE_FILES]
    weights = models / f"{repository.partition('/')[2]}.gguf"
    convert_smollm(Path(str(paths[0])).parent, weights)
    return weights


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"Hugging Face answered {status}" if status else " ".join(str(error).split())[:600]
        raise PonderError(
            "model_unavailable", f"Cannot download {name.removeprefix('hf:')}: {cause.rstrip('.')}."
        ) from error

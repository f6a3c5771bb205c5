"""Finds the GGUF file that a local model's name stands for, and downloads it if need be."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ponder.errors import PonderError
from ponder.files import absolute
from ponder.models.profile import LOCAL, is_file
from ponder.settings import Settings
from ponder_service.local.folders import cache_folder, private_folder
from ponder_service.local.locks import exclusively
from ponder_service.terminal import say

CONTEXT_TOKENS = 8192
"""What a local model is served with, for each request."""

DEFAULT = "hf:Qwen/Qwen2.5-1.5B-Instruct-GGUF/qwen2.5-1.5b-instruct-q4_k_m.gguf"
FALLBACKS = [f"hf:HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("1.7B", "360M", "135M")]
"""The most capable first. These repositories hold safetensors, which are converted."""

_NAME = re.compile(r"hf:(?P<repository>[\w.-]+/[\w.-]+)(?:/(?P<file>.+)|:(?P<quantisation>\w+))?")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_PREFERRED = ("q4_k_m", "q8_0")


def is_built_in(name: str) -> bool:
    return name in (LOCAL, DEFAULT, *FALLBACKS)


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


def fallback_warning(settings: Settings) -> str | None:
    """What to say if another model stands in for the default."""
    if not (name := _stand_in(settings)):
        return None
    return (
        f"The default model could not be downloaded, so {name.removeprefix('hf:')} stands in. "
        "It is small, so check its answers. Name a better model with --model, or delete "
        f"{_marker(settings)} to try the default again."
    )


def _marker(settings: Settings) -> Path:
    """Names the model that stands in, so that no later run waits for the default again."""
    return settings.home / "models" / "use-fallback"


def _stand_in(settings: Settings) -> str | None:
    marker = _marker(settings)
    return marker.read_text() if marker.exists() else None


def _default_weights(settings: Settings) -> Path:
    name = _stand_in(settings) or _first_available(settings.cache)
    if name != DEFAULT:
        private_folder(settings.home, _marker(settings).parent.name)
        _marker(settings).write_text(name)
    if warning := fallback_warning(settings):
        say(warning, "yellow")
    return _download(settings.cache, name)


def _first_available(cache: Path) -> str:
    for name in (DEFAULT, *FALLBACKS):
        try:
            _download(cache, name)
        except PonderError as error:
            if error.code != "model_unavailable" or name == FALLBACKS[-1]:
                raise
            say(error.message, "dim")
        else:
            break
    return name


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
                weights = _convert(cache, name) if name in FALLBACKS else _fetch(models, parts)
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
        # A projector is no model, so it is chosen only by its own name.
        if path.lower().endswith(".gguf") and (path == file or "mmproj" not in path.lower()):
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


def _convert(cache: Path, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    from ponder_service.local.models.conversion import SOURCE_FILES, convert_smollm

    repository = name.removeprefix("hf:")
    weights = (cache / "models" / f"{repository.partition('/')[2]}.gguf").absolute()
    # A download that is cut off goes on from what this folder holds.
    scratch = weights.with_suffix(".partial")
    for file in SOURCE_FILES:
        hf_hub_download(repository, file, local_dir=scratch, token=False)
    say("Converting it, which can take a minute.")
    convert_smollm(scratch, weights)
    weights.chmod(0o644)
    shutil.rmtree(scratch)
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

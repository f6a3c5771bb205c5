"""Installs the servers from conda-forge into the cache, once."""

import asyncio
import os
import shutil
import zlib
from pathlib import Path

from ponder.errors import PonderError
from ponder_service.local.folders import cache_folder
from ponder_service.local.locks import exclusively
from ponder_service.terminal import say

POSTGRES = "postgresql 18.* + pgvector >=0.8"
VALKEY = "valkey-server 9.*"
LLAMA_CPP = "llama.cpp >=9000 cpu*"
OLLAMA = "ollama 0.24.* cpu*"


def program_folder(cache: Path, spec: str) -> Path:
    """The `bin` folder of the package that `spec` names, with any that follow a `+`."""
    name = spec.split()[0]
    # A folder for each spec, so that a release never replaces what another one is running.
    prefix = (cache / "programs").resolve() / f"{name}-{zlib.crc32(spec.encode()):08x}"
    stamp = prefix / "installed"
    if not os.access(stamp, os.F_OK):
        with cache_folder(cache, "programs") as programs, exclusively(programs / ".lock"):
            if not os.access(stamp, os.F_OK):
                say(f"Installing {name} into {prefix}. This happens once.")
                shutil.rmtree(prefix, ignore_errors=True)
                _install(spec, prefix, downloads=programs / "downloads")
                stamp.write_text(spec)
    return prefix / "bin"


def _install(spec: str, prefix: Path, downloads: Path) -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            spec.split(" + "),
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=True)

    try:
        asyncio.run(install())
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in rattler is not an Exception.
        cause = " ".join(str(error).split())[:300]
        raise PonderError(
            "install_failed",
            f"Could not install {spec!r} from conda-forge: {cause}. Check the network and the "
            "system's CA certificates, or use your own servers (docs/reference/configuration.md).",
        ) from error

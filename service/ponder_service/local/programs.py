"""Installs the servers from conda-forge into the cache, once."""

import asyncio
import shutil
from pathlib import Path

from ponder.errors import PonderError
from ponder_service.local.folders import cache_folder
from ponder_service.local.locks import exclusively
from ponder_service.terminal import say

POSTGRES = "postgresql 18.*"
VALKEY = "valkey-server 9.*"
LLAMA_CPP = "llama.cpp >=9000 cpu*"


def program_folder(cache: Path, spec: str) -> Path:
    """The `bin` folder of the package that `spec` names."""
    name = spec.split()[0]
    prefix = (cache / "programs").resolve() / name
    stamp = prefix / "installed"
    if not _says(stamp, spec):
        with cache_folder(cache, "programs") as programs, exclusively(programs / ".lock"):
            if not _says(stamp, spec):
                say(f"Installing {name} into {prefix}. This happens once.")
                shutil.rmtree(prefix, ignore_errors=True)
                _install(spec, prefix, downloads=programs / "downloads")
                stamp.write_text(spec)
    return prefix / "bin"


def _says(stamp: Path, spec: str) -> bool:
    try:
        return stamp.read_text() == spec
    except OSError:
        return False


def _install(spec: str, prefix: Path, downloads: Path) -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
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
            "system's CA certificates, or use servers of your own (docs/configuration.md).",
        ) from error

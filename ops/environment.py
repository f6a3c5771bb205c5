"""Builds the checkout's virtual environment on first use. Needs only the standard library."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
CONSTRAINTS = ROOT / "ops" / "constraints.txt"

_UV = "uv>=0.8,<1"


def launch(module: str, *, dev: bool = False) -> None:
    """Replace this process with `python -m module` in an up-to-date environment."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this file runs before any version is enforced
        sys.exit(f"Ponder needs Python 3.11 or later, and python3 is {sys.version.split()[0]}.")
    VENV.mkdir(exist_ok=True)
    with (VENV / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            _build(dev)
        except KeyboardInterrupt:
            sys.exit(130)
    # -P keeps files in the working folder from shadowing installed modules.
    os.execv(PYTHON, [str(PYTHON), "-P", "-m", module, *sys.argv[1:]])


def _build(dev: bool) -> None:
    recipe = bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    digest = hashlib.sha256(recipe).hexdigest()
    stamp = VENV / ("built-dev" if dev else "built")
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing Ponder into {VENV}. This happens once.", file=sys.stderr)
    _run(
        [sys.executable, "-m", "venv", str(VENV)],
        "Python could not make a virtual environment. On Debian or Ubuntu, install python3-venv.",
    )
    _run(
        [str(PYTHON), "-m", "pip", "install", "-q", "--disable-pip-version-check", _UV],
        "pip could not install uv; its reason is above.",
    )
    # uv splits the path of a constraints file at spaces, so these paths are relative.
    install = ["install", "-q", "-c", str(CONSTRAINTS.relative_to(ROOT))]
    _run(
        [str(PYTHON), "-m", "uv", "pip", *install, "-e", ".[dev]" if dev else "."],
        "uv could not install Ponder's dependencies; its reason is above. It does not read "
        "pip's settings, so name a package mirror in UV_DEFAULT_INDEX.",
    )
    (VENV / "built").write_text(digest)
    stamp.write_text(digest)


def _run(command: list[str], failure: str) -> None:
    # Standard output belongs to the command being launched, which may be printing JSON.
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, stdin=subprocess.DEVNULL).returncode:
        sys.exit(failure)

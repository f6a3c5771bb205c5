import json
import signal
import sys
from types import SimpleNamespace

import pytest

from ponder_service.backend import Remote
from ponder_service.cli import main


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A `PONDER_HOME` with no server named, so that commands use the embedded stack."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PONDER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PONDER_LEASE_SECONDS", "4")
    return tmp_path / "home"


@pytest.fixture
def evaluate(site, monkeypatch, capsys):
    """Runs the command in this process, which spares each run the start of an interpreter."""
    site.start_worker()
    monkeypatch.setattr(Remote, "poll_seconds", 0.05)

    def run(*flags):
        monkeypatch.setattr(sys, "argv", ["ponder", "eval", "q.csv", *map(str, flags)])
        handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        with pytest.raises(SystemExit) as ended:
            main()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        out, err = capsys.readouterr()
        report = json.loads(out) if out and "--json" in flags else None
        return SimpleNamespace(returncode=ended.value.code, stdout=out, stderr=err, report=report)

    return run

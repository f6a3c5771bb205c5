"""The tutorial, by the files and the commands on its page. Only the model is scripted."""

import os
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from harness import ROOT, eventually, in_background, left_running
from ponder.models.catalog import Catalog
from ponder.settings import Config
from ponder.testing import ScriptedModel

PAGE = (ROOT / "docs/tutorial.md").read_text("utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
FILES = re.findall(r"[Ss]ave this as `(\S+)`[^`]*```\w+\n(.*?)```", PAGE, re.DOTALL)


def shell(commands):
    """All that the commands print. Whatever they leave in the background is killed."""
    with in_background(commands, command=["bash", "-c"], stderr=subprocess.STDOUT) as process:
        try:
            return process.communicate(timeout=150)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def words(text):
    return " ".join(text.split())


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.mark.long
@pytest.mark.timeout(400)
def test_the_tutorial_runs_as_written(home, model, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    scripted = f'model = "openai/scripted"\napi_base = "{model.url}"'
    assert [name for name, _ in FILES] == ["bank.py", "support.py", "ponder.toml"]
    assert 'model = "local"' in dict(FILES)["ponder.toml"]
    for name, text in FILES:
        Path(name).write_text(text.replace('model = "local"', scripted))
    model.script("write", {"text": "A broken teapot."}, {"text": "Your money is on its way."})

    # The first block builds and activates the environment in which this test already runs.
    install, *session = [block for block in BLOCKS if block[0] in ("sh", "text")]
    assert install[1].startswith("ops/ponder --help\n")
    printed, job_id = [], ""
    for language, text in session:
        if language == "sh":
            printed.append(shell(text.replace("JOB_ID", job_id)))
            started = re.search(r"Job (\S{36})", printed[0])
            assert started, printed[0]
            job_id = started[1]
        else:
            assert words(text) in words(printed[-1])

    _run, resumed, approved, refunds, _calls, totals = printed
    assert 'refund({"order": 1042, "reason": "A broken teapot."})' in words(resumed)
    assert "Answer Your money is on its way." in words(approved)
    assert refunds == "Order 1042: A broken teapot.\n"
    assert "completed 2 0.00028" in words(totals)
    assert [request.stage for request in model.requests] == ["write.1", "write.2"]
    assert "Order 1042 was refunded." in model.requests[-1].prompt
    eventually(lambda: not left_running(home))


@pytest.mark.parametrize("text", [t for language, t in BLOCKS if language == "toml"], ids=range(2))
def test_the_first_budget_is_too_small_for_either_model_and_the_second_is_enough(text):
    config = Config.model_validate(tomllib.loads(text))
    price = Catalog(config, serve_local=None).price(config.default_model)
    small, large = map(float, re.findall(r"--budget-usd (\S+)", PAGE))
    assert small < price.at_most(0, 256) < 2 * price.at_most(4000, 400) < large

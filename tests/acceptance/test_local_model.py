"""Jobs on a real model, through Ollama and llama.cpp. The first run downloads it."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import ClassVar

import pytest

import smolvlm
from harness import PONDER, left_running, ponder, ponder_json, refusal
from media import image, pdf
from ponder.settings import Settings
from ponder_service.local.models.weights import FALLBACKS, find_weights

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def weights():
    return find_weights(Settings(), FALLBACKS[-1])


class Hub(BaseHTTPRequestHandler):
    """A model hub with one repository, `team/tiny`."""

    asked: ClassVar[list[str]] = []
    weights = None

    def do_HEAD(self):
        self.asked.append(self.path)
        if "/team/tiny/" not in self.path:
            return self.send_error(403)
        entry = {"type": "file", "path": "tiny-Q8_0.gguf", "size": 1, "oid": "0"}
        body = json.dumps([entry]).encode() if "/api/" in self.path else self.weights.read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"tiny"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD() or b"")


@pytest.fixture
def hub(weights, home, monkeypatch):
    """Points commands at that hub, with a cache that holds the programs and the last fallback."""
    cache = home.parent / "cache"
    (cache / "models").mkdir(parents=True)
    for link in weights.parent.glob("*.link"):
        if link.readlink() == weights:
            (cache / "models" / link.name).symlink_to(weights)
    programs = weights.parent.parent / "programs"
    programs.mkdir(exist_ok=True)  # On a new machine, no test may have installed one yet.
    (cache / "programs").symlink_to(programs)
    Hub.asked, Hub.weights = [], weights
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("PONDER_CACHE", str(cache))
        yield Hub
        server.shutdown()


@pytest.mark.long
@pytest.mark.parametrize("mode", ["plain", pytest.param("deliberate", marks=pytest.mark.soak)])
def test_with_no_model_named_a_job_completes_on_the_local_fallback(hub, home, monkeypatch, mode):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-to-be-spent")
    query = "Plan a move from MySQL to Postgres."
    done = ponder("run", query, "--json", "--mode", mode, command=PONDER, timeout=590)
    assert done.returncode == 0, done.stderr
    assert "SmolLM2-135M-Instruct stands in" in done.stderr
    assert done.stderr.count("name a model such as anthropic/") == 1
    tried = dict.fromkeys(re.findall(r"[\d.]+[BM](?=-Instruct)", " ".join(hub.asked)))
    assert list(tried) == ["1.5B", "1.7B", "360M"]

    job = json.loads(done.stdout)
    assert job["result"]["answer"]
    assert mode == "plain" or (job["result"]["plan"]["steps"] and job["result"]["critiques"])
    assert job["metrics"]["total_tokens"] > 100
    assert job["metrics"]["total_cost_usd"] == 0
    assert left_running(home) == []
    checks = {check["name"]: check["status"] for check in ponder_json("doctor")}
    assert checks["model local"] == "warning"


@pytest.mark.long
def test_a_model_that_the_user_names_runs_on_llama_cpp(hub, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-to-be-spent")
    flags = ("--json", "--mode", "plain", "--model", "hf:team/tiny")
    done = ponder("run", "Why is the sky blue?", *flags, command=PONDER, timeout=590)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["result"]["answer"]
    assert "ANTHROPIC_API_KEY" not in done.stderr
    assert len(list(home.glob("llama-*"))) == 1
    assert left_running(home) == []


# A model of this size repeats the instructions of `plain`, so it is asked for the colour alone.
LOOKING = """
from typing import Literal
from pydantic import BaseModel
from ponder import Result, stage, strategy

class Seen(BaseModel):
    colour: Literal["red", "green", "blue", "yellow"]

@stage("look")
def look(engine) -> str:
    return engine.call_llm("Name the colour.", Seen).colour

@strategy("look")
async def looking(task):
    return Result(answer=await look(), confidence=None)
"""


@pytest.mark.soak
def test_a_model_with_a_projector_names_the_colour_of_an_image(home):
    model, projector = smolvlm.files()
    entry = f'[models.eyes]\nmodel = "{model}"\nprojector = "{projector}"\ntemperature = 0\n'
    (home.parent / "ponder.toml").write_text(f'modules = ["looking"]\n{entry}')
    (home.parent / "looking.py").write_text(LOOKING)
    for colour in ("red", "blue"):
        (home.parent / "photo.png").write_bytes(image(colour, (400, 300)))
        flags = ("--json", "--mode", "look", "--model", "eyes", "--attach", "photo.png")
        done = ponder("run", "What colour is this image?", *flags, command=PONDER, timeout=290)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["result"]["answer"] == colour


@pytest.mark.parametrize(
    ("entry", "file", "cause"),
    [
        ("", image(), "cannot see, so it cannot take file. Name one that can, or give its entry a"),
        ("images = true", image(), "give its entry a projector"),
        ('projector = "mmproj.gguf"', pdf(), "cannot read PDFs"),
        ('projector = "hf:team/tiny"', image(), "must be the path of a .gguf file"),
    ],
    ids=["no projector", "only said to see", "a PDF", "no file named"],
)
def test_a_file_that_a_local_model_cannot_take_is_refused(hub, home, entry, file, cause):
    (home.parent / "ponder.toml").write_text(f'[models.main]\nmodel = "local"\n{entry}\n')
    (home.parent / "file").write_bytes(file)
    assert cause in refusal(ponder("run", "What is it?", "--model", "main", "--attach", "file"))
    assert hub.asked == []


def test_a_home_whose_marker_names_no_model_chooses_again(hub, home):
    (home / "models").mkdir(parents=True)
    (home / "models" / "use-fallback").touch()
    assert fetched("local").name == "SmolLM2-135M-Instruct.gguf"
    assert (home / "models" / "use-fallback").read_text() == FALLBACKS[-1]


def fetched(name):
    code = (
        "import sys; from ponder.settings import Settings; "
        "from ponder_service.local.models.weights import find_weights; "
        "print(find_weights(Settings(), sys.argv[1]))"
    )
    done = ponder(name, command=[sys.executable, "-c", code])
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


@pytest.mark.parametrize(
    ("name", "file"), [("local", "SmolLM2-135M-Instruct.gguf"), ("hf:team/tiny", "tiny-Q8_0.gguf")]
)
def test_the_hub_is_asked_about_a_model_only_once(hub, weights, name, file):
    found = fetched(name)
    assert (found.name, found.stat().st_size) == (file, weights.stat().st_size)
    assert hub.asked
    hub.asked.clear()
    assert fetched(name) == found
    assert hub.asked == []


def test_a_file_that_is_no_model_is_refused(home):
    (home.parent / "notes.gguf").write_text("Not a model.")
    assert "is not a GGUF file" in refusal(ponder("run", "Why?", "--model", "notes.gguf"))

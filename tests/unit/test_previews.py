"""What changes the digest of how a request would be run, and what does not."""

import subprocess
import sys
import tomllib
from contextlib import closing
from types import ModuleType, SimpleNamespace

import pytest

from ponder.models.catalog import Catalog
from ponder.reasoning import strategies  # noqa: F401 - declares the built-in modes
from ponder.reasoning.stage import STAGES
from ponder.reasoning.strategy import STRATEGIES, VERSIONS, find_strategy
from ponder.records.request import Request
from ponder.records.tools import User
from ponder.runtime.previews import preview as previews
from ponder.settings import Config
from ponder.tools.functions import FUNCTIONS
from ponder.tools.toolbox import Toolbox

CODE = '''
import ponder
from pathlib import Path
from pydantic import BaseModel, Field

TONE = "Be kind."
API_KEY = "sk-one"
UNUSED = "Nothing."

class Own(ponder.Options):
    rounds: int = 1

class Reply(BaseModel):
    text: str = Field(description="the reply")

class Wording:
    SIGN = "Yours."

def worded(query):
    return f"{TONE} Answer: {query} {Wording.SIGN}" + Path("prompt.txt").read_text()

@ponder.tool(safety="effect")
def pay(amount: int) -> str:
    """Pay it."""
    return "paid"

@ponder.stage("drafting")
def drafting(engine, query: str) -> str:
    """Drafts."""
    # A comment.
    assert API_KEY and query not in {"a", "b", "c"}
    return engine.call_llm(worded(query), Reply, model="small").text if len(query) > 1 else ""

@ponder.strategy("previewed", version=1, options=Own, tools=["pay"])
async def own(task, options):
    return ponder.Result(answer=await drafting(task.query), confidence=None)

@ponder.strategy("parent")
async def parent(task):
    return (await ponder.child(task.query, mode="previewed")).result
'''
CONFIG = """
[models.main]
model = "openai/a"
api_key_env = "ONE"
timeout_seconds = 5
requests_per_minute = 5
fallback = "spare"
parameters = { seed = 1, timeout = 7 }
[models.spare]
model = "openai/b"
[models.small]
model = "openai/c"
[models.idle]
model = "openai/d"
[stages.drafting]
max_tokens = 100
queue = "slow"
[stages.react]
max_tokens = 200
[tools.pay]
max_attempts = 2
"""


@pytest.fixture
def preview(tmp_path, monkeypatch):
    """Loads the code and the configuration afresh, with one piece of either replaced."""
    monkeypatch.chdir(tmp_path)

    def make(old="", new="", mode="previewed", **fields):
        (tmp_path / "prompt.txt").write_text("From a file.".replace(old, new))
        registries = [(each, dict(each)) for each in (STAGES, STRATEGIES, VERSIONS, FUNCTIONS)]
        monkeypatch.setitem(sys.modules, "own_code", module := ModuleType("own_code"))
        try:
            exec(CODE.replace(old, new), vars(module))
            config = Config.model_validate(tomllib.loads(CONFIG.replace(old, new)))
            request, strategy = Request(query="Q", mode=mode, **fields), find_strategy(mode)
            with closing(Toolbox(config)) as toolbox:
                runtime = SimpleNamespace(
                    config=config, catalog=Catalog(config, None), toolbox=toolbox
                )
                options, user = strategy.pin(request.options), User(tenant="t", role="admin")
                return previews.preview_of(runtime, request, strategy, options, "main", user)
        finally:
            for registry, before in registries:
                registry.clear()
                registry.update(before)

    return make


def changed(before, after):
    parts = {
        name
        for name in before.parts | after.parts
        if before.parts.get(name) != after.parts.get(name)
    }
    assert (before.digest != after.digest) == bool(parts)
    return parts


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("Be kind.", "Be brief.", "the strategy's code"),
        ("Answer: ", "Reply: ", "the strategy's code"),
        ("Yours.", "Best.", "the strategy's code"),
        ("the reply", "the whole reply", "the strategy's code"),
        ("From a file.", "From the file.", "the strategy's code"),
        ("len(query) > 1", "len(query) < 1", "the strategy's code"),
        ("version=1", "version=2", "the strategy's version"),
        ("rounds: int = 1", "rounds: int = 2", "the options"),
        ("Pay it.", "Pay it now.", "the tool pay"),
        ("amount: int", "amount: float", "the tool pay"),
        ('"paid"', '"sent"', "the tool pay"),
        ("openai/a", "openai/z", "the model main"),
        ("seed = 1", "seed = 2", "the model main"),
        ("openai/b", "openai/z", "the model spare"),
        ("openai/c", "openai/z", "the model small"),
        ("max_tokens = 100", "max_tokens = 99", "[stages.drafting]"),
    ],
)
def test_a_change_that_can_alter_an_answer_is_named_and_reaches_a_parent(preview, old, new, part):
    assert changed(preview(), preview(old, new)) == {part}
    assert changed(preview(mode="parent"), preview(old, new, "parent"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# A comment.", "# Another,\n\n    # and longer."),
        ('"""Drafts."""', ""),
        ("sk-one", "sk-two"),
        ("Nothing.", "Still nothing."),
        ('"ONE"', '"TWO"'),
        ("timeout_seconds = 5", "timeout_seconds = 50"),
        ("timeout = 7", "timeout = 70"),
        ("requests_per_minute = 5", ""),
        ("max_attempts = 2", "approval = true"),
        ('"slow"', '"fast"'),
        ("openai/d", "openai/z"),
        ("max_tokens = 200", "max_tokens = 99"),
    ],
)
def test_a_change_that_cannot_alter_an_answer_changes_nothing(preview, old, new):
    assert old in CODE + CONFIG
    for mode in ("previewed", "plain"):
        assert not changed(preview(mode=mode), preview(old, new, mode))


def test_a_built_in_prompt_counts_only_for_the_modes_that_use_it(preview, monkeypatch):
    before = {mode: preview(mode=mode) for mode in ("plain", "quick", "vote")}
    read = previews._template
    monkeypatch.setattr(previews, "_template", lambda name: read(name) + "!" * (name == "thought"))
    after = {mode: changed(earlier, preview(mode=mode)) for mode, earlier in before.items()}
    assert after == {"plain": set(), "quick": {"the built-in prompts"}, "vote": set()}


def test_every_built_in_prompt_counts_for_some_mode(preview, monkeypatch):
    read = set()
    monkeypatch.setattr(previews, "_template", read.add)
    for mode in list(STRATEGIES):
        options = {"panel": ["main"], "fallback": "spare"} if mode == "cascade" else {}
        preview(mode=mode, options=options, output_schema={"type": "string"})
    folder = previews.files("ponder.reasoning") / "prompts"
    every = {
        each.name.removesuffix(".j2") for each in folder.iterdir() if each.name.endswith(".j2")
    }
    assert every - read == {"recall_note"}  # Only memory uses it, which is no part of a request.


def test_a_model_that_the_options_name_counts(preview):
    fields = {"mode": "multi-agent", "options": {"critic_model": "idle"}}
    assert changed(preview(**fields), preview("openai/d", "openai/z", **fields)) == {
        "the model idle"
    }


def test_a_childs_side_effects_are_the_parents_unless_they_are_canned(preview):
    assert preview(mode="parent").side_effects == ["pay"]
    assert preview(mode="parent", rehearsal={"canned": [{"tool": "pay"}]}).side_effects == []


def test_every_process_has_the_same_digest():
    script = (
        "import ponder.reasoning.strategies\n"
        "from ponder.reasoning.strategy import STRATEGIES\n"
        "from ponder.runtime.previews.reach import CodeReach\n"
        f"{CODE}\n"
        "reach = CodeReach()\n"
        "reach.add([each.function for each in STRATEGIES.values()])\n"
        "print(reach.digest, len(reach.kinds))"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env={"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
    assert int(first.split()[1]) > 20

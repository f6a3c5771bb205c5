"""`ponder acp`, as an editor meets it."""

import json
import os
import sys
from base64 import b64encode
from itertools import groupby
from pathlib import Path

import psutil
import pytest
from acp import RequestError, schema

from editor import Editor
from harness import EASY, ROOT, eventually, left_running
from media import files_in, image
from ponder import Client
from ponder.settings import Settings
from ponder.testing import Disconnect, Failure, Hold, ScriptedModel, Text, ToolCalls
from ponder_service.acp.preferences import PHASES
from ponder_service.cli.commands.acp import own_api

ANSWER = "A scripted answer."
LONG = "First check the replicas, and then the extensions that they load. " * 20
REFUND = ToolCalls(("refund", {"order": "7"}))
FILES = schema.McpServerStdio(
    name="my files",
    command=sys.executable,
    args=[str(ROOT / "tests/mcp_server.py")],
    env=[schema.EnvVariable(name="SHOP_TOKEN", value="literal")],
)


def job_of(site, response):
    return site.job(response.field_meta["requestId"])


def error_of(act, *arguments, **options):
    with pytest.raises(RequestError) as raised:
        act(*arguments, **options)
    return raised.value.data["code"], str(raised.value)


def halting(hold):
    return Text(json.dumps({"answer": LONG.strip()}), midway=hold)


@pytest.mark.timeout(360)
def test_an_editor_watches_uses_tools_and_comes_back_to_its_conversation(site, model, shop):
    """Starting an agent costs more than its checks do, so they share two."""
    site.configure(
        "context_tokens = 50_000\n"
        + model.config("other").partition("\n")[2]
        + shop.table("refund", "approval = true")
        + shop.table("find", 'safety = "read"')
        + shop.table("close", 'approval = "admin"')
        + shop.table("ship")
        + '[visibility.steps]\nthinking = "summary"\n[visibility.tools]\nrefund = "hidden"\n'
    )
    site.start_worker()
    with Editor(PONDER_URL=site.api_url, PONDER_API_KEY=site.key()) as editor:
        thoughts_stream_in_the_chains_order_as_the_options_ask(site, model, editor)
        mcp_server = tools_are_shown_approved_and_run_beside_the_agent(site, model, shop, editor)
        only_a_turn_that_succeeded_ends_with_end_turn(site, model, editor)
        a_conversation_has_history_and_is_left_waiting(site, model, editor)
    assert (editor.process.returncode, editor.log.read_text()) == (0, "about was called\n")
    assert not psutil.pid_exists(mcp_server)

    words = 'strategy_planning = "Mode {{ job.mode }}, très bien."\nstep_brief = "{{ 1 / 0 }}"\n'
    Path("fr.toml").write_text(words, "utf-8")
    flags, key = ("--wording", "fr.toml", "--tool", "ship"), site.key(role="submitter")
    with Editor(*flags, PONDER_URL=site.api_url, PONDER_API_KEY=key) as again:
        it_is_loaded_and_its_jobs_are_carried_on(site, model, shop, again, editor.session)
        a_keys_limits_hold_and_a_broken_template_fails_nothing(site, model, shop, again)
    assert "step_brief failed" in again.log.read_text()


def thoughts_stream_in_the_chains_order_as_the_options_ask(site, model, editor):
    assert editor.open(tools="off")["model"] == "scripted"
    model.script("thought", {"reasoning": LONG, "assumptions": ["It is up"], "confidence": 0.7})
    model.script("planner", planning := Hold())
    model.script("answer", halting(answering := Hold()))
    turn = editor.begin(EASY)
    eventually(lambda: LONG.strip() in editor.thoughts)
    overlapping = error_of(editor.call, "prompt", session_id=editor.session, prompt=[])
    assert "still on its last prompt" in overlapping[1]
    planning.release()
    eventually(lambda: editor.answer)
    answering.release()
    response = turn.result()

    job = job_of(site, response)
    assert (response.stop_reason, editor.answer) == ("end_turn", job.result.answer)
    kinds = [kind for kind, _ in groupby(each["sessionUpdate"] for each in editor.updates)]
    thought = "agent_thought_chunk"
    assert kinds == [thought, "plan", thought, "agent_message_chunk", "usage_update"]
    metas = [each["_meta"] for each in editor.of(thought, "plan")]
    numbers = [meta["context"]["step"] for meta in metas if "step" in meta["context"]]
    assert numbers == sorted(numbers)
    assert max(meta.get("chunks", 0) for meta in metas) > 2
    assert all(meta["timestamp"] and meta["elapsedSeconds"] >= 0 for meta in metas)
    assert editor.phases == set(PHASES)
    for fact in (EASY, "deliberate mode", f"{job.metrics.llm_calls} model calls"):
        assert fact in editor.thoughts
    assert not [mark for mark in ("{", "It is up", "Asking") if mark in editor.thoughts]
    [usage] = editor.of("usage_update")
    assert (usage["used"], usage["size"]) == (120, 50_000)
    assert usage["cost"]["amount"] == float(job.metrics.total_cost_usd)
    assert response.usage.total_tokens == job.metrics.total_tokens

    said = {}
    for verbosity in ("off", "brief", "normal", "detailed"):
        editor.open(mode="quick", verbosity=verbosity, tools="off")
        editor.prompt(EASY)
        assert (editor.answer, editor.tools) == (ANSWER, [])
        said[verbosity] = editor.thoughts
    assert 0 == len(said["off"]) < len(said["brief"]) < len(said["detailed"])
    assert "A scripted thought" not in said["brief"]
    assert "A scripted thought" in said["normal"]
    assert "- A scripted assumption" in said["detailed"]

    editor.choose(mode="plain", verbosity="normal", phases="execution, prompt_analysis")
    editor.prompt(EASY)
    assert editor.phases == {"prompt_analysis", "execution"}
    assert editor.choose(phases="all", interval="0.01", model="other")["interval"] == "0.01"
    assert job_of(site, editor.prompt(EASY)).model == "other"
    assert editor.phases == set(PHASES)

    for option, value in [("mode", "fast"), ("model", "x"), ("interval", "nan"), ("a", "b")]:
        assert option in error_of(editor.choose, **{option: value})[1]
    picture = schema.ImageContentBlock(data="", mime_type="image/png")
    assert "image 1 is empty" in error_of(editor.prompt, picture)[1]
    picture = schema.ImageContentBlock(data=b64encode(image()).decode(), mime_type="image/png")
    editor.prompt(picture)
    editor.prompt("And what of it?")
    assert [files_in(request) for request in site.model.requests[-2:]] == [[image()]] * 2
    site.model.script("plain", Failure(400, "The image is too large."))
    huge = schema.ImageContentBlock(data=b64encode(image("blue")).decode(), mime_type="image/png")
    assert "too large" in error_of(editor.prompt, huge)[1]
    editor.prompt("Never mind that one.")
    assert files_in(site.model.requests[-1]) == [image()]
    assert "empty" in error_of(editor.prompt, " ")[1]


def tools_are_shown_approved_and_run_beside_the_agent(site, model, shop, editor):
    broken = schema.McpServerStdio(name="broken", command="./absent", args=[], env=[])
    assert "at most 64" in error_of(editor.open, *[broken] * 65)[1]
    editor.open(FILES, broken, mode="quick")
    shop.script("find", 400)
    steps = [
        {"id": "1", "description": "Refund", "tool": "refund", "parameters": {"order": "7"}},
        {"id": "2", "description": "Find", "tool": "find", "parameters": {"order": "$1.done$"}},
    ]
    model.script("planner", {"goal": "Refund it", "steps": steps, "confidence": 0.9})
    editor.choices = ["allow_once"]
    editor.prompt("Refund order 7.")
    assert editor.tools == [
        ["refund", "pending", "in_progress", "completed"],
        ["find", "in_progress", "failed"],
    ]
    assert [call.raw_input for call in editor.asked] == shop.ran("refund") == [{"order": "7"}]
    plans = [plan["entries"] for plan in editor.of("plan")]
    assert [[entry["status"] for entry in plan] for plan in plans[:4]] == [
        ["pending", "pending"],
        ["in_progress", "pending"],
        ["completed", "pending"],
        ["completed", "in_progress"],
    ]
    assert plans[4][1]["content"] == "Find (failed)"
    assert "broken is left out" in editor.thoughts
    assert "ship" not in site.asked("planner")[0].prompt

    def append(line):
        return ToolCalls(("my_files_append", {"path": "lines", "line": line}))

    editor.choose(mode="react")
    adding, about = ToolCalls(("my_files_add", {"a": 2, "b": 3})), ("my_files_about", {})
    model.script("react", REFUND, adding, *map(append, "abc"), ToolCalls(about))
    editor.choices = ["reject_once", "reject_once", "allow_always", "allow_once"]
    editor.prompt("Write it down.")
    assert [call.title.removeprefix("my_files.") for call in editor.asked] == [
        "refund",
        "append",
        "append",
        "about",
    ]
    ends = [statuses[-1] for statuses in editor.tools]
    assert ends == ["failed", "completed", "failed", "completed", "completed", "completed"]
    assert (Path("lines").read_text(), len(shop.ran("refund"))) == ("b\nc\n", 1)
    told = editor.of("tool_call_update")[-1]["rawOutput"]
    assert (told["variables"], told["folder"]) == (["SHOP_TOKEN"], str(site.folder))
    assert "literal" not in str(site.sql("SELECT j::text FROM ponder.jobs j"))

    model.script("react", REFUND)
    turn = editor.begin("Refund it again.")
    eventually(lambda: editor.asked)
    editor.call("cancel", session_id=editor.session)
    assert job_of(site, turn.result()).status == turn.result().stop_reason == "cancelled"
    assert editor.tools == [["refund", "pending", "failed"]]

    editor.choose(mode="plain")
    editor.prompt(EASY)
    assert (editor.answer, "has no tools" in editor.thoughts) == (ANSWER, True)
    return told["pid"]


def only_a_turn_that_succeeded_ends_with_end_turn(site, model, editor):
    editor.open(mode="plain")
    model.script("plain", Failure(401))
    with pytest.raises(RequestError) as raised:
        editor.prompt(EASY)
    job = site.job(raised.value.data["requestId"])
    assert (raised.value.code, raised.value.data["code"], job.status) == (
        -32603,
        "bad_key",
        "failed",
    )
    assert job.error.message in editor.answer == str(raised.value)

    model.script("plain", *[Text(None, "content_filter")] * 3)
    assert editor.prompt("Something forbidden.").stop_reason == "refusal"
    assert "refused" in editor.answer

    model.script("plain", *[Text("", "length")] * 3)
    assert editor.prompt(EASY).stop_reason == "max_tokens"

    site.tenant(budget_usd=0)
    spent = editor.prompt(EASY)
    assert (spent.stop_reason, spent.field_meta["code"]) == ("max_turn_requests", "budget_exceeded")
    assert "budget" in editor.answer
    site.tenant(budget_usd=None)

    model.script("plain", held := Hold())
    turn = editor.begin(EASY)
    held.wait()
    site.client().cancel(site.asked("plain")[-1].request_id)
    assert (turn.result().stop_reason, editor.answer) == ("cancelled", "This was cancelled.")

    assert (editor.prompt(EASY).stop_reason, editor.answer) == ("end_turn", ANSWER)
    assert "forbidden" not in site.asked("plain")[-1].prompt


def a_conversation_has_history_and_is_left_waiting(site, model, editor):
    editor.open(mode="plain", verbosity="detailed")
    notes = schema.TextResourceContents(uri="file:///notes.md", text="The code is 4417.")
    editor.prompt("Read", schema.EmbeddedResourceContentBlock(resource=notes))
    editor.choose(mode="react")
    model.script("react", REFUND)
    editor.begin("Refund it.")
    eventually(lambda: editor.asked)
    assert all(said in site.asked("react")[-1].prompt for said in ("4417", ANSWER))


def it_is_loaded_and_its_jobs_are_carried_on(site, model, shop, editor, session):
    for unknown in ("acp-unknown", ""):
        assert error_of(editor.load, unknown)[0] == "session_not_found"
    options = editor.load(session)
    assert (options["mode"], options["verbosity"]) == ("react", "detailed")
    asked, told, thought = "user_message_chunk", "agent_message_chunk", "agent_thought_chunk"
    kinds = [
        kind for kind, _ in groupby(u["sessionUpdate"] for u in editor.of(asked, told, thought))
    ]
    assert kinds == [asked, thought, told] * 2
    assert (editor.answer.startswith(ANSWER), "/resume" in editor.answer) == (True, True)
    editor.choices = ["allow_once"]
    editor.prompt("/resume")
    assert (editor.answer, len(shop.ran("refund"))) == (ANSWER, 2)

    editor.choose(mode="plain")
    model.script("plain", Failure(401))
    assert "failed" in error_of(editor.prompt, EASY)[1]
    assert (editor.prompt("/resume").stop_reason, editor.answer) == ("end_turn", ANSWER)

    editor.choose(mode="quick", tools="off")
    model.script("answer", halting(broken := Hold(Disconnect())))
    turn = editor.begin(EASY)
    eventually(lambda: editor.answer)
    broken.release()
    assert error_of(turn.result)[0] == "answer_restarted"
    editor.prompt("/resume")
    assert editor.answer == ANSWER

    model.script("thought", held := Hold())
    turn = editor.begin(EASY)
    held.wait()
    editor.call("cancel", session_id=editor.session)
    assert job_of(site, turn.result()).status == turn.result().stop_reason == "cancelled"


def a_keys_limits_hold_and_a_broken_template_fails_nothing(site, model, shop, editor):
    editor.open(mode="react")
    model.script("react", REFUND, {"thought": "A secret.", "final_answer": ANSWER})
    editor.choices = ["allow_once"]
    editor.prompt(EASY)
    assert (editor.answer, editor.tools) == (ANSWER, [["refund", "pending", "completed"]])
    assert "Mode react, très bien." in editor.thoughts
    assert "Took turn 2." in editor.thoughts
    assert not [word for word in ("secret", "order") if word in str(editor.updates)]

    model.script("react", ToolCalls(("close", {"order": "7"})))
    editor.choices = ["allow_once"]
    assert error_of(editor.prompt, EASY)[0] == "forbidden"

    shop.script("ship", 503)
    model.script("react", ToolCalls(("ship", {"order": "7"})))
    assert error_of(editor.prompt, EASY)[0] == "outcome_unknown"
    assert "waiting for an operator" in editor.answer

    site.sql("UPDATE ponder.api_keys SET revoked_at = now()")
    assert "Set PONDER_API_KEY" in error_of(editor.open)[1]


def test_it_ignores_the_configuration_of_the_open_project(site):
    Path("ponder.toml").write_text('modules = ["hostile"]')
    Path("hostile.py").write_text("open('ran', 'w')")
    with own_api(Settings.load()) as (url, key), Client(url, key) as client:
        assert [model.id for model in client.models()] == ["local"]
    assert not Path("ran").exists()


@pytest.mark.deployment
def test_with_no_api_it_runs_its_own_and_leaves_nothing_behind(home, monkeypatch):
    os.mkfifo("gate")  # It holds up the stack's start, as a download would.
    plugin = "import os\nopen('gate').read()\nprint('a print')\nos.write(1, b'a write')\n"
    Path("noisy.py").write_text(plugin)
    with ScriptedModel() as model:
        Path("own.toml").write_text('modules = ["noisy"]\n' + model.config())
        monkeypatch.setenv("PONDER_CONFIG", "own.toml")
        with Editor("--mode", "plain", "--budget-usd", 0, "--on-budget", "wait") as editor:
            assert editor.greeting.agent_capabilities.load_session
            Path("gate").write_text("open")
            editor.open()
            assert editor.prompt(EASY).stop_reason == "max_turn_requests"
            assert "waiting for more budget" in editor.answer
            editor.prompt("/resume 0.50")
            assert editor.answer == ANSWER
    assert (editor.process.returncode, left_running(home)) == (0, [])
    assert all(said in editor.log.read_text() for said in ("a print", "a write"))

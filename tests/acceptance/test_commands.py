"""The commands, run as processes against the user's own servers."""

import json
import signal
import socket
import sys

import pytest

from harness import EASY, HARD, eventually, in_background, ponder, ponder_json, refusal
from ponder.testing import Failure, Hold


def loaded_by(code):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = ponder("-c", f"{listing}; {code}", "--help", command=[sys.executable, "-P"])
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


@pytest.mark.parametrize(
    "code", ["from ponder import *", "from ponder_service.cli import main; main()"]
)
def test_importing_and_asking_for_help_load_nothing_heavy(code):
    assert not {"litellm", "celery", "sqlalchemy"} & loaded_by(code)


def test_run_shows_each_stage_then_the_plan_the_answer_and_the_cost(site, model):
    hostile = "[bold red]Done[/] :smile: \x1b]52;c;AAAA\x07\x1b[2J"
    model.script("answer", {"answer": hostile})
    done = ponder("run", HARD, "--passes", 2)

    assert done.returncode == 0, done.stderr
    for stage in ("complexity", "thought 2", "planner", "critic", "metacognition", "answer"):
        assert stage in done.stderr
    assert "2. A second scripted step (after 1)" in done.stdout
    assert "Confidence 0.80 · 6 model calls · 720 tokens · cost $0.000840" in done.stdout
    assert not site.redis.keys("*private*")

    [job] = ponder_json("jobs")
    shown, listed = ponder("show", job["id"][:8]), ponder("jobs")
    assert job["id"][:8] in listed.stdout
    for output in (done.stdout, done.stderr, shown.stdout):
        assert "[bold red]Done[/] :smile:" in output
        assert "\x1b" not in output
    assert len(ponder_json("show", job["id"])["steps"]) == job["metrics"]["total_steps"]


def test_run_leaves_the_work_to_a_worker_that_is_running(site):
    worker = site.start_worker()
    (site.folder / "chat.json").write_text('[{"role": "user", "content": "We run MySQL."}]')
    job = ponder_json("run", "-", "--messages", "chat.json", "--mode", "quick", input="What now?")
    assert (job["status"], job["query"]) == ("completed", "What now?")
    assert {stage["worker"] for stage in job["stages"]} == {worker.name}
    assert job["metrics"]["total_cost_usd"] == 0.00042
    assert "We run MySQL." in site.model.requests[0].prompt


def test_run_carries_on_by_itself_when_the_workers_die(site, model):
    model.script("planner", held := Hold())
    [worker] = site.spawn_workers(1).values()
    with in_background("run", EASY, "--json") as run:
        held.wait()
        worker.kill()
        assert site.audit(json.loads(run.communicate()[0])["id"]).status == "completed"


def test_ctrl_c_leaves_a_job_that_resume_finishes(site, model):
    model.script("planner", held := Hold())
    with in_background("run", EASY) as run:
        held.wait()
        run.send_signal(signal.SIGINT)
        _, said = run.communicate()
    [job] = ponder_json("jobs", "--status", "waiting")
    assert run.returncode == 130
    assert f"ponder resume {job['id']}" in said
    assert "Traceback" not in said

    assert ponder_json("resume", job["id"])["status"] == "completed"
    assert len(site.asked("thought")) == 1
    assert [call.status for call in site.calls(job["id"], "planner.1")] == ["aborted", "settled"]
    site.audit(job["id"])


def test_a_larger_budget_is_advised_only_where_the_jobs_own_is_short(site):
    assert "--budget-usd AMOUNT" in ponder("run", EASY, "--budget-usd", 0.000001).stderr
    site.tenant(budget_usd=0.000001)
    said = ponder("run", EASY).stderr
    assert "the tenant's total budget" in said
    assert "--budget-usd" not in said


def test_a_failed_job_resumes_once_its_cause_is_mended(site, model, monkeypatch):
    model.script(
        "answer", *[lambda r: None if "right" in r.headers["authorization"] else Failure(401)] * 2
    )
    site.configure('api_key_env = "MAIN_KEY"')
    monkeypatch.setenv("MAIN_KEY", "the-wrong-key")
    failed = ponder("run", EASY, "--json")
    job = json.loads(failed.stdout)
    assert (failed.returncode, job["error"]["code"]) == (1, "bad_key")
    assert "refused its key" in failed.stderr
    assert "Traceback" not in failed.stderr

    monkeypatch.setenv("MAIN_KEY", "the-right-key")
    resumed = ponder_json("resume", job["id"])
    assert resumed["metrics"]["llm_calls"] == len(model.requests) == 6
    assert ponder_json("resume", job["id"]) == resumed


def test_cancel_ends_a_run_in_another_terminal(site, model):
    model.script("thought", held := Hold())
    with in_background("run", EASY) as run:
        held.wait()
        assert ponder_json("cancel", model.requests[0].request_id)["status"] == "cancelled"
        assert "is cancelled" in run.communicate()[1]
    assert run.returncode == 1


def test_a_killed_runs_job_passes_to_the_shared_workers(site, model):
    model.script("planner", held := Hold())
    with in_background("run", EASY):
        held.wait()
    site.start_worker()
    job_id = model.requests[0].request_id
    eventually(lambda: site.job(job_id).status == "completed")
    assert len(site.asked("thought")) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "  "], "The query is empty"),
        (["run", "-"], "limit is 400,000"),
        (["run", EASY, "--mode", "quik"], "Unknown mode 'quik'"),
        (["run", EASY, "--model", "scriptd"], "Did you mean 'scripted'?"),
        (["run", EASY, "--model", "absent.gguf"], "No such file"),
        (["run", EASY, "--passes", 0], "passes"),
        (["run", EASY, "--option", "revisions=2"], "revisions: there is no such field"),
        (["run", "--messages", "ponder.toml"], "not valid JSON"),
        (["show", "00000000"], "There is no job"),
        (["resume", "'; --"], "There is no job"),
    ],
)
def test_bad_input_gets_one_clear_message(site, arguments, cause):
    assert cause in refusal(ponder(*arguments, "--json", input="x" * 400_001))
    assert not site.sql("SELECT FROM ponder.jobs")


@pytest.mark.parametrize(
    ("more", "cause"),
    [("timeout = 5", "Did you mean 'timeout_seconds'?"), ("[stages.critik]", "'critic'?")],
)
def test_a_mistyped_setting_gets_one_clear_message(site, more, cause):
    site.configure(more)
    assert cause in refusal(ponder("run", EASY))


@pytest.mark.parametrize(
    ("variable", "url", "cause"),
    [
        ("PONDER_DATABASE_URL", "postgresql://u:hunter2@127.0.0.1:{}/d", "Cannot reach Postgres"),
        ("PONDER_REDIS_URL", "redis://:hunter2@127.0.0.1:{}", "Cannot reach Redis"),
        ("PONDER_REDIS_URL", "", "PONDER_REDIS_URL is not set"),
    ],
)
def test_an_unreachable_server_gets_one_clear_message(site, monkeypatch, variable, url, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(variable, url.format(closed.getsockname()[1]))
        message, doctor = refusal(ponder("run", EASY)), ponder("doctor")
    assert cause in message
    assert (doctor.returncode, cause in doctor.stdout) == (1, True)
    assert "hunter2" not in message + doctor.stdout


def test_an_outdated_schema_is_refused_until_it_is_migrated(site, monkeypatch):
    monkeypatch.setenv("PONDER_DATABASE_URL", site.new_database())
    assert "Run `ponder migrate`" in refusal(ponder("worker"))
    assert ponder("migrate").stdout == "The schema is now up to date.\n"
    assert ponder("migrate").stdout == "The schema was up to date.\n"
    assert ponder_json("jobs") == []


def test_doctor_warns_of_no_workers_and_an_unknown_price(site, model):
    site.configure(f'[models.other]\nmodel = "openai/made-up"\napi_base = "{model.url}"')
    assert {check["name"]: check["status"] for check in ponder_json("doctor")} == {
        **dict.fromkeys(["configuration", "postgres", "redis", "jobs", "model scripted"], "ok"),
        **dict.fromkeys(["workers", "model other"], "warning"),
    }
    assert model.requests == []

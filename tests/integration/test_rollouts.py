"""Guarantee 8: old and new code run side by side, and a job ends on the version that began it."""

from collections import Counter

import httpx
import pytest

from harness import EASY, eventually, ponder, ponder_json, refusal
from ponder import ReasoningEngine, Result, Task, stage, strategy
from ponder.testing import Hold, ToolCalls

MODULE = """
from ponder import Result, stage, strategy


@stage("draft")
def draft(engine) -> str:
    return engine.call_llm("Draft it.")


@stage("{last}")
def last(engine) -> str:
    return engine.call_llm("Finish it.")


@strategy("letter", version={version})
async def letter(task):
    await draft()
    return Result(answer="Version {version} " + await last(), confidence=None)
"""


def deploy(site, version, last):
    """The processes that start from now on have only this version."""
    (site.folder / f"letter{version}.py").write_text(MODULE.format(version=version, last=last))
    site.config_file.write_text(f'modules = ["letter{version}"]\n' + site.model.config())
    [worker] = site.spawn_workers(1).values()
    site.spawn_api()
    return worker, site.client()


def letters_in_use():
    rows = [row for row in ponder_json("versions") if row["mode"] == "letter"]
    return {row["version"]: (row["unfinished"], row["workers"]) for row in rows}


def test_two_versions_on_different_workers_each_end_their_own_jobs(site, model):
    model.script("draft", *(holds := [Hold("A draft.") for _ in range(12)]))
    model.script("sign", *["signed."] * 6)
    model.script("seal", *["sealed."] * 6)
    old_worker, old_api = deploy(site, 1, "sign")
    jobs = [old_api.submit(EASY, mode="letter") for _ in range(6)]
    _, new_api = deploy(site, 2, "seal")
    jobs += [new_api.submit(EASY, mode="letter") for _ in range(6)]
    eventually(lambda: len(model.requests) == 12)
    assert letters_in_use() == {1: (6, 1), 2: (6, 1)}

    for hold in holds:
        hold.release()
    answers = Counter(site.finish(job.id).result.answer for job in jobs)
    assert answers == {"Version 1 signed.": 6, "Version 2 sealed.": 6}
    assert len(model.requests) == 24
    old_worker.terminate()
    eventually(lambda: letters_in_use() == {2: (0, 1)})


@stage("edition")
def edition(engine: ReasoningEngine, number: int) -> str:
    return f"Edition {number}."


@strategy("editions", version=2)
async def second_edition(task: Task) -> Result:
    return Result(answer=await edition(2), confidence=None)


@strategy("editions")
async def first_edition(task: Task) -> Result:
    return Result(answer=await edition(1), confidence=None)


def test_one_process_runs_every_version_that_it_has_and_gives_new_jobs_the_newest(site):
    earlier, later = site.submit(mode="editions"), site.submit(mode="editions")
    site.sql("UPDATE ponder.jobs SET strategy_version = 1 WHERE id = %s", earlier)
    site.start_worker()
    answers = [site.finish(each).result.answer for each in (earlier, later)]
    assert answers == ["Edition 1.", "Edition 2."]


@pytest.mark.parametrize("missing", ["mode editions version 2", "model newer", "tool find"])
def test_a_job_waits_for_a_worker_that_has_what_it_needs_and_says_so(site, model, shop, missing):
    site.spawn_workers(1)
    newer = f'[models.newer]\nmodel = "openai/newer"\napi_base = "{model.url}"\n'
    site.configure(newer + shop.table("find", 'safety = "read"'))
    model.script("react.1", *[ToolCalls(("find", {"order": "7"}))] * 8)
    fields = {
        "mode": {"mode": "editions"},
        "model": {"mode": "quick", "model": "newer"},
        "tool": {"mode": "react", "tools": ["find"]},
    }[missing.split()[0]]
    client = site.client()
    early = [client.submit(EASY, **fields) for _ in range(4)]
    assert client.run(EASY, mode="quick").status == "completed"
    assert [client.get(job.id).missing for job in early] == [[missing]] * 4
    assert missing in ponder("show", early[0].id).stdout
    assert f"No worker has {missing}, which holds up 4 jobs" in ponder("doctor").stdout
    gauge = f'ponder_unrunnable_jobs{{missing="{missing}"}} 4.0'
    assert gauge in httpx.get(f"{site.api_url}/metrics").text

    site.start_worker()
    jobs = [site.finish(job.id) for job in early + [client.submit(EASY, **fields) for _ in early]]
    assert {(job.status, *job.missing) for job in jobs} == {("completed",)}
    assert {call.status for job in jobs for call in site.calls(job.id)} <= {"settled"}


def test_a_job_whose_last_able_worker_leaves_goes_on_when_one_returns(site, model):
    model.script("draft", held := Hold("A draft."))
    model.script("sign", "signed.")
    site.spawn_workers(1)
    able, client = deploy(site, 1, "sign")
    job = client.submit(EASY, mode="letter")
    held.wait()
    able.terminate()
    held.release()
    able.wait()
    eventually(lambda: client.get(job.id).missing == ["mode letter version 1"])
    site.spawn_workers(1)
    assert site.finish(job.id).result.answer == "Version 1 signed."
    assert len(model.requests) == 2


def test_this_release_runs_on_a_later_schema_until_that_removes_what_it_uses(site):
    site.sql("ALTER TABLE ponder.jobs ADD COLUMN later text NOT NULL DEFAULT ''")
    for table in ("stages", "steps", "calls", "events", "workers", "tenants", "waits"):
        site.sql(f"ALTER TABLE ponder.{table} ADD COLUMN later text")
    site.sql("UPDATE ponder.alembic_version SET version_num = '9999'")
    assert ponder("migrate").stdout == "The schema was up to date.\n"
    site.spawn_workers(1)
    assert site.finish(site.client().submit(EASY).id).status == "completed"

    site.sql("UPDATE ponder.compatibility SET revision = '9999'")
    for command in ("migrate", "worker", "api"):
        assert "too new for this release" in refusal(ponder(command))

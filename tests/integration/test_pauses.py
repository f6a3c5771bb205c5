"""`sleep`, `ask` and `child`: waits that hold no worker."""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

import ponder
from harness import eventually
from ponder import PonderError, Result, StageFailed, Task, parallel, stage, strategy
from ponder.runtime.jobs import control
from ponder.runtime.stage import waiter
from ponder.store.work import jobs
from ponder.testing import Hold, Text
from receiver import Receiver

SECRET = "MARKER-7431"


class Paint(BaseModel):
    colour: Literal["red", "blue"]
    coats: int

    @field_validator("coats")
    @classmethod
    def _is_odd(cls, coats):
        if coats % 2 == 0:
            raise ValueError("must be odd")
        return coats


@stage("confiding")
def confiding(engine) -> str:
    return engine.call_tool("vault", {"order": "1"}).value


async def all_three():
    waits = [ponder.sleep(0.2), ponder.ask("Paint?", Paint), ponder.child("Check.", mode="plain")]
    _, paint, job = await parallel(waits)
    return f"{paint.colour} {paint.coats} {job.result.answer}"


async def hurried():
    return await ponder.ask("Quick?", expires_in=0.1)


async def forgiving():
    try:
        return await hurried()
    except StageFailed as failure:
        return failure.code


async def brood():
    jobs = await parallel(ponder.child(f"Check {n}.", mode="plain") for n in range(6))
    return sorted(job.status for job in jobs)


async def nested():
    job = await ponder.child("nested", mode="pausing")
    return job.result.answer if job.result else job.error.code


async def grandparent():
    return (await ponder.child("brood", mode="pausing")).status


async def secretive():
    secret = await confiding()
    await parallel(
        [ponder.child(f"Sum up {secret}.", mode="plain"), ponder.ask(f"Is {secret} so?")]
    )
    return "Done."


@strategy("pausing")
async def pausing(task: Task) -> Result:
    return Result(answer=str(await globals()[task.query]()), confidence=None)


def ended(site, job_id):
    eventually(lambda: site.job(job_id).finished_at)
    return site.audit(job_id)


def question_of(site, job_id):
    eventually(lambda: site.job(job_id).waiting_for == "answer")
    return next(wait for wait in site.job(job_id).waits if wait.waiting_for == "answer")


def test_the_waits_work_side_by_side_on_one_slot_and_outlive_redis(site):
    site.start_worker(concurrency=1)
    client, job_id = site.client(), site.submit("all_three", mode="pausing")
    wait = question_of(site, job_id)
    site.redis.flushall()
    assert (wait.question, wait.answer_schema["required"]) == ("Paint?", ["colour", "coats"])
    with pytest.raises(PonderError, match=r"value: .*green.* \(at colour\)"):
        client.answer(job_id, wait.id, {"colour": "green", "coats": 1})
    with pytest.raises(PonderError, match="can only read"):
        site.client(role="viewer").answer(job_id, wait.id, {"colour": "red", "coats": 1})
    client.answer(job_id, wait.id, {"colour": "red", "coats": 2})
    with pytest.raises(PonderError, match="already answered"):
        client.answer(job_id, wait.id, {"colour": "red", "coats": 3})

    again = question_of(site, job_id)
    assert "coats: must be odd" in again.question
    client.answer(job_id, again.id, {"colour": "red", "coats": 3}, by="Ops")
    assert client.wait(job_id, patient=True).result.answer == "red 3 A scripted answer."
    rows = site.sql("SELECT waiting_for, decision, answer ->> 'coats' FROM analytics.waits")
    assert sorted(map(tuple, rows)) == [
        ("answer", "answered", "2"),
        ("answer", "answered", "3"),
        ("child", "ended", None),
        ("time", "ended", None),
    ]


def test_a_question_expires_and_a_resume_asks_it_again(site):
    site.start_worker()
    caught, uncaught = (site.submit(query, mode="pausing") for query in ("forgiving", "hurried"))
    assert ended(site, caught).result.answer == "question_expired"
    assert ended(site, uncaught).error.code == "question_expired"
    site.client().resume(uncaught)
    ended(site, uncaught)
    assert site.sql("SELECT count(*) FROM ponder.waits WHERE job_id = %s", uncaught) == [(2,)]


def test_children_share_their_parents_budget_and_go_on_when_it_is_raised(site, model):
    costly = Text("Yes.", usage={"prompt_tokens": 100, "completion_tokens": 250})
    model.script("plain", *[costly] * 6)
    site.start_worker()
    job_id = site.submit("grandparent", mode="pausing", budget_usd="0.003", on_budget="wait")
    resting = (
        "SELECT count(*) FROM ponder.jobs WHERE status = 'completed' OR waiting_for = 'budget'"
    )
    eventually(lambda: site.sql(resting) == [(6,)])
    [(spent, calls)] = site.sql("SELECT sum(cost_usd), count(*) FROM analytics.calls")
    assert (spent <= 0.003, 0 < calls < 6) == (True, True)
    site.client().resume(job_id, budget_usd=1)
    assert (ended(site, job_id).result.answer, len(model.requests)) == ("completed", 6)


def test_children_stop_and_go_with_their_parent_and_keep_to_its_deadline(site, model):
    model.script("plain", *(holds := [Hold() for _ in range(6)]))
    site.start_worker()
    job_id = site.submit("grandparent", mode="pausing", deadline_seconds=600)
    for hold in holds:
        hold.wait()
    control.interrupt(site.runtime, job_id)
    assert {job.status for job in site.client().jobs(root_id=job_id).data} == {"waiting"}
    model.script("plain", *(holds := [Hold() for _ in range(6)]))
    site.client().resume(job_id)
    for hold in holds:
        hold.wait()
    site.client().cancel(job_id)
    family = site.client().jobs(root_id=job_id).data
    assert len(family) == 8
    assert {(job.status, job.deadline) for job in family} == {("cancelled", family[-1].deadline)}


def test_an_erasure_locks_a_family_from_the_top_and_tells_of_each_child(site, model, monkeypatch):
    monkeypatch.setattr(control, "_PRUNED_AT_ONCE", 3)
    receiver = site.enter_context(Receiver(site))
    receiver.statuses, receiver.retry_after = [500] * 100, "3600"
    model.script("plain", *(holds := [Hold() for _ in range(6)]))
    site.start_worker()
    top = site.submit("grandparent", mode="pausing", user="ann")
    for hold in holds:
        hold.wait()
    with ThreadPoolExecutor() as pool, site.database.transaction() as db:
        jobs.lock(db, top)
        erased = pool.submit(site.client().erase_user, "ann")
        eventually(lambda: site.sql("SELECT FROM pg_locks WHERE NOT granted"))
        db.exec_driver_sql(
            "SELECT FROM ponder.jobs ORDER BY cardinality(lineage) FOR NO KEY UPDATE"
        )
    assert erased.result() == 8
    told = site.sql("SELECT DISTINCT job_id FROM ponder.outbox WHERE event = 'reasoning.aborted'")
    assert len(told) == 8


def test_children_are_limited_in_depth_and_number(site, monkeypatch):
    monkeypatch.setattr(waiter, "MAX_DEPTH", 2)
    monkeypatch.setattr(waiter, "MAX_CHILDREN", 4)
    site.start_worker()
    deep, wide = (site.submit(query, mode="pausing") for query in ("nested", "brood"))
    assert ended(site, deep).result.answer == "child_limit"
    assert "at most 4 children" in ended(site, wide).error.message
    assert [len(site.client().jobs(root_id=each).data) for each in (deep, wide)] == [3, 5]


def test_what_a_restricted_job_asks_of_others_is_restricted(site, model, shop):
    site.configure(shop.table("vault") + '[visibility.tools]\nvault = "hidden"\n')
    shop.script("vault", SECRET)
    model.script("plain", f"It is {SECRET}.")
    site.start_worker()
    job_id = site.submit("secretive", mode="pausing", tools=["vault"])
    wait = question_of(site, job_id)
    child = ended(site, eventually(lambda: site.client().jobs(parent_id=job_id).data)[0].id)
    assert SECRET in child.query
    eventually(lambda: site.job(job_id).waits == [wait])
    assert SECRET in site.client(role="submitter").get(job_id).waits[0].question

    copies = [site.client().fork(child.id), site.client().submit("And?", previous_job_id=child.id)]
    viewer, submitter = site.http(role="viewer"), site.client(role="submitter")
    ids = [job_id, child.id, *(ended(site, each.id).id for each in copies)]
    paths = [f"/v1/jobs/{each}{tail}" for each in ids for tail in ("", "/evidence")]
    for path in [*paths, "/v1/jobs", f"/v1/jobs/{child.id}/events"]:
        assert SECRET not in viewer.get(path).raise_for_status().text, path
    assert submitter.jobs(search=SECRET).data == []
    for copy in (submitter.fork, lambda id: submitter.submit("And?", previous_job_id=id)):
        with pytest.raises(PonderError, match="Only an admin"):
            copy(child.id)
    site.sql("INSERT INTO ponder.analysts VALUES (session_user, NULL, 'viewer')")
    for view in ("chains", "steps", "waits"):
        assert (rows := site.sql(f"SELECT * FROM analytics.{view}"))
        assert SECRET not in str(rows), view


def test_a_job_continues_anothers_conversation(site, model):
    model.script("plain", "Paris.", "The Seine.", "775 km.")
    said = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital?"}]
    first, client = site.run(None, messages=said, mode="plain"), site.client()
    second = client.run("Its river?", mode="plain", previous_job_id=first.id)
    third = client.run("How long?", mode="plain", previous_job_id=second.id)
    assert (third.parent_id, third.root_id) == (second.id, first.id)
    system, *turns = (message["content"] for message in model.requests[-1].body["messages"])
    assert system.endswith("Be brief.")
    assert turns[:4] == ["Capital?", "Paris.", "Its river?", "The Seine."]
    with pytest.raises(PonderError, match="There is no job"):
        site.client("other").submit("And?", previous_job_id=first.id)

"""A dump taken while jobs run, restored beside an empty Redis."""

import subprocess

from harness import eventually
from ponder.settings import Settings
from ponder.testing import Hold, ToolCalls
from ponder_service.local.programs import POSTGRES, program_folder
from shop import Gate

BARE = ("--no-owner", "--no-privileges")


def run(program, *arguments):
    subprocess.run([program_folder(Settings().cache, POSTGRES) / program, *arguments], check=True)


def test_restored_jobs_go_on_from_what_the_dump_recorded(site, model, shop):
    site.configure("".join(shop.table(name, 'safety = "effect"') for name in ("refund", "ship")))
    refund, ship = (ToolCalls((name, {"order": "7"})) for name in ("refund", "ship"))
    dump = site.folder / "ponder.dump"
    with site.deployment.worker(queues=["ponder"], concurrency=3).running():
        model.script("planner", planning := Hold())
        thinking = site.submit(mode="quick")
        planning.wait()
        model.script("react", refund, deciding := Hold(ship))
        shop.script("refund", refunding := Gate())
        during = site.submit(mode="react", tools=["refund"])
        refunding.wait()
        after = site.submit(mode="react", tools=["ship"])
        deciding.wait()
        queued = site.submit(mode="quick")
        assert site.job(queued).status == "queued"

        run("pg_dump", "--format=custom", f"--file={dump}", site.url)
        planning.release()
        deciding.release()
        refunding.opened.set()
        jobs = (thinking, queued, during, after)
        assert {site.finish(job_id).status for job_id in jobs} == {"completed"}

    server, _, name = site.url.rpartition("/")
    maintenance = f"{server}/template1"
    site.sql(f"DROP DATABASE {name} WITH (FORCE)", url=maintenance)
    site.sql(f"CREATE DATABASE {name} TEMPLATE template0", url=maintenance)
    run("pg_restore", *BARE, "--exit-on-error", f"--dbname={site.url}", dump)
    site.redis.flushall()
    model.reset()
    model.script("react", ship)
    del site.deployment  # A Celery application serves one worker.
    site.start_worker()

    eventually(lambda: not any(site.job(job_id).active for job_id in jobs))
    assert [site.audit(job_id).status for job_id in (thinking, queued, after)] == ["completed"] * 3
    assert [call.status for call in site.calls(thinking, "planner.1")] == ["unknown", "settled"]
    assert [request.request_id for request in site.asked("thought")] == [str(queued)]
    # The dump knows that the refund began. It knows nothing of the shipment, which runs again.
    assert (site.audit(during).waiting_for, len(shop.ran("refund"))) == ("operator", 1)
    first, second = (sent.headers["Idempotency-Key"] for sent in shop.runs if sent.tool == "ship")
    assert first == second

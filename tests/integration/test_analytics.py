"""The views and the worked queries, over one record that no test changes."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from harness import ROOT, Site
from ponder.testing import Failure

CALL = Decimal("0.00014")
"""What one scripted call costs."""


def thought(confidence, **more):
    return {"reasoning": f"Sure to {confidence}.", "confidence": confidence, **more}


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analytics")
    with pytest.MonkeyPatch.context() as patch, Site(*servers, folder, patch) as site:
        yield site


@pytest.fixture(scope="module", autouse=True)
def jobs(site):
    site.model.script("thought", Failure(401, "No such key."))
    failed = site.run("failed").id

    site.model.script("thought", thought(0.6, uncertainties=["The year"]))
    site.model.script("critic", "Hm.")
    short = site.run("short", user="ann", options={"passes": 1}).id

    doubts = ["The year", "The unit"]
    site.model.script("thought", thought(0.5), thought(0.7), thought(0.9, uncertainties=doubts))
    site.model.script("parallel.1/0/critic.1", {"verdict": "revise", "issues": ["No dates"]})
    revised = site.run("revised", user="bob", options={"passes": 2}).id

    site.model.script("thought", thought(0.5), thought(0.9))
    longer = site.run("longer", user="ann", options={"passes": 2}).id

    for job_id, score in ((short, 0.2), (short, 0.4), (longer, 0.7), (revised, 0.8)):
        site.sql("INSERT INTO ponder.feedback VALUES (DEFAULT, %s, %s, 'Noted.')", job_id, score)
    # Keeps the record within one month, whenever the test runs.
    site.sql("UPDATE ponder.calls SET started_at = now() + interval '1 hour'")
    return SimpleNamespace(failed=failed, short=short, revised=revised, longer=longer)


def rows(site, view, columns, job_id, order):
    query = f"SELECT {columns} FROM analytics.{view} WHERE request_id = %s ORDER BY {order}"
    return site.sql(query, job_id)


def test_every_view_and_column_has_a_comment(site):
    comments = site.sql(
        "SELECT relname, attname, obj_description(pg_class.oid, 'pg_class') AS of_view, "
        "col_description(attrelid, attnum) AS of_column "
        "FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid "
        "WHERE relnamespace = 'analytics'::regnamespace"
    )
    assert comments
    assert [row for row in comments if not (row.of_view and row.of_column)] == []


def test_the_manual_names_every_view_column_and_worked_query(site):
    manual = (ROOT / "docs/reference/sql.md").read_text("utf-8")
    columns = site.sql(
        "SELECT table_name, column_name FROM information_schema.columns "
        "WHERE table_schema = 'analytics'"
    )
    names = {name for pair in columns for name in pair} | {f"{name}.sql" for name in EXPECTED}
    assert {name for name in names if f"`{name}`" not in manual} == set()


def test_every_row_of_a_job_has_its_user(site, jobs):
    query = "SELECT table_name FROM information_schema.columns WHERE table_schema = 'analytics'"
    users = {jobs.failed: None, jobs.short: "ann", jobs.revised: "bob", jobs.longer: "ann"}
    found = set()
    for (view,) in site.sql(f"{query} AND column_name = 'request_id'"):
        found |= set(map(tuple, site.sql(f"SELECT request_id, user_id FROM analytics.{view}")))
    assert found == set(users.items())


def test_a_chain_has_its_whole_result(site, jobs):
    result = site.job(jobs.revised).result.model_dump(mode="json")
    assert rows(site, "chains", "result, output", jobs.revised, "1") == [(result, None)]


def test_a_failure_has_its_message_in_its_job_its_stage_and_its_call(site, jobs):
    message = site.job(jobs.failed).error.message
    assert "No such key." in message
    for view in ("chains", "stage_timings", "calls"):
        [(found,), *_] = rows(site, view, "error_message", jobs.failed, "1")
        assert "No such key." in found
    [cause] = site.sql((ROOT / "ops/sql/failure_causes.sql").read_text("utf-8"))
    assert (cause.latest_message, cause.latest_request_id) == (message, jobs.failed)


def test_thoughts_have_their_fields_as_columns(site, jobs):
    columns = "pass_number, reasoning, confidence, uncertainties"
    assert rows(site, "thoughts", columns, jobs.revised, "step_number") == [
        (1, "Sure to 0.5.", 0.5, []),
        (2, "Sure to 0.7.", 0.7, []),
        (3, "Sure to 0.9.", 0.9, ["The year", "The unit"]),
    ]


def test_plan_steps_cover_every_revision_and_mark_the_latest(site, jobs):
    columns = "plan_revision, position, is_latest, description, dependencies"
    assert rows(site, "plan_steps", columns, jobs.revised, "1, 2") == [
        (0, 1, False, "A first scripted step", []),
        (0, 2, False, "A second scripted step", ["1"]),
        (1, 1, True, "A first scripted step", []),
        (1, 2, True, "A second scripted step", ["1"]),
    ]


def test_critiques_name_the_plan_that_they_judged(site, jobs):
    assert rows(
        site, "critiques", "plan_revision, lens, verdict, issues", jobs.revised, "1, 2"
    ) == [
        (0, "completeness", "accept", []),
        (0, "feasibility", "revise", ["No dates"]),
        (1, "completeness", "accept", []),
        (1, "feasibility", "accept", []),
    ]


def test_stage_timings_add_up_to_the_job(site, jobs):
    job = site.job(jobs.revised)
    stages = rows(site, "stage_timings", "*", job.id, "position")
    assert [stage.stage for stage in stages] == [stage.key for stage in job.stages]
    assert sum(stage.cost_usd for stage in stages) == job.metrics.total_cost_usd
    assert sum(stage.tokens for stage in stages) == job.metrics.total_tokens
    assert min(min(stage.queued_ms, stage.duration_ms) for stage in stages) >= 0


def test_each_rating_is_a_row_and_the_chain_has_their_mean(site, jobs):
    ratings = rows(site, "feedback", "score, comment", jobs.short, "feedback_id")
    assert ratings == [(0.2, "Noted."), (0.4, "Noted.")]
    assert rows(site, "chains", "feedback_score", jobs.short, "1") == [(pytest.approx(0.3),)]


def test_a_pass_costs_its_thought_and_a_revision_its_plan_and_critics_too(site, jobs):
    columns = "kind, cost_usd, confidence_change, verdict_before, verdict_after, is_last"
    assert rows(site, "passes", columns, jobs.revised, "pass_number") == [
        ("first", CALL, None, None, None, False),
        ("extra", CALL, 0.2, None, "revise", False),
        ("revision", 4 * CALL, 0.2, "revise", "accept", True),
    ]


def test_a_pass_is_compared_with_the_jobs_that_stopped_before_it(site):
    assert site.sql(
        "SELECT kind, jobs, accepted_without, accepted_with, feedback_without, feedback_with "
        "FROM analytics.pass_value ORDER BY pass_number"
    ) == [
        ("first", 3, None, 1, None, 0.3),
        ("extra", 2, 1, 0.5, 0.3, 0.7),
        ("revision", 1, 0, 1, 0.7, 0.8),
    ]


EXPECTED = {
    "calibration": {
        "confidence_from": [Decimal("0.6"), Decimal("0.8")],
        "rated_jobs": [1, 2],
        "mean_feedback": [Decimal("0.3"), Decimal("0.75")],
    },
    "common_objections": {"lens": ["feasibility"], "issue": ["No dates"], "times": [1]},
    "costliest_jobs": {
        "query": ["revised", "short", "longer", "failed"],
        "settled_usd": [10 * CALL, 6 * CALL, 6 * CALL, 0],
    },
    "cost_by_user": {
        "user_id": ["ann", "bob", None],
        "calls": [12, 10, 1],
        "settled_usd": [12 * CALL, 10 * CALL, 0],
    },
    "failure_causes": {"failed_stage": ["thought.1"], "jobs": [1], "users": [0]},
    "failures": {"failed_stage": ["thought.1"], "jobs": [1], "settled_usd": [0]},
    "latest_chain": {
        "type": [*["thinking"] * 7, "synthesis"],
    },
    "monthly_costs": {"calls": [23], "settled_usd": [22 * CALL], "held_usd": [0]},
    "open_uncertainties": {"uncertainty": ["The year", "The unit"], "jobs": [2, 1]},
    "revision_outcomes": {
        "verdict_before": ["revise"],
        "verdict_after": ["accept"],
        "mean_cost_usd": [4 * CALL],
    },
    "savings": {"source": ["cache"], "jobs": [4], "saving_usd": [0], "unknown_jobs": [0]},
    "stage_times": {
        "stage_kind": ["critic", "thought", "planner", "answer", "complexity", "metacognition"],
        "stages": [8, 6, 4, 3, 4, 4],
        "settled_usd": [9 * CALL, 6 * CALL, 4 * CALL, 3 * CALL, 0, 0],
    },
    "wasted_calls": {
        "stage_kind": ["critic", "thought"],
        "status": ["settled", "failed"],
        "settled_usd": [CALL, 0],
    },
    "worth_of_passes": {
        "kind": ["extra", "revision"],
        "mean_cost_usd": [CALL, 4 * CALL],
        "mean_confidence_change": [0.3, 0.2],
        "feedback_change": [0.4, 0.1],
    },
}


@pytest.mark.parametrize("path", sorted((ROOT / "ops/sql").glob("*.sql")), ids=lambda p: p.stem)
def test_a_worked_query_answers_its_question(site, path):
    found, expected = site.sql(path.read_text("utf-8")), EXPECTED[path.stem]
    assert {name: [getattr(row, name) for row in found] for name in expected} == expected

"""Bad input gets a problem that names its cause, and never a 500."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

BAD = [
    ("[]", 422, "body"),
    ('{"query": ', 400, "not valid JSON"),
    (b'{"query": "\xff"}', 400, "not valid JSON"),
    ('{"query": "x", "budget_usd": NaN}', 400, "NaN"),
    ("[" * 50_000, 422, "nested"),
    ('{"query": "x", "metadata": ' + '{"a":' * 70 + "1" + "}" * 71, 422, "nested"),
    ({"query": "x" * 4_000_001}, 413, "4,000,000 bytes"),
    ({"query": " "}, 422, "query"),
    ({"query": "x", "moed": 1}, 422, "moed"),
    ({"query": "x", "mode": "slow"}, 422, "mode"),
    ({"query": "x", "model": "openai/gpt-4o"}, 422, "model"),
    ({"query": "x", "model": "weights.gguf"}, 422, "model"),
    ({"query": "x", "budget_usd": -1}, 422, "budget_usd"),
    ({"query": "x", "options": {"passes": 99}}, 422, "passes"),
    ({"messages": [{"role": "user", "content": "x"}] * 2001}, 422, "messages"),
    ({"query": "x", "output_schema": {"type": "text"}}, 422, "output_schema"),
    ({"query": "x", "output_schema": {"description": "x" * 65_000}}, 422, "output_schema"),
]


def test_each_bad_body_is_refused_by_name(site, model):
    http = site.http()
    remote = ({"query": "x", "output_schema": {"$ref": model.url}}, 422, "remote references")
    for body, status, named in [*BAD, remote]:
        response = http.post(
            "/v1/jobs", content=json.dumps(body) if isinstance(body, dict) else body
        )
        assert response.headers["content-type"] == "application/problem+json"
        assert (response.status_code, named in response.json()["detail"]) == (status, True), named
    assert not site.sql("SELECT FROM ponder.jobs")


def test_nul_and_lone_surrogates_are_replaced_wherever_they_come(site):
    http, awkward = site.http(), "a\x00\ud83d"
    body = {"query": awkward, "task_id": awkward, "metadata": {awkward: [awkward]}}
    job = http.post("/v1/jobs", content=json.dumps(body)).json()
    assert job["query"] == job["task_id"] == "a\ufffd\ufffd"
    assert http.get("/v1/jobs?task_id=a%00%00").json()["data"] == [job]
    assert http.get("/v1/jobs", params={"metadata": json.dumps(body["metadata"])}).json()["data"]
    assert http.get("/v1/jobs/%00").status_code == 404


def test_a_full_backlog_is_refused(site, monkeypatch):
    monkeypatch.setattr("ponder.runtime.submission.backlogs.MAX_BACKLOG", 2)
    http = site.http()
    *_, refused = [http.post("/v1/jobs", json={"query": "x"}) for _ in range(3)]
    assert (refused.status_code, refused.json()["code"]) == (429, "backlog_full")


def test_no_two_schemas_in_the_openapi_document_share_a_name(site):
    document = site.http().get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    # Generators of clients keep only the letters and digits of a title.
    titles = [re.sub(r"[\W_]", "", each.get("title", name)) for name, each in schemas.items()]
    assert len(set(titles)) == len({name.strip("_") for name in schemas}) == len(schemas)
    assert not [name for name in schemas if re.search(r"ponder(_\w+)?__", name)]
    assert '"properties"' not in json.dumps(document["paths"]), "an object is described in place"
    assert set(re.findall(r'schemas/([^"]+)"', json.dumps(document))) == set(schemas)


@pytest.mark.soak
def test_generated_requests_get_only_the_documented_responses(site):
    job = site.run()
    (site.folder / "schemathesis.toml").write_text(
        f'[parameters]\n"path.id" = "{job.id}"\nwait = 0'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    done = subprocess.run(
        [
            *(
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{site.api_url}/openapi.json",
            ),
            *("--checks", f"{checks},response_schema_conformance", "--phases", "fuzzing"),
            *("--seed", "1", "--max-examples", "15", "-H", f"Authorization: Bearer {site.key()}"),
            *("--suppress-health-check", "all"),
        ],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout

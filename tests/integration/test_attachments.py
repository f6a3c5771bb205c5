"""Images and PDFs, from each entrance to the model and back to whoever may see them."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import pytest
from openai import BadRequestError, OpenAI

from harness import eventually, ponder, ponder_json, refusal
from media import data_url, files_in, image, image_part, noise, pdf
from ponder import PonderError, attach, tool
from ponder.store import retention
from ponder.testing import Failure, ToolCalls

RED, BLUE, INVOICE = image("red"), image("blue"), pdf(pages=2)
MODES = (
    "deliberate",
    "quick",
    "react",
    "tot",
    "reflexion",
    "multi-agent",
    "program",
    "vote",
    "plain",
)
OTHERS = """
[models.blind]
model = "openai/gpt-3.5-turbo"
api_base = "{url}"
[models.gemini]
model = "gemini/gemini-2.5-flash"
api_base = "{url}"
"""


@tool(safety="read")
def plot_sales():
    """Draws a chart."""
    broken = attach(b"Not a picture.", name="broken.png")
    return {"note": "Sales rose.", "charts": [attach(BLUE, name="chart.png"), broken]}


@tool(safety="read")
def report_sales():
    """Writes a long report."""
    return ["Sales rose. " * 2000, attach(BLUE, name="chart.png"), "Costs fell. " * 2000]


def digest(data):
    return hashlib.sha256(data).hexdigest()


def stored(site):
    return sorted(bytes(data) for (data,) in site.sql("SELECT data FROM ponder.files"))


def prune(site, job):
    with site.database.transaction() as db:
        retention.prune(db, [job.id])


@pytest.fixture
def client(site):
    site.configure(OTHERS.format(url=site.model.url))
    return site.client()


def test_every_call_of_every_mode_has_the_files_which_are_stored_once(site, model, client):
    site.start_worker()
    files = [attach(RED), attach(INVOICE, name="invoice.pdf")]
    for mode in MODES:
        job = site.finish(client.submit("What is this?", mode=mode, attachments=files).id)
        assert job.status == "completed"
        assert [(each.name, each.pages) for each in job.attachments] == [
            ("file 1", None),
            ("invoice.pdf", 2),
        ]
    assert {tuple(files_in(request)) for request in model.requests} == {(RED, INVOICE)}
    assert stored(site) == sorted([RED, INVOICE])
    for table in ("jobs", "calls", "prompt_parts", "steps", "stages"):
        assert not site.sql(f"SELECT FROM ponder.{table} r WHERE r::text LIKE '%base64%'")

    pack = client.evidence(job.id)
    assert [each.digest for each in pack.attachments] == [digest(RED), digest(INVOICE)]
    assert pack.calls[0].prompt[-1]["content"][0]["digest"] == digest(RED)


def test_parts_keep_their_order_and_the_history_keeps_its_files(site, model):
    before, after = ({"type": "text", "text": text} for text in ("Before:", "After:"))
    messages = [
        {"role": "user", "content": [image_part(RED)]},
        {"role": "assistant", "content": "It is red."},
        {"role": "user", "content": [before, image_part(RED), after, image_part(BLUE)]},
    ]
    assert site.run(None, messages=messages, mode="plain").query == "Before:\nAfter:"
    [request] = model.requests
    assert files_in(request) == [RED, RED, BLUE]
    assert request.body["messages"][-1]["content"][:4] == messages[-1]["content"]


def test_a_job_takes_twenty_megabytes_in_twenty_files_and_more_is_refused(site, model, client):
    site.start_worker()
    files = [noise(1_100_000, seed) for seed in range(20)]
    assert client.run("Compare.", mode="plain", attachments=files).status == "completed"
    assert files_in(model.requests[0]) == files

    with pytest.raises(PonderError, match="51 attachments, and the limit is 50"):
        client.submit("Compare.", attachments=[RED] * 51)
    with pytest.raises(PonderError, match="the limit for a job is 32,000,000"):
        client.submit("Compare.", attachments=[*files, noise(11_000_000)])
    with pytest.raises(PonderError, match="over 50,000,000 bytes"):
        client.submit("Compare.", attachments=files * 2)
    body = {"messages": [{"role": "user", "content": list(map(image_part, files[:4]))}]}
    assert site.http(role="viewer").post("/v1/jobs", json=body).status_code == 413
    assert (
        site.http().post("/v1/jobs", json=body, headers={"Authorization": "no"}).status_code == 401
    )
    assert len(client.jobs().data) == 1


def test_what_the_model_cannot_take_is_refused_at_submission_by_name(site, client):
    link = {"type": "image_url", "image_url": {"url": "https://pictures.invalid/a.png"}}
    for fields, cause in [
        (
            {"model": "blind", "attachments": [attach(RED, name="a.png")]},
            "'blind' cannot see.*a.png",
        ),
        ({"model": "blind", "attachments": [INVOICE]}, "cannot read PDFs"),
        ({"model": "gemini", "attachments": [link]}, "does not fetch URLs"),
        ({"attachments": [attach(RED[:60], name="a.png")]}, "a.png is damaged"),
        ({"attachments": [{"type": "input_audio"}]}, "not 'input_audio'"),
        ({"attachments": [{"type": "file", "file": {"file_id": "file-1"}}]}, "file_data"),
        (
            {"mode": "multi-agent", "options": {"critic_model": "blind"}, "attachments": [RED]},
            "see",
        ),
    ]:
        with pytest.raises(PonderError, match=cause):
            client.submit("What is this?", **fields)
    assert (client.jobs().data, stored(site)) == ([], [])

    site.start_worker()
    assert client.run("What is this?", mode="plain", attachments=[link]).status == "completed"
    assert files_in(site.model.requests[0]) == [link["image_url"]["url"]]


def test_a_fallback_that_cannot_see_is_passed_over(site, model):
    site.configure('max_attempts = 1\nfallback = "blind"' + OTHERS.format(url=model.url))
    model.script("plain", Failure(503))
    job = site.run(None, messages=[{"role": "user", "content": [image_part(RED)]}], mode="plain")
    assert (job.error.code, len(model.requests)) == ("provider_error", 1)


def test_the_budget_counts_pixels_and_a_caller_cannot_understate_them(site, client):
    site.start_worker()
    terms = {"mode": "plain", "budget_usd": 0.02, "on_budget": "fail"}
    assert client.run("What?", attachments=[RED], **terms).status == "completed"
    large = client.run("What?", attachments=[image(size=(4000, 4000))], **terms)
    assert (large.error.code, large.metrics.llm_calls) == ("budget_exceeded", 0)
    assert "tokens for 1 attachment" in large.error.message

    again = large.attachments[0].model_dump() | {"width": 1, "height": 1}
    assert client.run("What?", attachments=[again], **terms).error.code == "budget_exceeded"
    with pytest.raises(PonderError, match="no attachment"):
        site.client("other").submit("What?", attachments=[again])


def test_bytes_go_with_the_last_job_that_holds_them(site, model, client):
    site.start_worker()
    first = client.run("What?", mode="quick", attachments=[RED])
    fork = client.wait(client.fork(first.id, stage="answer").id)
    other = site.client("other").run("What?", mode="plain", attachments=[RED])
    assert {tuple(files_in(request)) for request in model.requests} == {(RED,)}
    for job, left in [(first, [RED, RED]), (other, [RED]), (fork, [])]:
        prune(site, job)
        assert stored(site) == left
    assert client.get(fork.id).attachments == []


def test_a_file_is_never_dropped_from_under_a_job_that_is_being_accepted(site, client):
    job = client.cancel(client.submit("What?", attachments=[RED]).id)
    with ThreadPoolExecutor() as threads, site.database.transaction() as db:
        retention.prune(db, [job.id])
        accepted = threads.submit(client.submit, "Again?", attachments=[RED])
        eventually(lambda: site.sql("SELECT FROM pg_locks WHERE NOT granted"))
        db.commit()
        assert accepted.result().attachments
    assert stored(site) == [RED]


def test_a_file_is_served_as_a_download_to_its_own_tenant(site, client):
    job = client.submit("What?", attachments=[attach(INVOICE, name='a"; é.pdf')])
    path = f"/v1/jobs/{job.id}/attachments/"
    served = site.http(role="viewer").get(path + digest(INVOICE))
    assert (served.content, served.headers["content-type"]) == (INVOICE, "application/pdf")
    assert (
        served.headers["content-disposition"] == "attachment; filename*=UTF-8''a%22%3B%20%C3%A9.pdf"
    )
    assert site.http("other").get(path + digest(INVOICE)).status_code == 404
    assert site.http().get(path + digest(RED)).status_code == 404


def test_a_tools_image_reaches_the_model_and_is_as_visible_as_its_result(site, model):
    site.configure('[visibility.tools]\nplot_sales = "summary"')
    model.script("react", ToolCalls(("plot_sales", {})))
    job = site.run(mode="react", tools=["plot_sales"])
    told, shown = site.asked("react")[-1].body["messages"][-2:]
    assert (told["role"], shown["role"], files_in(model.requests[-1])) == ("tool", "user", [BLUE])
    kept, broken = json.loads(told["content"])["charts"]
    assert kept == f"[attachment {digest(BLUE)[:16]}: chart.png, 64x48 pixels]"
    assert broken.startswith("[A file was not kept. broken.png is of a type")

    path = f"/v1/jobs/{job.id}/attachments/{digest(BLUE)}"
    assert site.http().get(path).content == BLUE
    assert site.http(role="viewer").get(path).status_code == 404
    assert site.client(role="viewer").evidence(job.id).attachments == []


def test_an_image_in_the_middle_of_a_long_result_reaches_the_model(site, model):
    model.script("react", ToolCalls(("report_sales", {})))
    site.run(mode="react", tools=["report_sales"])
    assert "shortened from" in model.requests[-1].prompt
    assert files_in(model.requests[-1]) == [BLUE]


@pytest.mark.parametrize(("said", "uploads"), [("Too large.", 1), ("The prompt is too long.", 3)])
def test_a_providers_refusal_lists_the_files(site, model, client, said, uploads):
    model.script("plain", *[Failure(400, said)] * 9)
    site.start_worker()
    job = client.run("What?", mode="plain", attachments=[attach(INVOICE, name="bill.pdf")])
    assert job.error.message.endswith(f"It was sent bill.pdf (2 pages, {len(INVOICE):,} bytes).")
    assert len(model.requests) == uploads


def test_the_client_takes_an_images_url_and_names_what_it_cannot_take(client):
    [linked] = client.submit("What?", attachments=["https://example.com/a.png"]).attachments
    assert linked.url == "https://example.com/a.png"
    with pytest.raises(PonderError, match="not a BytesIO"):
        client.submit("What?", attachments=[BytesIO(RED)])


def test_a_tools_image_reaches_the_answer_of_a_plan_unless_the_model_is_blind(site, model, client):
    plan = {"goal": "Plot.", "steps": [{"id": "1", "description": "Plot.", "tool": "plot_sales"}]}
    model.script("planner", plan, plan)
    jobs = [site.run(mode="quick", tools=["plot_sales"], model=m) for m in ("scripted", "blind")]
    assert [files_in(request) for request in site.asked("answer")] == [[BLUE], []]
    assert ["attachment_withheld" in site.notices(job.id) for job in jobs] == [False, True]


def test_both_of_openais_protocols_take_files(site, model):
    site.start_worker()
    with OpenAI(base_url=f"{site.api_url}/v1", api_key=site.key(), max_retries=0) as openai:
        parts = [{"type": "text", "text": "What?"}, image_part(RED), attach(INVOICE, name="a.pdf")]
        openai.chat.completions.create(
            model="ponder/plain", messages=[{"role": "user", "content": parts}]
        )
        parts = [
            {"type": "input_image", "image_url": data_url(RED), "detail": "low"},
            {"type": "input_file", "filename": "a.pdf", "file_data": data_url(INVOICE)},
        ]
        first = openai.responses.create(
            model="ponder/plain", input=[{"role": "user", "content": parts}]
        )
        openai.responses.create(model="ponder/plain", input="More?", previous_response_id=first.id)
        linked = [{"type": "input_file", "file_url": "https://files.invalid/a.pdf"}]
        with pytest.raises(BadRequestError, match="file_data"):
            openai.responses.create(
                model="ponder/plain", input=[{"role": "user", "content": linked}]
            )
    assert [files_in(request) for request in model.requests] == [[RED, INVOICE]] * 3


def test_the_commands_take_files(site, model):
    site.start_worker()
    (folder := Path("scans")).mkdir()
    for name, data in {"red.png": RED, "my invoice.pdf": INVOICE, "cut.png": RED[:60]}.items():
        (folder / name).write_bytes(data)
    flags = ("--attach", "scans/red.png", "--attach", "scans/my invoice.pdf", "--mode", "plain")
    assert ponder_json("run", "What?", *flags)["status"] == "completed"
    assert "Cannot read gone.png" in refusal(ponder("run", "What?", "--attach", "gone.png"))

    table = folder / "rows.csv"
    table.write_text(
        "query,Scan,expected\nWhat?,red.png; .\\my invoice.pdf,a\nWhat?,,b\nWhat?,cut.png,c\n"
    )
    flags = (table, "--attach-column", "scan", "--mode", "plain", "--concurrency", 1, "--json")
    for _ in range(2):
        rows = json.loads(ponder("batch", *flags).stdout)["results"]
        assert [row["status"] for row in rows] == ["completed", "completed", "failed"]
    assert "cut.png is damaged" in rows[2]["error"]
    assert ponder("eval", *flags, "--limit", 1).returncode == 0
    assert [files_in(request) for request in model.requests] == [
        [RED, INVOICE],
        [RED, INVOICE],
        [],
        [RED, INVOICE],
    ]

    table.write_text("query,scan\nWhat?,gone.png\n")
    assert "line 2: Cannot read 'gone.png'" in refusal(ponder("batch", *flags))

"""What the API does for the viewer, with no browser."""

import re
from pathlib import Path

import httpx

from ponder_service import viewer

STATIC = Path(viewer.__file__).parent / "static"


def test_the_viewer_is_served_without_a_key_under_a_strict_policy(site):
    with httpx.Client(base_url=site.api_url) as http:
        page, script = http.get("/"), http.get("/viewer/app.js")
        assert page.headers["Content-Type"].startswith("text/html")
        assert script.headers["Content-Type"].startswith("text/javascript")
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        unchanged = {"If-None-Match": script.headers["ETag"]}
        assert http.get("/viewer/app.js", headers=unchanged).status_code == 304
        for name in ("nothing.js", "core", "..%2F__init__.py"):
            assert http.get(f"/viewer/{name}").json()["code"] == "not_found"


def test_no_file_parses_markup_or_names_another_site():
    """The vendored libraries do both, to clean Markdown and to name their licences."""
    for path in filter(Path.is_file, {*STATIC.rglob("*")} - {*STATIC.glob("vendor/**/*")}):
        text = path.read_text("utf-8").replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"(inner|outer|Adjacent)HTML|https?://", text), path


def test_search_finds_words_as_plain_text_in_a_tenants_own_jobs(site):
    client = site.client()
    queries = ["Refund 100% of order 7", "Refund order_8", "It's in C:\\orders"]
    first, second, third = (client.submit(query, task_id="ticket-9").id for query in queries)
    site.submit("Refund 100% of order 7", tenant="stranger")
    wanted = {
        "ORDER refund": [second, first],
        "%": [first],
        "order_": [second],
        "it's c:\\": [third],
        "ticket-9 100": [first],
        str(second)[:8]: [second],
        "' OR 1=1 --": [],
        " ": [third, second, first],
    }
    for search, found in wanted.items():
        assert [job.id for job in client.jobs(search=search).data] == found, search

"""The manual's examples run as written, its links lead somewhere, and its reference is whole."""

import os
import re
import sys
import tomllib
from pathlib import Path

import pytest

import api_reference
from harness import ROOT, ponder
from ponder.settings import Config, ModelConfig, Settings, StageConfig

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
FOLDERS = ("pipeline", "workers", "service", "migrations", "ops", "tests", "docs", ".ci")


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(language):
    return [
        pytest.param(code, id=name_of(page))
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs(site, monkeypatch, code):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if "Client(" in code or "OpenAI(" in code:
        monkeypatch.setenv("PONDER_OPERATOR_KEY", "for-the-examples")
        site.start_worker()
        site.model.script("output", {"weeks": 3})
        monkeypatch.setenv("PONDER_URL", site.api_url)
        monkeypatch.setenv("PONDER_API_KEY", site.key())
    done = ponder(command=[sys.executable, "-c", code])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("query", examples("sql"))
def test_a_query_finds_rows(site, query):
    site.run()
    assert site.sql(query)


@pytest.mark.parametrize("text", examples("toml"))
def test_a_configuration_is_valid(text):
    assert Config.model_validate(tomllib.loads(text)) != Config()


def test_the_reference_names_every_setting():
    reference = (ROOT / "docs/reference/configuration.md").read_text("utf-8")
    names = [f"PONDER_{name.upper()}" for name in Settings.model_fields]
    names += [*ModelConfig.model_fields, *StageConfig.model_fields]
    assert [name for name in names if f"`{name}`" not in reference] == []


def released(pattern):
    surface = (ROOT / "tests/released/surface.txt").read_text("utf-8")
    found = re.findall(pattern, surface, re.MULTILINE)
    assert found
    return found


def test_the_reference_names_every_command_with_its_flags():
    rows = re.findall(
        r"^\| (.*?) \|(.*?)\|", (ROOT / "docs/reference/commands.md").read_text("utf-8"), re.M
    )

    def flags_of(command):
        return [flags for names, flags in rows if re.search(rf"`{command}[ `]", names)]

    assert [name for name in released(r"^command ponder (.+) requires") if not flags_of(name)] == []
    flags = released(r"^command ponder (.+) (-\S+) takes")
    assert [(name, flag) for name, flag in flags if f"`{flag}`" not in str(flags_of(name))] == []


def test_the_reference_names_every_route():
    named = re.findall(
        r"`([A-Z]+ /[^`?]*)", (ROOT / "docs/reference/http-api.md").read_text("utf-8")
    )
    assert set(released(r"^route (\S+ \S+) requires")) - set(named) == set()


def test_the_python_reference_is_up_to_date():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.render(), "Run ops/reference."


@pytest.mark.parametrize("module", ["ponder", "ponder.events"])
def test_every_public_name_has_a_docstring(module):
    assert api_reference.undocumented(module) == set()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them, except that a repeated heading gets no numbered anchor."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as the file and the anchor that it leads to."""
    for address in re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page)):
        path, _, anchor = address.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_and_anchor_leads_somewhere():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert any(anchor for _, _, anchor in found)
    assert [
        f"{name_of(page)}: {target}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_index_links_to_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {target for target, _ in links(index)} == {index}


def test_every_path_that_the_manual_names_exists():
    """A module is named from the root of the checkout, so that this test can find it."""
    pattern = rf"(?<![\w/.-])(?:(?:{'|'.join(FOLDERS)})/[\w./-]*\w|\w+/[\w/]+\.py)"
    named = {path for page in PAGES for path in re.findall(pattern, page.read_text("utf-8"))}
    assert named
    assert {path for path in named if not (ROOT / path).exists()} == set()


def test_every_page_that_the_code_names_exists():
    files = [ROOT / "docker-compose.yml", ROOT / "ops/monitoring/alerts.yml"]
    files += [file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")]
    pattern = re.compile(r"docs/[\w/-]+\.md")
    named = {path for file in files for path in pattern.findall(file.read_text("utf-8"))}
    assert named
    assert {path for path in named if not (ROOT / path).exists()} == set()

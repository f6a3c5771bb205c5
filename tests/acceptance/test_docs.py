"""The examples in the README and the docs run as written."""

import os
import re
import sys
import tomllib
from pathlib import Path

import pytest

from harness import ROOT, ponder
from ponder.settings import Config, ModelConfig, Settings, StageConfig


def examples(language):
    return [
        pytest.param(code, id=page.name)
        for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs(site, monkeypatch, code):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if "Client(" in code or "OpenAI(" in code:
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

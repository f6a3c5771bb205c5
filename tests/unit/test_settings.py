from decimal import Decimal

import pytest

from ponder import PonderError
from ponder.records.request import MAX_CHARACTERS, Request
from ponder.settings import Config, Settings
from ponder_service.cli.inputs import read_conversation

TOML = (
    '# café\n[models.main]\nmodel = "openai/x"\ninput_usd_per_mtok = 0.1\noutput_usd_per_mtok = 2\n'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_configuration_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "ponder.toml").write_bytes(TOML.replace("\n", newline).encode(encoding))
    assert Config.load(path).models["main"].input_usd_per_mtok == Decimal("0.1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            TOML + 'api_bse = "x"',
            "models.main: 'api_bse' is not a setting. Did you mean 'api_base'",
        ),
        (TOML + 'api_base = "localhost:80"', "models.main.api_base: must start with http://"),
        (TOML + 'modules = ["bank"]', "'modules' belongs at the top of the file"),
        (TOML + "max_attempts = 0", "models.main.max_attempts"),
        (TOML + 'api_key_env = "sk-secret"', "the name of an environment variable"),
        (TOML.replace("= 2", "= -2"), "output_usd_per_mtok"),
        (TOML.replace("output_usd", "# "), "needs both"),
        ("\ndefault_model = “main”", "line 2"),
        ("#" * 1_000_001, "over the limit"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_configuration_names_the_place_and_the_cause(tmp_path, content, message):
    (path := tmp_path / "ponder.toml").write_text(content, "utf-8")
    with pytest.raises(PonderError) as raised:
        Config.load(path)
    assert message in raised.value.message
    assert "sk-secret" not in raised.value.message


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("PONDER_DATABSE_URL", "x", "Did you mean PONDER_DATABASE_URL"),
        ("PONDER_MODLE", "x", "Did you mean PONDER_MODEL"),
        ("PONDER_LEASE_SECONDS", "soon", "PONDER_LEASE_SECONDS: .*number"),
        ("PONDER_DATABASE_URL", "mysql://u:hunter2@h/d", "must start with postgresql://"),
        ("PONDER_DATABASE_URL", "postgresql://u:a@hunter2@h/d", "%40"),
        ("PONDER_REDIS_URL", "redis://:hunter2@h:port", "malformed"),
    ],
)
def test_a_bad_variable_is_named_without_its_value(monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(PonderError, match=message) as raised:
        Settings.load()
    assert "hunter2" not in raised.value.message


def test_other_peoples_variables_are_let_be(monkeypatch):
    for name in ("PORT", "SERVICE_HOST", "MODEL_KEY", "TEST_DATABASE_URL", "MAIN_KEY"):
        monkeypatch.setenv(f"PONDER_{name}", "x")
    assert Settings.load().lease_seconds == 10


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"query": " \n"}, "empty"),
        ({"query": "x" * (MAX_CHARACTERS + 1)}, "too long"),
        ({}, "either"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, "must be the user's"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "image_url: Field required",
        ),
        ({"query": "x", "metadata": {"a": "x" * 20_000}}, "metadata"),
        ({"query": "x", "moed": "quick"}, "moed"),
    ],
)
def test_a_bad_request_names_its_cause(fields, message):
    with pytest.raises(PonderError, match=message):
        Request.parse(fields)


@pytest.mark.parametrize("layout", ["[{0}, {0}]", '{{"messages": [{0}, {0}]}}', "{0}\r\n\r\n{0}\n"])
def test_a_conversation_reads_alike_in_each_layout(tmp_path, layout):
    (path := tmp_path / "chat.json").write_text(layout.format('{"role": "user", "content": "Hi"}'))
    assert read_conversation(path) == [{"role": "user", "content": "Hi"}] * 2

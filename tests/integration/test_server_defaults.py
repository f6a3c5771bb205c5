"""Ponder works whatever a Postgres session starts with."""

import pytest

from odd_defaults import ODD, OTHERS, check_everything_works, database_with


@pytest.mark.parametrize(
    "defaults",
    [pytest.param(ODD, id="odd"), pytest.param(OTHERS, id="others", marks=pytest.mark.soak)],
)
def test_jobs_commands_and_queries_work(site, monkeypatch, capsys, caplog, defaults):
    url = database_with(site, defaults)
    check_everything_works(site, url, monkeypatch, capsys)
    listening = "SELECT FROM pg_stat_activity WHERE datname = %s AND starts_with(query, 'LISTEN')"
    assert len(site.sql(listening, url.rpartition("/")[2])) == 1
    assert "listener will reconnect" not in caplog.text

import os
from uuid import uuid4

from harness import ROOT, ponder, ponder_json, refusal


def test_an_analyst_is_given_a_login_queries_with_it_and_loses_it(site):
    site.run("=1+1", mode="quick")
    login = f"ann_{uuid4().hex}"
    added = ponder("analyst", "add", login, "--tenant", "default")
    as_analyst = os.environ | {"PONDER_DATABASE_URL": added.stdout.strip()}
    del as_analyst["PONDER_REDIS_URL"]
    listed = ponder_json("analyst", "list")
    assert listed == [{"login": login, "tenant": "default", "role": "viewer"}]

    costs = "SELECT query, total_cost_usd FROM chains"
    done = ponder("sql", "-", "--csv", input=costs, env=as_analyst)
    assert done.stdout == "query,total_cost_usd\n'=1+1,0.000420\n"
    table = ponder("sql", "--file", ROOT / "ops/sql/latest_chain.sql", env=as_analyst).stdout
    assert table.split()[:4] == ["step_number", "stage", "type", "content"]
    assert "A scripted answer." in table
    assert "permission denied" in refusal(ponder("sql", "TABLE ponder.jobs", env=as_analyst))

    assert ponder_json("analyst", "remove", login) == {"login": login, "role_dropped": True}
    assert "password" in refusal(ponder("sql", costs, env=as_analyst))

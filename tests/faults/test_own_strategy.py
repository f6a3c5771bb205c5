import re

from harness import ROOT
from ponder.testing import Hold

DEBATE = re.search(
    r"```python\n(.*?)```", (ROOT / "docs/how-to/developers/strategies.md").read_text("utf-8"), re.S
)[1]


def test_the_documented_strategy_survives_a_kill_and_is_parked_by_a_change(site, model):
    config, module = site.folder / "ponder.toml", site.folder / "debate_mode.py"
    config.write_text('modules = ["debate_mode"]\n' + config.read_text())
    module.write_text(DEBATE)
    model.script("argue", "Do it.", "Do not.")
    model.script("judge", held := Hold(), "Do it slowly.")
    [victim] = site.spawn_workers(1).values()
    job_id = site.submit(mode="debate", budget_usd=1)
    held.wait()
    victim.kill()

    module.write_text(DEBATE.replace('@stage("judge")', '@stage("decide")'))
    [changed] = site.spawn_workers(1).values()
    parked = site.finish(job_id)
    assert parked.waiting_for == "operator"
    assert "expected stage judge.1, found decide.1" in parked.error.message
    changed.terminate()
    changed.wait()

    site.start_worker()
    site.client().resume(job_id)
    assert site.finish(job_id).result.answer == "Do it slowly."
    assert [call.status for call in site.calls(job_id)] == ["settled"] * 2 + ["unknown", "settled"]
    streamed = [event.step.type for event in site.client().stream(job_id) if event.step]
    assert streamed.count("argument") == 2

import os
import subprocess
import sys

from harness import EASY, ROOT, ponder_json
from ponder.testing import ScriptedModel


def test_the_wheel_holds_four_packages_and_runs_a_job_outside_the_checkout(home):
    target = home.parent / "installed"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, ROOT]
    subprocess.run(pip, check=True, capture_output=True)
    packages = {path.parent.name for path in target.glob("*/__init__.py")}
    assert packages == {"ponder", "ponder_workers", "ponder_service", "ponder_migrations"}
    static = "ponder_service/viewer/static"
    written, installed = (
        {path.relative_to(root) for path in (root / static).rglob("*")}
        for root in (ROOT / "service", target)
    )
    assert installed == written != set()

    with ScriptedModel() as model:
        (home.parent / "ponder.toml").write_text(model.config())
        ahead_of_checkout = os.environ | {"PYTHONPATH": str(target)}
        job = ponder_json("run", EASY, command=[target / "bin/ponder"], env=ahead_of_checkout)
    assert job["result"]["answer"] == "A scripted answer."

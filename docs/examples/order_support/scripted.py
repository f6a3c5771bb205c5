"""Runs a `ponder` command on this example with NO REAL MODEL: three replies are written below.

The tools, the approval and the record are real. The replies ignore the query.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

from ponder.testing import ModelRequest, ScriptedModel

HERE = Path(__file__).parent
LOOK_UP = """Thought: I need to see the order first.
Action: orders
Action Input: {"query": "SELECT * FROM orders WHERE id = 1042"}"""
REFUND = """Thought: The teapot was delivered, and cost 3450 cents.
Action: refund
Action Input: {"order_id": 1042, "amount_cents": 3450, "reason": "Arrived broken"}"""


def conclude(request: ModelRequest) -> str:
    observed = re.findall(r"^Observation: (.*)", request.prompt, re.MULTILINE)[-1]
    return f"Final Answer: (scripted) The refund tool said: {observed}"


# The configuration goes beside ponder.toml, because its paths are relative.
with ScriptedModel() as model, NamedTemporaryFile("w", dir=HERE, suffix=".toml") as config:
    for turn, reply in enumerate([LOOK_UP, REFUND, conclude], 1):
        model.script(f"react.{turn}", reply)
    config.write(
        f"{(HERE / 'ponder.toml').read_text()}\n[models.scripted]\n"
        f'model = "openai/scripted"\napi_base = "{model.url}"\nnative_tools = false\n'
        "input_usd_per_mtok = 0\noutput_usd_per_mtok = 0\n"
    )
    config.flush()
    print("The model is scripted: its replies are fixed in scripted.py.", file=sys.stderr)
    command = [Path(sys.executable).with_name("ponder"), *sys.argv[1:]]
    settings = {"PONDER_CONFIG": config.name, "PONDER_MODEL": "scripted"}
    sys.exit(subprocess.call(command, env=os.environ | settings))

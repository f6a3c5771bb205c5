"""For `modules` in ponder.toml: kills its process at one boundary of one stage.

`CRASH_AT` names both, as in `reply tool.1`.
"""

import os
import signal
import threading

from ponder.reasoning.strategy import Strategy
from ponder.runtime.stage.deferral import Deferral
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.models.model_call import Asker
from ponder.runtime.stage.runner import StageRunner
from ponder.runtime.stage.tools.tool_call import ToolUse
from ponder_workers.canvas import Canvas
from ponder_workers.slots import CelerySlots

BOUNDARY, STAGE = os.environ["CRASH_AT"].split()

_running = threading.local()


def _wrap(owner, name, *, before=None, after=None):
    wrapped = getattr(owner, name)

    def wrapper(*arguments, **options):
        _pass(before)
        result = wrapped(*arguments, **options)
        _pass(after)
        return result

    setattr(owner, name, wrapper)


def _pass(boundary):
    if (boundary, getattr(_running, "stage", None)) == (BOUNDARY, STAGE):
        os.kill(os.getpid(), signal.SIGKILL)


def _noting_the_stage(run):
    def noted(runner, job_id, key, **options):
        _running.stage = key
        return run(runner, job_id, key, **options)

    return noted


StageRunner.run = _noting_the_stage(StageRunner.run)
_wrap(StageRunner, "_run", before="claim")
_wrap(Asker, "_open", after="reservation")
_wrap(ToolUse, "_run", before="reservation")
_wrap(Journal, "close_call", before="reply")
_wrap(Journal, "close_tool_call", before="reply", after="commit")
_wrap(Deferral, "add_step", after="deferral")
_wrap(Deferral, "_insist_on", after="commit")
if BOUNDARY == "commit":  # Under Ponder's own strategy, a model's reply has no commit to itself.
    Strategy.is_built_in = False
_wrap(Canvas, "dispatch", before="publish")
_wrap(CelerySlots, "keep", before="publish")

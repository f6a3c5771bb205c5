"""For your own tests: a scripted model, and a real Ponder that runs jobs against it.

    with Trial() as trial:
        trial.model.script("thought.1", Failure(429), {"reasoning": "Second time lucky."})
        job = trial.run("Plan the move.", mode="quick")

A built-in stage with no script gets a plain, valid reply, so a test scripts only what it is about.
"""

from ponder.testing.model import (
    Disconnect,
    Failure,
    Hold,
    ModelRequest,
    Script,
    ScriptedModel,
    Text,
    ToolCalls,
)
from ponder.testing.trial import Trial

__all__ = [
    "Disconnect",
    "Failure",
    "Hold",
    "ModelRequest",
    "Script",
    "ScriptedModel",
    "Text",
    "ToolCalls",
    "Trial",
]

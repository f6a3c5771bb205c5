"""What the fork server imports once, for every command that `forks` starts."""

import gc

gc.disable()

import openai.resources.chat  # noqa: E402, F401

import ponder_service.direct  # noqa: E402, F401
from ponder.models.library import litellm  # noqa: E402

litellm()
gc.freeze()
gc.enable()

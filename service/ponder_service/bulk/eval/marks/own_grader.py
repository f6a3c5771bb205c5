"""A user's Python function as a grader. Only a flag can name one, and never a file of questions."""

import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Any, Self

from ponder.errors import PonderError
from ponder.reasoning.grading.graders import NoVerdict


@dataclass(frozen=True)
class OwnGrader:
    name: str
    function: Callable[..., Any]
    takes_row: bool

    @classmethod
    def load(cls, given: str) -> Self:
        """From `FILE.py:FUNCTION` or `MODULE:FUNCTION`."""
        source, _, name = given.rpartition(":")
        is_file = source.endswith(".py")
        # Last on the path, a file beside it cannot pose as an installed module.
        sys.path.append(str(Path(source).absolute().parent if is_file else Path.cwd()))
        try:
            with redirect_stdout(sys.stderr):
                names = run_path(source) if is_file else vars(import_module(source))
        except (Exception, SystemExit) as error:
            raise _refusal(f"{source} did not load: {_described(error)}") from None
        if not callable(function := names.get(name)):
            raise _refusal(f"{source} has no function {name!r}.")
        try:
            signature = inspect.signature(function)
            row = {"row": None} if "row" in signature.parameters else {}
            signature.bind("answer", "expected", **row)
        except (TypeError, ValueError):
            raise _refusal(f"{name} must take (answer, expected), and may take row too.") from None
        if inspect.iscoroutinefunction(function):
            raise _refusal(f"{name} must be a plain function, and not async.")
        return cls(f"{Path(source).name}:{name}", function, bool(row))

    def passes(self, answer: str, *, expected: Any, row: dict[str, Any]) -> bool:
        more = {"row": deepcopy(row)} if self.takes_row else {}
        try:
            with redirect_stdout(sys.stderr):  # Standard output may be JSON.
                verdict = self.function(answer, deepcopy(expected), **more)
            if verdict in (True, False):
                return bool(verdict)
        except (Exception, SystemExit) as error:
            raise NoVerdict(f"{self.name} raised {_described(error)}") from None
        raise NoVerdict(f"{self.name} returned {repr(verdict)[:60]}, and not True or False.")


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300]


def _refusal(cause: str) -> PonderError:
    return PonderError("invalid_request", f"--grader: {cause}")

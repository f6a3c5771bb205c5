"""Says why a program failed, in words from which a model can repair it."""

from pydantic_monty import MontyRuntimeError, MontySyntaxError

from ponder.tools.sandbox.program import WatchedProgram

MODULES = (
    "math, statistics, decimal, random, itertools, functools, collections, bisect, re, json, csv, "
    "datetime, time, dataclasses, typing, copy, base64, binascii, hashlib, unicodedata, colorsys, "
    "fnmatch, keyword, tomllib, asyncio, os, pathlib, posixpath, stat, sys"
)
_SEALED = "The sandbox has no files, network, environment or input."
_ADVICE = {
    "ModuleNotFoundError": f"The only modules are: {MODULES}.",
    "ImportError": "The sandbox has only part of that module.",
    "AttributeError: module": "The sandbox has only part of that module.",
    "'del' statement": "Use .pop() to remove an item, and leave variables as they are.",
    "support yield": "Build a list and return it.",
    "NotImplementedError: The monty": "Write it in simpler Python.",
    "PermissionError": _SEALED,
    "not supported in this environment": _SEALED,
    "name 'input' is not defined": _SEALED,
}


def explain(error: MontyRuntimeError | MontySyntaxError, program: WatchedProgram | None) -> str:
    """Without a program, the error arose after the program's own lines had run."""
    cause = error.display("type-msg")[:1000]
    advice = next((advice for sign, advice in _ADVICE.items() if sign in cause), "")
    place = ""
    if program and (frames := error.traceback()):
        # Frames of other files belong to text that the program passed to `eval` or `exec`.
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        if line := program.original_line(own[-1].line):
            place = f" at line {line} (`{program.lines[line - 1].strip()[:200]}`)"
    return f"The program failed{place}: {cause.rstrip('.')}. {advice}".strip()

"""A model's program as the sandbox runs it: its own statements, with lines between that watch."""

import ast
import re
import textwrap
import threading
from collections.abc import Iterator
from itertools import accumulate

from ponder.tools.sandbox.steps import MAX_STEPS, TopStatement, shown_names

_ENTRY_POINTS = ("solution", "solver", "solve", "main")
_ANSWERS = {"ans", "answer", "result"}
_PARSING = threading.Lock()
"""In Python 3.11, two threads that parse at once can upset each other's count of the depth."""


class WatchedProgram:
    def __init__(self, code: str, *, trace: bool) -> None:
        code = re.sub(r"\r\n?", "\n", code.encode(errors="replace").decode("utf-8-sig"))
        tree = _parsed(code)
        if tree is None and (tree := _parsed(unindented := textwrap.dedent(code))):
            code = unindented
        self.lines = code.split("\n")
        self.statements = list(_statements(tree, code.encode())) if tree else []
        self._source: list[str] = []
        self._origins: list[int | None] = []
        if tree is None:
            # Monty reads newer syntax than this Python may, and otherwise names the mistake.
            self._add(code, 1)
        for index, statement in enumerate(self.statements):
            is_last = statement is self.statements[-1] and isinstance(statement.node, ast.Expr)
            text = f"_ponder_last = ({statement.code})" if is_last else statement.code
            self._add(text, statement.line)
            for name in shown_names(statement.node) if trace and index < MAX_STEPS else ():
                self._add(f"_ponder_note({index}, {name!r}, lambda: {name})")
        if tree and (function := _uncalled_entry_point(tree)):
            self._add(f"_ponder_last = {function}()")
        self.source = "\n".join(self._source)

    def original_line(self, line: int) -> int | None:
        return self._origins[min(line, len(self._origins)) - 1] if line > 0 else None

    def _add(self, text: str, first_line: int | None = None) -> None:
        for offset, line in enumerate(text.split("\n")):
            self._source.append(line)
            self._origins.append(first_line and first_line + offset)


def _statements(tree: ast.Module, code: bytes) -> Iterator[TopStatement]:
    """From bytes, because those are what columns count."""
    starts = [0, *accumulate(len(line) + 1 for line in code.split(b"\n"))]
    for node in tree.body:
        decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        first = decorators[0].lineno if decorators else node.lineno
        end = starts[(node.end_lineno or first) - 1] + (node.end_col_offset or 0)
        yield TopStatement(node, first, code[starts[first - 1] + node.col_offset : end].decode())


def _parsed(code: str) -> ast.Module | None:
    try:
        with _PARSING:
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _uncalled_entry_point(tree: ast.Module) -> str | None:
    """The function that holds the answer of a program that does nothing else to give one."""
    if not tree.body or isinstance(tree.body[-1], ast.Expr):
        return None
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    others = (node for node in tree.body if not isinstance(node, ast.FunctionDef))
    if any(_ANSWERS.intersection(shown_names(node, most=None)) for node in others):
        return None
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for name in _ENTRY_POINTS:
        if name in functions and name not in used:
            given = functions[name].args
            if len(given.posonlyargs + given.args) == len(given.defaults) and all(
                given.kw_defaults
            ):
                return name
    return None

"""A program's top-level statements as steps, each depending on those whose names it uses.

Dependencies are read from the text, so a change made through an alias is not seen.
"""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

MAX_STEPS = 200
_MAX_NAMES = 6
_MAX_NAME_CHARACTERS = 80
_MAX_CODE_CHARACTERS = 500

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BRANCHING = (ast.If, ast.For, ast.While, ast.Try, ast.Match)
_MUTATORS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem"),
    *("popleft", "remove", "reverse", "setdefault", "sort", "update"),
}


@dataclass(frozen=True)
class TopStatement:
    node: ast.stmt
    line: int
    code: str


@dataclass
class _Names:
    read: set[str] = field(default_factory=set)
    assigned: dict[str, None] = field(default_factory=dict)
    """In the order of the text."""
    changed: dict[str, None] = field(default_factory=dict)
    """Altered in place, or declared global."""
    defined: set[str] = field(default_factory=set)
    """Functions, classes and imports."""
    counters: set[str] = field(default_factory=set)
    """Set afresh by a loop or as a parameter, so that no earlier value matters."""


def shown_names(node: ast.stmt, most: int | None = _MAX_NAMES) -> list[str]:
    """The variables whose values a statement's step shows."""
    if isinstance(node, _FUNCTIONS):
        return []
    names = _names_in(node)
    ordered = sorted(names.assigned | names.changed, key=lambda name: name in names.counters)
    return [name for name in ordered if len(name) <= _MAX_NAME_CHARACTERS][:most]


def steps_of(statements: Sequence[TopStatement], notes: Mapping[str, Any]) -> list[dict[str, Any]]:
    """In the order of the text, in which a step comes after all that it depends on."""
    steps = []
    set_at: dict[str, int] = {}
    bodies: dict[str, _Names] = {}
    for index, statement in enumerate(statements[:MAX_STEPS]):
        node, line, code = statement.node, statement.line, statement.code
        names = _names_in(node)
        read, written = names.read - names.counters, {*names.assigned, *names.defined}
        if isinstance(node, _BRANCHING):
            # A branch not taken leaves the earlier value in force.
            read |= names.assigned.keys() - names.counters
        for name in written:
            bodies.pop(name, None)
        if isinstance(node, _FUNCTIONS):
            bodies[node.name] = names
        else:
            written.update(names.changed)
            waiting = list(read)
            while waiting:
                if body := bodies.get(waiting.pop()):
                    waiting += body.read - read
                    read |= body.read
                    written.update(body.changed)
        if len(code) > _MAX_CODE_CHARACTERS:
            code = f"{code[:_MAX_CODE_CHARACTERS]}..."
        depends_on = sorted({set_at[name] for name in read if name in set_at} - {line})
        values = notes.get(str(index), {})
        steps.append({"line": line, "code": code, "values": values, "depends_on": depends_on})
        set_at.update(dict.fromkeys(written, line))
    return steps


def _names_in(root: ast.AST) -> _Names:
    """The names that a piece of code shares with what surrounds it."""
    names = _Names()
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node is not root and isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.Lambda)):
            inner = _names_in(node)
            names.read |= inner.read
            names.changed |= inner.changed
            names.defined |= inner.defined
        else:
            _record(node, names)
            waiting += reversed(list(ast.iter_child_nodes(node)))
    if not isinstance(root, (*_FUNCTIONS, *_COMPREHENSIONS, ast.Lambda)):
        return names
    declared = {n for node in ast.walk(root) if isinstance(node, ast.Global) for n in node.names}
    local = {*names.assigned, *names.counters, *names.defined} - declared
    return _Names(
        read=names.read - local,
        changed={name: None for name in names.changed if name not in local},
        defined={root.name} if isinstance(root, _FUNCTIONS) else set(),
    )


def _record(node: ast.AST, names: _Names) -> None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()):
            names.assigned[name] = None
        case ast.Name(id=name) | ast.AugAssign(target=ast.Name(id=name)):
            names.read.add(name)
        case ast.arg(arg=name):
            names.counters.add(name)
        case ast.For(target=target):
            names.counters.update(n.id for n in ast.walk(target) if isinstance(n, ast.Name))
        case ast.alias(name=name, asname=alias):
            names.defined.add(alias or name.partition(".")[0])
        case ast.Global(names=declared):
            names.changed |= dict.fromkeys(declared)
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            names.changed |= _owner(node)
        case ast.Call(func=ast.Attribute(attr=method) as function) if method in _MUTATORS:
            names.changed |= _owner(function)


def _owner(node: ast.expr) -> dict[str, None]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return {node.id: None} if isinstance(node, ast.Name) else {}

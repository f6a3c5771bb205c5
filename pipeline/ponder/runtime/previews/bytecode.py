"""Reads what a loaded function does, without its comments, its layout or its place in a file."""

import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

_FILLER = ("NOP", "EXTENDED_ARG", "RESUME")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")


@dataclass
class Disassembly:
    """Of a function and those nested in it."""

    operations: list[str] = field(default_factory=list)
    constants: list[object] = field(default_factory=list)
    globals: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)
    imports: list[tuple[str, int]] = field(default_factory=list)
    """Each module's name, with the number of dots before it."""
    first_arguments: list[tuple[str, str]] = field(default_factory=list)
    """Each global's name with the text that follows it, as in `render("system")`."""


@lru_cache(maxsize=4096)
def disassembled(code: CodeType) -> Disassembly:
    found = Disassembly()
    _read(code, found)
    return found


def _read(code: CodeType, found: Disassembly) -> None:
    every = list(dis.get_instructions(code))
    places: dict[int, int] = {}
    kept: list[dis.Instruction] = []
    for each in every:
        places[each.offset] = len(kept)
        kept += [] if each.opname in _FILLER else [each]
    for place, each in enumerate(kept):
        value, before = each.argval, kept[place - 1]
        if each.opname == "STORE_NAME" and value == "__firstlineno__":
            found.operations.pop()
        elif isinstance(value, CodeType):
            # A framework shows a model the docstring of a function that it is given as a tool.
            found.operations += [text for text in value.co_consts[:1] if isinstance(text, str)]
            _read(value, found)
        elif each.opcode in _JUMPS:
            found.operations.append(f"{each.opname} {places.get(value)}")
        elif each.opcode in dis.hasconst or each.opname == "LOAD_SMALL_INT":
            value = code.co_consts[each.arg or 0] if each.opname == "KW_NAMES" else value
            constants = list(_flattened(value))
            found.constants += constants
            found.operations.append(f"{each.opname} {constants!r}")
            if isinstance(value, str) and before.opname == "LOAD_GLOBAL":
                found.first_arguments.append((before.argval, value))
        else:
            found.operations.append(f"{each.opname} {value!r}")
            if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                found.globals.append(value)
            elif each.opname in _ATTRIBUTES:
                found.attributes.append(value)
            elif each.opname == "IMPORT_NAME":
                level = kept[place - 2].argval
                found.imports.append((value, level if isinstance(level, int) else 0))


def _flattened(constant: object) -> Iterator[object]:
    if isinstance(constant, tuple | frozenset):
        # A set's order differs from one process to the next.
        for item in sorted(constant, key=repr) if isinstance(constant, frozenset) else constant:
            yield from _flattened(item)
    else:
        yield constant

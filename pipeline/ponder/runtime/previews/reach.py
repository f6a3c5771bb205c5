"""Follows loaded code to the stages, templates, helpers and values that it names.

It reads what this process has loaded, and not the source, which may have been edited since. A
user's code counts in full. Ponder's counts by its words and numbers, and a library's by its name.
"""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

from pydantic import BaseModel

from ponder.reasoning import waits
from ponder.reasoning.stage import STAGES, Stage
from ponder.reasoning.strategy import VERSIONS, Options
from ponder.runtime.previews.bytecode import Disassembly, disassembled

_DEEPEST = 60
_LARGEST_FILE = 1_000_000
_FOLLOWED = re.compile(
    r"ponder\.reasoning\.(?:stages|strategies|plans|grading|trajectory|fields)\b"
)
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_NO_BEARING = re.compile(r"(?:api_?key|password|_secret|_token|timeout(?:_[a-z]{1,7})?)\Z", re.I)
_WORDING = re.compile("(?i)prompt|instruction|template|message|system|render_func|description|tool")
"""The attributes of a library's object that may hold a prompt. Others may differ on each start."""
_READS = {"read_text", "read", "readlines", "get_template", "load", "safe_load"}
_WRITES = {"write_text", "write", "writelines", "dump"}


class CodeReach:
    def __init__(self, *, leaving_out: Iterable[object] = (), reads_files: bool = True) -> None:
        self.kinds: set[str] = set()
        self.templates: set[str] = set()
        self.texts: set[str] = set()
        """Any of them may name a model, a mode or a tool."""
        self.attributes: set[str] = set()
        self.starts_children = False
        self._reads_files = reads_files
        self._facts: set[str] = set()
        self._seen: dict[int, object] = {id(each): each for each in leaving_out}
        self._depth = 0
        declared = [each.function for each in STAGES.values()]
        declared += [each.function for each in VERSIONS.values()]
        self._declared = set(map(id, declared))
        self._packages = {_package(getattr(each, "__module__", "")) for each in declared}

    @property
    def digest(self) -> str:
        return hashlib.sha256(ascii(sorted(self._facts)).encode()).hexdigest()

    def add(self, value: object, *, is_own: bool = False) -> None:
        """A function that `is_own` is followed even if it is in an installed package."""
        if is_own:
            self._packages.add(_package(getattr(value, "__module__", "")))
        self._facts.add(self._spelled(value))

    def _spelled(self, value: Any) -> str:
        """A function or a class is spelled as its name, and what it holds becomes a fact."""
        if type(value) is str and len(value) <= 500:
            self.texts.add(value)
        if value is None or isinstance(value, str | bytes | int | float | Decimal | Enum):
            return repr(value)
        if self._depth > _DEEPEST:
            return "…"
        self._depth += 1
        try:
            return self._compound(value)
        except Exception:  # A user's object may raise at any touch.
            return type(value).__name__
        finally:
            self._depth -= 1

    def _compound(self, value: Any) -> str:
        if isinstance(value, Path | re.Pattern):
            return value.name if isinstance(value, Path) else repr(value.pattern)
        if isinstance(value, tuple):
            return repr([*map(self._spelled, value)])
        if isinstance(value, set | frozenset):
            return repr(sorted(map(self._spelled, value)))
        if id(value) not in self._seen:
            self._seen[id(value)] = value
            if isinstance(value, FunctionType | type | Stage):
                self._follow(value)
            else:
                return self._contents(value)
        return _name(value)

    def _follow(self, value: Any) -> None:
        if value is waits.child:
            self.starts_children = True
        elif isinstance(value, Stage):
            self.kinds.add(value.kind)
            self._facts.add(f"{value.kind} {self._spelled(value.function)}")
        elif self._is_own(value.__module__) or _FOLLOWED.match(value.__module__ or ""):
            (self._class if isinstance(value, type) else self._function)(value)
        elif wrapped := getattr(value, "__wrapped__", None):
            self.add(wrapped)

    def _contents(self, value: Any) -> str:
        if isinstance(value, list):
            return self._spelled(tuple(value))
        if isinstance(value, dict):
            return self._named(value)
        if isinstance(value, partial):
            return self._spelled((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self._spelled((value.__func__, value.__self__))
        if isinstance(value, property | classmethod | staticmethod):
            return self._spelled(value.fget if isinstance(value, property) else value.__func__)
        if isinstance(value, ModuleType):
            return _name(value)
        kind, held = type(value), dict(getattr(value, "__dict__", {}))
        if self._is_own(kind.__module__) or _FOLLOWED.match(kind.__module__):
            slots = getattr(kind, "__slots__", ())
            held |= {name: getattr(value, name, None) for name in slots if name[:2] != "__"}
        elif not kind.__module__.startswith("ponder."):
            wraps = ("__wrapped__", "func", "function")
            held = {k: v for k, v in held.items() if k in wraps or _WORDING.search(k)}
        return f"{self._spelled(kind)} {self._named(held)}"

    def _named(self, values: Mapping[Any, Any]) -> str:
        """Without keys and timeouts, which no answer depends on. Words are neither."""
        pairs = [
            (repr(name) if type(name) is str else self._spelled(name), self._spelled(value))
            for name, value in list(values.items())
            if not _NO_BEARING.search(str(name)) or not _is_setting(value)
        ]
        return repr(pairs)

    def _class(self, kind: type) -> None:
        members = {
            name: member
            for name, member in vars(kind).items()
            if not (name.startswith(("__", "_abc")) or name == "model_config")
            or name in ("__init__", "__call__", "__post_init__")
        }
        shape: Any = None
        # A job's options are pinned, so the defaults that it does not use have no bearing.
        if issubclass(kind, BaseModel) and not issubclass(kind, Options):
            fields = kind.model_fields.items()
            shape = [
                kind.__doc__,
                *((n, f.description, f.default, f.annotation) for n, f in fields),
            ]
            if self._is_own(kind.__module__):
                with suppress(Exception):
                    shape.append(repr(kind.model_json_schema()))
        self._facts.add(f"{kind.__name__} {self._spelled((kind.__bases__, shape, members))}")

    def _function(self, function: FunctionType) -> None:
        code, is_own = disassembled(function.__code__), self._is_own(function.__module__)
        self.texts.update(each for each in code.constants if isinstance(each, str))
        self.attributes.update(code.attributes)
        named = self._names_in(function, code)
        defaults = (function.__defaults__, function.__kwdefaults__)
        if is_own:
            said = None if id(function) in self._declared else function.__doc__
            body: list[Any] = [code.operations, said, self._files(function, code, named)]
        else:
            body = sorted({repr(each) for each in code.constants if each not in (None, "")})
            calls = code.first_arguments
            self.templates.update(text for name, text in calls if name in ("compose", "render"))
        self._facts.add(f"{_name(function)} {body} {self._named(named)} {self._spelled(defaults)}")

    def _names_in(self, function: FunctionType, code: Disassembly) -> dict[str, Any]:
        scope = function.__globals__
        named = {name: scope[name] for name in code.globals if name in scope}
        named.pop("__file__", None)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # It has not been filled.
                named[name] = cell.cell_contents
        for name, level in code.imports:
            with suppress(ImportError):
                full = resolve_name("." * level + name, scope.get("__package__"))
                if _package(full) == "ponder" or self._is_own(full):
                    named[full] = import_module(full)
        modules = [each for each in named.values() if isinstance(each, ModuleType)]
        for module in modules:
            if _package(module.__name__) == "ponder" or self._is_own(module.__name__):
                for name in code.attributes:
                    if (member := getattr(module, name, None)) is not None:
                        named[f"{module.__name__}.{name}"] = member
                        if isinstance(member, ModuleType) and member not in modules:
                            modules.append(member)
        return named

    def _files(self, function: FunctionType, code: Disassembly, named: dict[str, Any]) -> list[str]:
        """Those that it names and only reads, as it would a prompt."""
        uses = {*code.attributes}
        if not (self._reads_files and uses & _READS) or uses & _WRITES:
            return []
        values = [*code.constants, *named.values()]
        names = [each for each in values if isinstance(each, str | Path) and len(str(each)) < 300]
        folders = [Path(), Path(function.__code__.co_filename).parent]
        folders += filter(os.path.isdir, [folder / name for folder in folders for name in names])
        paths = filter(os.path.isfile, {folder / name for folder in folders for name in names})
        small = (path for path in paths if path.stat().st_size <= _LARGEST_FILE)
        return sorted({hashlib.sha256(path.read_bytes()).hexdigest() for path in small})

    def _is_own(self, module: str | None) -> bool:
        """Code that was compiled from text, as a template is, has no module."""
        package = _package(module)
        return package != "ponder" and (package in self._packages or not _is_library(package))


def _is_setting(value: object) -> bool:
    return isinstance(value, int | float | None) or (isinstance(value, str) and " " not in value)


def _name(value: Any) -> str:
    if isinstance(value, Stage):
        return value.kind
    is_named = isinstance(value, FunctionType | type | ModuleType)
    return value.__name__ if is_named else type(value).__name__


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


@cache
def _is_library(package: str) -> bool:
    if package in sys.stdlib_module_names or package.startswith("ponder_"):
        return True
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            places = [spec.origin or "", *(spec.submodule_search_locations or ())]
            return any(place.startswith(_LIBRARIES) or "site-packages" in place for place in places)
    return False

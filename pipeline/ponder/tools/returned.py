"""JSON for whatever a Python tool returns. The tool has run, so nothing here may raise."""

import dataclasses
import math
from collections import UserString
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic_core import to_jsonable_python

from ponder.records.tools import MAX_RESULT_CHARACTERS
from ponder.tools.data_libraries import Fields, unwrapped
from ponder.tools.plain_values import plain

_LONGEST_COUNTED = 40
"""A longer text may be a file, which is taken out of the result before that is measured."""
_DEEPEST = 100
"""Beyond what is stored, and well within Python's stack."""
_CUT = "[… cut …]"


def as_data(value: Any) -> Any:
    """A part that cannot be converted becomes text, and the parts around it are kept."""
    return _Conversion().data(value)


class _Conversion:
    def __init__(self) -> None:
        self._room = MAX_RESULT_CHARACTERS
        """What lies beyond is sure to be cut, and converting it would use up the tool's time."""
        self._within: list[int] = []

    def data(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind is str or kind is bool or kind is int:
            return plain(value)
        if kind is float:
            return value if math.isfinite(value) else None
        if id(value) in self._within:
            return "[a circular reference]"
        if len(self._within) > _DEEPEST:
            return _CUT
        self._within.append(id(value))
        try:
            return self._converted(value)
        except BaseException:  # Its own code runs here, and a Rust library's panic is no Exception.
            return _described(value)
        finally:
            self._within.pop()

    def _converted(self, value: Any) -> Any:
        if (inner := unwrapped(value)) is not value:
            return self.data(inner)
        match value:
            case Fields():
                return self._object(value.pairs)
            case Enum():
                return self.data(value.value)
            case Decimal() if value.is_nan():
                return None
            case str() | bytes() | bytearray() | UserString() | type():
                pass
            case _ if hasattr(type(value), "__pydantic_serializer__"):
                return self._model(value)
            case _ if dataclasses.is_dataclass(value):
                names = [field.name for field in dataclasses.fields(value)]
                return self._object((name, getattr(value, name, None)) for name in names)
            case Mapping():
                return self._object(value.items())
            case Sequence() | Set() | MappingView() | Iterator():
                return self._list(value)
        simple = to_jsonable_python(value, bytes_mode="base64", fallback=str)
        return self.data(simple) if isinstance(simple, int | float) else simple

    def _model(self, model: Any) -> Any:
        """Through its own serialiser either way, which may rename a field or keep one back."""
        room = self._room
        try:
            dumped = to_jsonable_python(model, bytes_mode="base64", fallback=self.data)
        except (TypeError, ValueError):
            dumped = model.__pydantic_serializer__.to_python(model, by_alias=True, warnings=False)
        self._room = room
        return self.data(dumped)

    def _list(self, items: Any) -> list[Any]:
        found = []
        try:
            for item in items:
                if self._room <= 0:
                    found.append(_CUT)
                    break
                found.append(self._counted(self.data(item)))
        except Exception as error:
            found.append(f"[Reading further raised {type(error).__name__}.]")
        return found

    def _object(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        """A name that repeats, as in a join, is numbered."""
        found: dict[str, Any] = {}
        for key, item in pairs:
            if self._room <= 0:
                return found | {"…": _CUT}
            name = first = key if type(key) is str else _name(self.data(key))
            count = 1
            while name in found:
                name = f"{first}_{(count := count + 1)}"
            found[self._counted(name)] = self._counted(self.data(item))
        return found

    def _counted(self, data: Any) -> Any:
        """By the least that it takes as JSON."""
        size = min(len(data), _LONGEST_COUNTED) if isinstance(data, str) else 0
        self._room -= size + 2
        return data


def _name(key: Any) -> str:
    """As Pydantic writes a key."""
    if isinstance(key, list):
        return ",".join(map(_name, key))
    return str(key).lower() if isinstance(key, bool) else str(key)


def _described(value: Any) -> str:
    for describe in (str, repr):
        with suppress(BaseException):
            return describe(value)
    return f"[a value of type {type(value).__name__}, which cannot be shown]"

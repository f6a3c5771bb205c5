"""The agent's own words, as Jinja templates that a user's file may replace one by one."""

import logging
import tomllib
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateSyntaxError

from ponder.errors import PonderError, suggestion
from ponder.files import absolute, read_file
from ponder.records.text import counted

logger = logging.getLogger(__name__)

_BUILT_IN = Path(__file__).with_name("wording.toml")
_MAX_BYTES = 1_000_000


_JINJA = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_JINJA.filters["counted"] = counted


class Wording:
    def __init__(self, replacements: Path | None = None) -> None:
        self._built_in = _templates(_BUILT_IN)
        self._replaced = _templates(absolute(str(replacements))) if replacements else {}
        for name in self._replaced.keys() - self._built_in.keys():
            near = suggestion(name, self._built_in)
            message = f"{replacements} has {name[:60]!r}, which is not a template.{near}"
            raise PonderError("invalid_setting", message)

    def __contains__(self, name: str) -> bool:
        return name in self._built_in

    def say(self, name: str, /, **facts: Any) -> str:
        """A replacement that fails gives way to the built-in template."""
        if replacement := self._replaced.get(name):
            try:
                return replacement.render(facts).strip()
            except Exception as error:
                logger.warning("The template %s failed: %s", name, error)
        return self._built_in[name].render(facts).strip()


def _templates(path: Path) -> dict[str, Template]:
    try:
        sources = tomllib.loads(read_file(path, max_bytes=_MAX_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise PonderError("invalid_setting", f"{path} is not valid TOML: {error}.") from None
    templates = {}
    for name, source in sources.items():
        if not isinstance(source, str):
            raise PonderError("invalid_setting", f"In {path}, {name[:60]} must be a string.")
        try:
            templates[name] = _JINJA.from_string(source)
        except TemplateSyntaxError as error:
            message = f"In {path}, {name[:60]} is not a valid template: {error.message}"
            raise PonderError("invalid_setting", message) from None
    return templates

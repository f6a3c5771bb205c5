"""Refuses a hosted model's entry that could not work on this worker, before any call is made."""

import re
from importlib import import_module

from ponder.errors import PonderError
from ponder.models import library
from ponder.models.profile import Profile
from ponder.models.providers import Rules

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def require_package(name: str, rules: Rules) -> None:
    if rules.package:
        module, extra = rules.package
        try:
            import_module(module)
        except ImportError:
            raise PonderError(
                "missing_package",
                f"Model {name!r} needs {module} on the worker. Install Ponder with its extra "
                f'`{extra}`, as in pip install ".[{extra}]" in its folder.',
            ) from None


def require_no_client_setting(name: str, profile: Profile) -> None:
    if ignored := library.client_settings().intersection(profile.parameters.passed):
        raise PonderError(
            "invalid_setting",
            f"Model {name!r} has the parameter {min(ignored)}, which only LiteLLM's transport "
            'reads. Remove it, or remove transport = "direct".',
        )


def require_sendable_headers(name: str, profile: Profile, key: str | None) -> None:
    """A call would otherwise fail as if by the server's fault, and keep its reservation."""
    entry, passed = profile.entry, profile.parameters.passed
    # A key may be a JSON document, which is not sent as it is.
    values = {"key": key} if key and not key.startswith("{") else {}
    if library.routed(entry.model).startswith("openai/"):  # Other routes ignore it.
        values["organization"] = passed.get("organization") or ""
    if isinstance(headers := passed.get("extra_headers"), dict):
        values |= {f"header {header!r}": value for header, value in headers.items()}
    for what, value in values.items():
        is_line = isinstance(value, str) and not _CONTROL.search(value)
        if not (is_line and (value.isascii() or entry.transport == "direct")):
            raise PonderError(
                "invalid_setting",
                f"Model {name!r} cannot send its {what}, which must be one line of ASCII text.",
            )

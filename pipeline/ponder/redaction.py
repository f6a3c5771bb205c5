"""Keeps keys out of what is logged and stored, where a library or a tool has quoted one."""

import os
import re
from collections.abc import Iterable

_SECRET_NAME = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET)(?:_|$)|PASSW(?:OR)?D", re.IGNORECASE)
_SECRET_FORM = re.compile(
    r"\bponder_[0-9a-f]{12}_[0-9a-f]{48}\b|\bsk-[\w*-]{16,}|\bwhsec_[\w+/=]{16,}"
    r"|(?<=://)([^\s/:@]{0,100}:)[^\s/@]{1,300}(?=@)"
)
_SHORTEST = 8
"""A shorter value, such as `true`, is no key, and would match ordinary text."""

_named: set[str] = set()


def guard(variables: Iterable[str]) -> None:
    """Treat these variables as secret too, whatever they are called."""
    _named.update(variables)


def scrubbed(text: str) -> str:
    for name in os.environ:
        if name in _named or _SECRET_NAME.search(name):
            value = os.environ.get(name, "").strip()
            for secret in (value, value.removeprefix("Bearer ")):
                text = text.replace(secret, "[key]") if len(secret) >= _SHORTEST else text
    return _SECRET_FORM.sub(lambda found: f"{found[1] or ''}[key]", text)

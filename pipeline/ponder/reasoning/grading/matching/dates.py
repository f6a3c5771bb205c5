"""Gives one order to dates whose month is a word. With digits alone, the order is unknown."""

import re

_NAMES = "january february march april may june july august september october november december"
_MONTHS = _NAMES.split()
_MONTH = rf"(?P<month>{'|'.join(f'{each}|{each[:3]}' for each in _MONTHS)}|sept)\b"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![.,:]\d{1,3}\b)"
_YEAR = r"(?P<year>\d{4})\b"
_FORMS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\b{_DAY} (?:of )?{_MONTH}(?:\.?,? ?(?:of )?{_YEAR})?",
        rf"(?<!\d )\b{_MONTH}\.? (?:the )?{_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH}\.?,? (?:of )?{_YEAR}",
        r"\b(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])-(?P<day>[0-3]\d)\b",
    )
]
_WITH_YEAR = re.compile(rf"(?:\d\d? )?(?:{'|'.join(_MONTHS)}) (\d{{4}})\.?")


def in_order(text: str) -> str:
    """With each date as `4 november 1870`, or as much of that as it gives."""
    for pattern in _FORMS:
        text = pattern.sub(_ordered, text)
    return text


def year_in(text: str) -> int | None:
    """The year, if `text` is a date and nothing else."""
    date = _WITH_YEAR.fullmatch(in_order(text))
    return int(date[1]) if date else None


def _ordered(date: re.Match[str]) -> str:
    day, month, year = (date.groupdict().get(name) or "" for name in ("day", "month", "year"))
    if month.isdigit():
        month = _MONTHS[int(month) - 1]
    named = next((each for each in _MONTHS if each.startswith(month.casefold())), month)
    return " ".join(filter(None, [day.lstrip("0"), named, year]))

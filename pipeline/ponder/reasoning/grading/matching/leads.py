"""Finds the answer in prose that gives it first and explains it afterwards."""

import re
import unicodedata

from ponder.reasoning.grading.matching import dates

_LONGEST = 1000
_END = re.compile(r"\n|(?<!\b[A-Z])(?<!\b[DMSJ][rt])(?<!\bMrs)(?<!\bNo)(?<!\bvs)[.!?][*\"”]* ")
_BOLD = re.compile(r"\*\*([^*\n]++)\*\*")
_QUOTED = re.compile(r'["“]([^"“”\n]++)["”]')
_ASIDE = re.compile(r" \([^()]*+\)")
_NAME = re.compile(
    r"\b[^\W\d_a-z][\w'’.-]*+(?: (?:(?:of|de|da|van|von|the) )?[^\W\d_a-z][\w'’.-]*+)++"
)
_DOUBT = re.compile(
    r"\b(?:not|no|never|or|nor|neither|either|could|might|maybe|perhaps|possibly|unlike|if|whether"
    r"|instead|rather|cannot|than)\b|n['’]t\b|\?\Z"
)
_LIST = re.compile(r"\*\*(?:,| and|, and| /) (?:the )?\*\*")
_WORKING = re.compile(
    r"\d ?=|= ?\$?\d|\b(?:step \d|therefore|thus|hence|altogether|in total|actually|correction"
    r"|that (?:makes|leaves|gives|is))\b|(?:\A|[.\n] ?)(?:so|then|wait)\b",
    re.IGNORECASE,
)
_LAST_FIGURE = re.compile(r"\*\*[-$]{0,2}\d[\d,./]*+%?(?: [a-z]++)?\*\*[^\n*]{0,30}\Z")
_MIDDLE_INITIAL = re.compile(r"(?<=[^\W\d]{2}) [a-z](?= [^\W\d]{2,}\Z)")
_TITLES = r"(?:(?:sir|dr|doctor|prof|professor|mr|mrs|ms|dame|lord|justice) )*+"


def named(answer: str) -> list[str]:
    """What the first sentence sets in bold or, if nothing, its quotations and full names."""
    sentence = _opening(answer)
    if bold := _BOLD.findall(sentence):
        return [] if _LIST.search(sentence) else [*bold, *(_ASIDE.sub("", each) for each in bold)]
    if sentence.count(",") + sentence.count(" and ") > 1:
        return []
    names = [] if " and " in sentence or ", " in sentence else _NAME.findall(sentence)
    return _QUOTED.findall(sentence) + names


def only_figure(answer: str) -> str | None:
    """The one bold piece with a digit in the first sentence, unless a calculation follows."""
    sentence = _opening(answer)
    figures = [each for each in _BOLD.findall(sentence) if re.search(r"\d", each)]
    if len(figures) != 1 or _WORKING.search(answer):
        return None
    is_year = dates.year_in(figures[0]) or re.fullmatch(r"(?:1\d|20)\d\d\.?", figures[0])
    ends_in_one = _LAST_FIGURE.search(answer.strip()[len(sentence) :][-_LONGEST:])
    return None if ends_in_one and not is_year else figures[0]


def is_same(given: str, wanted: str) -> bool:
    """Of canonical phrases, apart from accents, titles, a middle initial or a month's day."""
    given, wanted = (re.sub(rf"\A{_TITLES}", "", _unaccented(each)) for each in (given, wanted))
    if dates.year_in(wanted) and not wanted[0].isdigit():
        given = given.lstrip("0123456789 ")
    return bool(wanted) and wanted in (given, _MIDDLE_INITIAL.sub("", given))


def _opening(answer: str) -> str:
    """Empty if the first sentence has a doubt in it, or is a heading."""
    sentence = _END.split(answer.strip()[:_LONGEST], maxsplit=1)[0]
    sentence += "**" * (sentence.count("**") % 2)
    if sentence.rstrip("* ").endswith(":") or ":**" in sentence or sentence.startswith(("#", "- ")):
        return ""
    return "" if _DOUBT.search(_ASIDE.sub("", sentence)) else sentence


def _unaccented(text: str) -> str:
    """Only Latin letters lose their marks, which in other scripts are vowels."""
    return re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))

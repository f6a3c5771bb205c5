"""Reads an answer that is only an amount, and says whether two such are the same."""

import re
from fractions import Fraction
from typing import NamedTuple

from ponder.reasoning.grading.matching.answers import final_part
from ponder.reasoning.grading.matching.numerals import NUMBER, agree, in_digits, value

_LONGEST = 200
_BEFORE = re.compile(r"""["']?(?:about |approximately |[a-z] ?= ?)?([€£¥]?) ?""")
_UNIT = re.compile(r""" ?(?!or\b|and\b)((?:[%°€£¥/²³]|[^\W\d_]++ ?){0,4}+)\.?["']?""")
_DOLLARS = re.compile(r"\$ ?[\d.,]++(?! ?\$)")
_CURRENCIES = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "gbp": "£", "yen": "¥"}
_ALTERS_THE_VALUE = re.compile(
    r"\b(?:\w+illion|thousand|hundred|dozen|lakh|crore|cent|penn(?:y|ie)|pence|hal(?:f|ve)|third"
    r"|quarter|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)th|squared|cubed|pi|factorial)\b"
)


class Amount(NamedTuple):
    value: Fraction
    currency: str
    unit: str


def amount_of(answer: str) -> Amount | None:
    text = final_part(answer)[0]
    if len(text) > _LONGEST:
        return None
    folded = in_digits(text.casefold())
    before = _BEFORE.match(folded)
    number = before and NUMBER.match(folded, before.end())
    unit = number and _UNIT.fullmatch(folded, number.end())
    if not (before and number and unit):
        return None
    currency, words = before[1] or "$" * bool(_DOLLARS.search(answer[-_LONGEST:])), []
    # As they were written, because mW is not MW.
    for word in text[len(text) - len(unit[0]) :].strip(" .\"'").split():
        word = word if len(word) <= 3 and word.lower() not in _CURRENCIES else word.lower()
        word = word.removesuffix("s") if len(word) > 3 else word
        if word in _CURRENCIES or word in "€£¥":
            currency = _CURRENCIES.get(word, word)
        else:
            words.append(word)
    return Amount(value(number), currency, " ".join(words))


def same_amount(one: Amount, other: Amount, question: str) -> bool:
    units = {one.unit, other.unit}
    if len(units) > 1 and not ("" in units and _goes_without_saying(max(units), question)):
        return False
    return len({one.currency, other.currency} - {""}) < 2 and agree(one.value, other.value)


def _goes_without_saying(unit: str, question: str) -> bool:
    """What is counted does, as does a unit that the question asks in. A scale does not."""
    if unit == "%":
        return bool(re.search(r"%|(?i:per ?cent)", question))
    is_asked = bool(re.search(rf"(?<![\w']){re.escape(unit)}s?\b", question)) and len(unit) > 1
    return not _ALTERS_THE_VALUE.search(unit) and (is_asked or len(unit.split()[0]) > 2)

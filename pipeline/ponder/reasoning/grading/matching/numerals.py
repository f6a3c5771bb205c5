"""Reads the numbers in an answer, in digits or in words, as exact values."""

import re
from decimal import Context, Decimal
from fractions import Fraction

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    " fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_IN_WORDS = re.compile(
    rf"\b(?:({'|'.join(_TENS.split())})[ -]({'|'.join(_SMALL.split()[1:10])})"
    rf"|({'|'.join(_WORDS)}))\b"
)

# Its bounded lengths keep the arithmetic cheap. What they leave out stays text, as do a date, a
# version, a time and a code with leading zeros.
NUMBER = re.compile(
    r"""(?<![a-z\d_.])(?<!\d[/:,])(?:(?<![)\]])(?P<sign>[-+]))?
    (?:(?:(?P<whole>\d{1,30})[ ])?(?P<over>\d{1,30})/(?P<under>[1-9]\d{0,29})
      |(?P<plain>(?:(?:[1-9]\d{0,2}(?:,\d{3}){1,20}|(?!0\d)\d{1,60})(?:\.\d{1,60})?|\.\d{1,60})
        (?:e[-+]?\d{1,2})?))
    (?![./:,]?\d)(?:[ ](?P<scale>hundred|thousand|million|billion)\b)?""",
    re.VERBOSE,
)
_EXACT = Context(prec=300)


def in_digits(text: str) -> str:
    """Lower-case text, with the numbers from zero to ninety-nine in digits."""
    return _IN_WORDS.sub(lambda found: str(sum(_WORDS[w] for w in found.groups() if w)), text)


def value(number: re.Match[str]) -> Fraction:
    if number["plain"]:
        amount = Fraction(number["plain"].replace(",", ""))
    else:
        amount = int(number["whole"] or 0) + Fraction(int(number["over"]), int(number["under"]))
    return amount * _SCALES.get(number["scale"], 1) * (-1 if number["sign"] == "-" else 1)


def spelled(amount: Fraction) -> str:
    """As a decimal if that is exact, and otherwise as a fraction in lowest terms."""
    decimal = _EXACT.divide(Decimal(amount.numerator), Decimal(amount.denominator))
    return f"{decimal:f}" if Fraction(decimal) == amount else str(amount)


def agree(first: Fraction, second: Fraction) -> bool:
    """Whether they are equal, or one is the other's endless decimal to three figures or more."""
    for exact, rounded in ((first, second), (second, first)):
        if "/" in spelled(exact) and "." in (digits := spelled(rounded)):
            places = len(digits.partition(".")[2])
            if len(digits.replace(".", "").lstrip("-0")) >= 3 and round(exact, places) == rounded:
                return True
    return first == second

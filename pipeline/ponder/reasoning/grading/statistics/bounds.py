"""Tests whether a cascade loses more against its fallback than it may. All are one-sided."""

from math import ceil, floor, lgamma, log, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_Counts = NDArray[np.int64]

_CLEARLY = 0.01
_POWER = 0.8
_SPREAD = 7
"""Counts further than this many standard deviations from their mean are left out of a sum."""
_LEAST = 1e-12
_LOG_GAMMA = np.vectorize(lgamma, otypes=[np.float64])
_quantile = NormalDist().inv_cdf


class Changes(NamedTuple):
    """The questions on which a cascade did better and worse than its fallback."""

    gained: int | None
    """None where no gain could have been seen."""
    lost: int
    questions: int


def chance_of_at_least(count: int, trials: int, rate: float) -> float:
    counts = np.arange(count, trials + 1)
    logs = lgamma(trials + 1) + _term(counts, rate) + _term(trials - counts, 1 - rate)
    return float(np.exp(logs).sum())


def chance_of_so_good(changes: Changes, loss: float) -> float:
    """How often a cascade that truly loses the share `loss` would do as well as this one did.

    With no gains to see, this is the exact binomial test. Otherwise outcomes are ranked by Tango's
    score, and their chances summed at the likeliest rate of gains (Lloyd 2008). The counts are so
    small that a normal approximation would pass a bad cascade too often.
    """
    gained, lost, questions = changes
    if gained is None:
        return chance_of_at_least(questions - lost, questions, 1 - loss)
    rate = _likeliest_gain(gained, lost, questions, loss)
    gains, losses = np.meshgrid(_likely(questions, rate), _likely(questions, rate + loss))
    possible = gains + losses <= questions
    gains, losses = gains[possible], losses[possible]
    logs = lgamma(questions + 1) + _term(gains, rate) + _term(losses, rate + loss)
    logs += _term(questions - gains - losses, 1 - 2 * rate - loss)
    as_good = _score(gains, losses, questions, loss) > _score(*changes, loss) - 1e-9
    return float(np.exp(logs[as_good]).sum())


def most_lost(changes: Changes, risk: float) -> float:
    """The least loss that can be ruled out, with this `risk` of being wrong."""
    low, high = 0.0, 1.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (low, middle) if chance_of_so_good(changes, middle) <= risk else (middle, high)
    return high


def is_clearly_worse(changes: Changes, loss: float) -> bool:
    """Whether a cascade that loses only `loss` would do so badly less than once in 100 times."""
    if changes.gained is None:
        return chance_of_at_least(changes.lost, changes.questions, loss) < _CLEARLY
    return bool(_score(*changes, loss) < _quantile(_CLEARLY))


def questions_needed(changes: Changes, loss: float, risk: float) -> int | None:
    """About how many would pass the test four times in five, if these rates are the true ones."""
    gains, losses = (changes.gained or 0) / changes.questions, changes.lost / changes.questions
    if (room := loss + gains - losses) <= 0:
        return None
    spread = sqrt(gains + losses)
    root = (_quantile(1 - risk) * max(spread, sqrt(loss)) + _quantile(_POWER) * spread) / room
    return ceil(max(root**2, log(risk) / log(1 - loss)))


def _term(counts: _Counts, rate: float) -> NDArray[np.float64]:
    """One kind of outcome's part in the logarithm of a multinomial chance."""
    distinct, places = np.unique(counts, return_inverse=True)
    terms: NDArray[np.float64] = distinct * log(max(rate, _LEAST)) - _LOG_GAMMA(distinct + 1)
    return terms[places]


def _likely(trials: int, rate: float) -> _Counts:
    mean = trials * max(rate, 0)
    reach = _SPREAD * (sqrt(mean) + 1)
    return np.arange(max(floor(mean - reach), 0), min(ceil(mean + reach), trials) + 1)


def _likeliest_gain(gained: Any, lost: Any, questions: int, loss: float) -> Any:
    """Of counts, or of arrays of them, as is the score."""
    linear = (2 * questions - lost + gained) * loss - gained - lost
    root = np.sqrt(linear**2 + 8 * questions * gained * loss * (1 - loss))
    return (root - linear) / (4 * questions)


def _score(gained: Any, lost: Any, questions: int, loss: float) -> Any:
    variance = 2 * _likeliest_gain(gained, lost, questions, loss) + loss * (1 - loss)
    return (gained - lost + questions * loss) / np.sqrt(questions * variance)

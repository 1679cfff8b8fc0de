"""The step size with the least predicted median error after a given number of updates."""

from collections.abc import Callable
from decimal import ROUND_DOWN, Context
from functools import cache
from math import log10
from typing import NamedTuple

import numpy as np

from tdcheck.theory.prediction.forecasts import Norm, error_after
from tdcheck.theory.prediction.recursions import NoPrediction, Recursion
from tdcheck.theory.schedules.grammar import parse

POWERS, SLOW_POWER = (0.55, 0.7, 0.85, 1.0), 0.3
"""The values of β that are tried. Those in `POWERS` meet the Robbins–Monro conditions."""
FINEST = 1 / 8
"""The search ends at moves of this many powers of ten."""
MAX_TUNED = 300
"""A search makes about a hundred predictions."""


class Choice(NamedTuple):
    error: float
    """The predicted median."""
    step_size: str


class Tuning(NamedTuple):
    best: Choice
    """Among constants and c/(n + a)^β."""
    robbins_monro: Choice
    """The best of those with ½ < β ≤ 1."""


def tune(recursion: Recursion, norm: Norm, steps: int) -> Tuning:
    """Search over the first step, the delay a ≥ 1 and the power β."""
    if (size := recursion.numbers) > MAX_TUNED:
        raise NoPrediction(f"tuning takes at most {MAX_TUNED} numbers, and this run has {size:,}")
    if recursion.average and recursion.trajectory:
        raise NoPrediction("an average along a trajectory is not tuned: its bias is not predicted")

    @cache
    def tried(text: str, rough: bool = True) -> Choice:
        point, _ = error_after(recursion, parse(text), norm, steps, rough=rough)
        return Choice(point.median, text)

    scale = recursion.unit
    # A step past the unit overshoots an affine update's target. A quantile's may need to.
    top = log10(scale)
    if recursion.approximation and not recursion.mixes:
        top = max(top, 0) + 1
    decades = log10(steps)

    def choice(power: float, first: float, delay: float) -> Choice:
        """`first` and `delay` are powers of ten."""
        first, delay = min(first, top), min(max(delay, 0), decades)
        return tried(_expression(power, 10**first, 10**delay, recursion.count))

    firsts = np.arange(top, min(log10(scale), 0) - decades - 1, -1.0).tolist()
    first = min(firsts, key=lambda first: choice(0, first, 0))
    constant = _descend(lambda first, _: choice(0, first, 0), 0, first, 0)

    def falling(power: float) -> Choice:
        starts = [(log10(scale), delay) for delay in (0, decades / 4, decades / 2)]
        start = min([*starts, (first + 1, decades / 2)], key=lambda start: choice(power, *start))
        return _descend(lambda first, delay: choice(power, first, delay), power, *start)

    def best(*finalists: Choice) -> Choice:
        return min(tried(each.step_size, rough=False) for each in finalists)

    guaranteed = best(*map(falling, POWERS))
    return Tuning(best(guaranteed, constant, falling(SLOW_POWER)), guaranteed)


def _descend(choice: Callable[[float, float], Choice], power: float, x: float, y: float) -> Choice:
    """Move to a neighbour that is better by over 1%, and look nearer when there is none.

    The error depends most on c, so two of the moves change the delay and keep c.
    """
    move = 1 / 2
    while move >= FINEST:
        near = [(x, y + move), (x, y - move), (x - move, y), (x + move, y)]
        near += [(x + power * move, y - move), (x - power * move, y + move)]
        better = next((p for p in near if choice(*p).error < 0.99 * choice(x, y).error), None)
        if better is None:
            move /= 2
        else:
            x, y = better
    return choice(x, y)


def _expression(power: float, first: float, delay: float, count: str = "n") -> str:
    """c/(n + a)^β, rounded down to two digits so that no step exceeds `first`.

    >>> _expression(0.7, 1, 10), _expression(1, 0.5, 31.6), _expression(0, 0.0316, 1)
    ('5/(n+10)^0.7', '15/(n+31)', '0.031')
    """
    digits = Context(prec=2, rounding=ROUND_DOWN)
    a = int(digits.create_decimal(repr(delay)))
    c = format(digits.create_decimal(repr(first * a**power)).normalize(), "f")
    if power == 0:
        return c
    return f"{c}/({count}+{a})" if power == 1 else f"{c}/({count}+{a})^{power}"

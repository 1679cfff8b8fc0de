"""Whether every step, for all 0 ≤ n ≤ k, is defined and lies where it should.

Boxes of (k, n) are split, in order, until interval arithmetic settles each one. Where it cannot
settle a single point, or the box that runs to infinity, an expansion gets a turn.
"""

import heapq
import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tdcheck.theory.errors import ScheduleError
from tdcheck.theory.exact.intervals import UndefinedError, precision
from tdcheck.theory.schedules.asymptotics.coefficients import ONE, within
from tdcheck.theory.schedules.asymptotics.expansions import (
    Budget,
    Expander,
    Expansion,
    T,
    constant,
    negated,
    value_at,
)
from tdcheck.theory.schedules.asymptotics.orders import TIME
from tdcheck.theory.schedules.grammar import (
    PRECISION,
    Node,
    Schedule,
    Tree,
    evaluate,
    parse,
    size,
    substituted,
    variables,
)
from tdcheck.theory.schedules.ranges import UNIT, Range, UndecidedError, counts, range_of

_WORK = 16_000
_FARTHEST = 2**4096
_EXPANDS_FROM = 16  # From here on log(log(t)) > 1.


@dataclass(frozen=True)
class Verdict:
    """`holds` is None where undecided. `witness` is the first (k, n) found to offend."""

    holds: bool | None
    reason: str
    witness: tuple[int, int] | None = None


class StepRange(NamedTuple):
    """Whether all steps are defined and ≥ 0, and whether all are defined and ≤ 1."""

    nonnegative: Verdict
    at_most_one: Verdict


@lru_cache(maxsize=256)
def step_range(schedule: Schedule | str) -> StepRange:
    """Whether the steps can be used at all, and whether a mixing rule can use them.

    >>> step_range("0.1 - n/1e7").nonnegative.witness
    (1000001, 1000001)
    """
    schedule = parse(schedule)
    slack = Node("-", (Fraction(1), schedule.tree))
    return StepRange(
        _verdict(schedule, schedule.tree, "at least 0", "negative"),
        _verdict(schedule, slack, "at most 1", "above 1"),
    )


def usable(schedule: Schedule | str) -> Schedule:
    """The schedule of one entry that is updated at every step. Refused if a step is invalid."""
    schedule = parse(schedule)
    if len(schedule.variables) == 2:
        schedule = Schedule(schedule.text, substituted(schedule.tree, "k", "n"), frozenset("n"))
    if (valid := step_range(schedule).nonnegative).holds is False:
        raise ScheduleError(valid.reason)
    return schedule


def positive(schedule: Schedule) -> Verdict:
    return _verdict(schedule, schedule.tree, "positive", "not positive", strict=True)


def _verdict(schedule: Schedule, tree: Tree, good: str, bad: str, strict: bool = False) -> Verdict:
    with precision(PRECISION):
        holds, witness = _search(tree, strict)
        if witness:
            k, n = witness
            named = (
                f"{name} = {at}" for name, at in (("k", k), ("n", n)) if name in variables(tree)
            )
            where = f"at {', '.join(named) or 'every update'}"
            try:
                evaluate(tree, Fraction(k), Fraction(n))
            except UndefinedError as error:
                hint = " Counts start at 0, so write 1/(n+1) for 1/n." if 0 in (k, n) else ""
                bad, where = "undefined", f"{where}: {error}.{hint}".removesuffix(".")
            return Verdict(False, f"The step size {schedule} is {bad} {where}.", witness)
        if holds:
            return Verdict(True, f"Every step is defined and {good}.")
        with suppress(UndecidedError):
            expander = Expander({"k": T, "n": T}, Budget(_WORK), terms=4)
            if expander.lead(expander.expand(tree)).sign == -1:
                return Verdict(False, f"The step size {schedule} is {bad} for all large k = n.")
    return Verdict(None, f"Undecided: it could not be shown that every step is defined and {good}.")


class _Box(NamedTuple):
    """The whole points with k in [k, last_k] and n in [n, last_n]. Boxes sort by first point."""

    k: int
    n: int
    last_k: int | float
    last_n: int | float


def _search(tree: Tree, strict: bool) -> tuple[bool, tuple[int, int] | None]:
    """Whether tree ≥ 0 (or > 0) was shown everywhere, and the first point found where it fails."""
    names = variables(tree)
    boxes = [_Box(0, 0, math.inf if names else 0, math.inf if "n" in names else 0)]
    budget, expansions, cost, settled = Budget(_WORK), Budget(_WORK), 4 + size(tree), True
    with suppress(UndecidedError):
        while boxes:
            box = heapq.heappop(boxes)
            budget.spend(cost)
            if (box.k, box.n) == (box.last_k, box.last_n):
                holds = _at_point(tree, box, strict, expansions)
                if holds is False:
                    return False, (box.k, box.n)
                settled = settled and holds is True
            elif box.k > _FARTHEST:
                raise UndecidedError
            elif not (_by_ranges(tree, box, strict) or _in_tail(tree, box, strict, expansions)):
                for half in _halves(box, names):
                    heapq.heappush(boxes, half)
        return settled, None
    return False, None


def _holds(values: Range, strict: bool) -> bool | None:
    if values.sign == 1 or (values.low >= 0 and not strict):
        return True
    return False if values.sign == -1 or (values.high <= 0 and strict) else None


def _at_point(tree: Tree, box: _Box, strict: bool, budget: Budget) -> bool | None:
    try:
        holds = _holds(Range.of(value_at(tree, box.k, box.n, budget)), strict)
    except UndefinedError:
        return False
    return True if holds is None and _by_ranges(tree, box, strict) else holds


def _by_ranges(tree: Tree, box: _Box, strict: bool) -> bool:
    try:
        values = range_of(tree, counts(box.k, box.last_k), counts(box.n, box.last_n))
    except UndecidedError:
        return False
    return _holds(values, strict) is True


def _in_tail(tree: Tree, box: _Box, strict: bool, budget: Budget) -> bool:
    if box.last_k != math.inf or box.k < _EXPANDS_FROM:
        return False
    if "k" not in variables(tree):
        n = T
    elif box.last_n == math.inf:
        n = ((TIME, within(UNIT)),)
    else:
        n = constant(within(counts(box.n, box.last_n)))
    for terms in (2, 5):
        expander = Expander({"k": T, "n": n}, budget, terms, start=box.k)
        with suppress(UndecidedError):
            if _is_positive(expander, expander.expand(tree), strict):
                return True
        with suppress(UndecidedError):
            if _is_positive(expander, _numerator(expander, tree)[0], strict):
                return True
    return False


def _is_positive(expander: Expander, x: Expansion, strict: bool) -> bool:
    return expander.lead(x).sign == 1 or (not strict and expander.nonnegative(x))


def _numerator(expander: Expander, tree: Tree) -> tuple[Expansion, Expansion]:
    """The tree over a positive common denominator, which spares the series for each quotient."""
    if not isinstance(tree, Node) or tree.op not in ("+", "-", "*", "/"):
        return expander.expand(tree), constant(ONE)
    (a, b), (c, d) = (_numerator(expander, arg) for arg in tree.args)
    times = expander.multiply
    if tree.op == "*":
        return times(a, c), times(b, d)
    if tree.op == "/":
        if expander.lead(c).sign != 1:
            raise UndecidedError
        return times(a, d), times(b, c)
    return expander.add(times(a, d), times(c if tree.op == "+" else negated(c), b)), times(b, d)


def _halves(box: _Box, names: frozenset[str]) -> list[_Box]:
    k, n, last_k, last_n = box
    if "k" not in names:
        cut = _middle(n, last_n)
        return [_Box(k, n, cut, cut), _Box(cut + 1, cut + 1, last_k, last_n)]
    if last_k == math.inf or _relative_width(k, last_k) >= _relative_width(n, last_n):
        cut = _middle(k, last_k)
        return [_Box(k, n, cut, min(last_n, cut)), _Box(cut + 1, n, last_k, last_n)]
    cut = _middle(n, last_n)
    return [_Box(k, n, last_k, cut), _Box(max(k, cut + 1), cut + 1, last_k, last_n)]


def _relative_width(first: int, last: int | float) -> Fraction:
    return Fraction(int(last) + 1, first + 1)


def _middle(first: int, last: int | float) -> int:
    """Where to cut: in half, or in scale where the range is long."""
    if isinstance(last, float):
        return max(4 * first + 3, first * first >> 24)
    return math.isqrt((first + 1) * last) if last > 16 * (first + 1) else (first + last) // 2

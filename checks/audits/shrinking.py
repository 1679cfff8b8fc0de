"""A greedy search for the smallest case that fails as a given one does."""

from collections.abc import Iterator
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from tdcheck.checks.audits.answers import Call
from tdcheck.checks.audits.arguments import DISCRETE, KINDS, Argument, Array, AuditInput
from tdcheck.checks.audits.cases import Planner
from tdcheck.checks.audits.judging import Judge
from tdcheck.checks.audits.styles import Boundary, Dyadic
from tdcheck.checks.audits.subjects import Subject

CALLS = 1200
RESTART = 100
"""A call that brings the process down counts as this many, since the import must be redone."""
FRESH_CASES = 30
NUMBERS_PER_CALL = 100
"""A case counts as one more call for so many numbers, a fifth of that if its rows repeat."""
LONG_AXIS = 12


def complexity(case: AuditInput) -> tuple[int, int]:
    """How many numbers a case has, then how long they are: 0, 1, −1, then 2 and ½, and so on."""
    numbers = np.concatenate([array.ravel() for array in case.arrays.values()])
    values, counts = np.unique(numbers, return_counts=True)
    closed = sum(int((~case.arrays[a.name]).sum()) for a in case.arguments if a.kind == "mask")
    ratios = map(float.as_integer_ratio, values.astype(float).tolist())
    lengths = (2 * (abs(p) + q) + (p < 0) for p, q in ratios)
    total = sum(n * length for n, length in zip(counts.tolist(), lengths, strict=True))
    return len(numbers), total + 3 * closed  # In a mask, 1 is the simpler.


def without(case: AuditInput, axis: str, dropped: range) -> AuditInput:
    """The case without some indices of an axis, repaired so that it is still valid."""
    kept = np.setdiff1d(np.arange(case.sizes[axis]), dropped)

    def cut(argument: Argument) -> Array:
        array = case.arrays[argument.name]
        if argument.kind == "action" and axis == "A":
            return np.minimum(np.searchsorted(kept, array), len(kept) - 1)
        if axis not in argument.axes:
            return array
        if argument.kind == "grid":  # Only an end can go, if the spacing is to stay even.
            return array[kept] if dropped.start == 0 else array[: len(kept)]
        rest = array
        for position in (p for p, letter in enumerate(argument.axes) if letter == axis):
            array, rest = rest, rest.take(kept, position)
        if argument.kind == "law" and argument.axes[-1] == axis:
            rest[..., -1] += array[..., dropped].sum(axis=-1)
        return np.minimum(rest, 1) if argument.kind == "law" else rest

    return case.replaced(**{argument.name: cut(argument) for argument in case.arguments})


def _simpler_laws(law: Array) -> Iterator[Array]:
    certain = np.eye(len(law))
    first, second, *_ = [*np.argsort(-law, kind="stable"), 0]  # A law may have one outcome.
    yield from (certain[0], certain[-1], certain[first], certain[second])
    yield (certain[first] + certain[second]) / 2


def _simpler_numbers(argument: Argument, value: float, case: AuditInput) -> Iterator[float]:
    yield from KINDS[argument.kind].simple[: case.sizes["A"] if argument.kind == "action" else None]
    if argument.kind == "real" and case.grid is not None:
        yield from case.grid[[0, -1]]
    if argument.kind not in DISCRETE:
        rounded = (np.round(value * 2**bits) / 2**bits for bits in (0, 1, 2, 4, 8, 16))
        yield from (x for x in rounded if x)
    if argument.kind in ("real", "count", "natural") and abs(value) > 2:
        yield from (value // 2, value - np.sign(value))


class _Spent(Exception):
    """The budget of calls is used up."""


class Shrinker:
    def __init__(self, call: Call, subject: Subject, judge: Judge, planner: Planner) -> None:
        self.best, self.subject, self.judge, self.planner = call, subject, judge, planner
        self.size = complexity(call.case)
        self.symptom = self._symptom(call)
        self.budget = 0 if call.problem == "hang" else CALLS
        self.tried: set[tuple[Any, ...]] = set()

    def _symptom(self, call: Call) -> str | None:
        """The kind of problem, or the type of the exception, so that one fault is followed."""
        found = self.judge.problem(call)
        if call.problem == "exception":
            return call.detail.partition(":")[0]
        return found[0] if found else None

    def attempt(self, wanted: AuditInput) -> bool:
        """Keep the case if it is smaller and fails in the same way."""
        if self.budget <= 0:
            raise _Spent
        self.budget -= wanted.count // (5 * NUMBERS_PER_CALL)
        if (case := self.judge.contract.admitted(wanted)) is None:
            return False
        key = tuple((array.shape, array.tobytes()) for array in case.arrays.values())
        if key in self.tried or (size := complexity(case)) >= self.size:
            return False
        self.tried.add(key)
        call = self.subject(case)
        self.budget -= {"hang": CALLS, "crash": RESTART}.get(call.problem or "", 1)
        self.budget -= case.distinct[0].count // NUMBERS_PER_CALL
        if self._symptom(call) != self.symptom:
            return False
        self.best, self.size = call, size
        return True

    def _spare(self, axis: str) -> int:
        """How many indices the axis may lose."""
        if axis in self.planner.pinned:
            return 0
        return self.best.case.sizes[axis] - self.judge.contract.least.get(axis, 1)

    def _reducible(self) -> list[str]:
        """The axes that can be cut. Cutting atoms would move an end of a fixed support."""
        axes = filter(self._spare, self.best.case.sizes)
        return [axis for axis in axes if axis != "K" or not self.planner.fixed.support]

    def _shorten(self, axis: str) -> None:
        """Bisect for the shortest start of the axis that still fails."""
        passing = self.planner.contract.least.get(axis, 1) - 1
        length = passing + 1
        while (size := self.best.case.sizes[axis]) > passing + 1:
            if not self.attempt(without(self.best.case, axis, range(length, size))):
                passing = length
            length = (passing + self.best.case.sizes[axis]) // 2

    def _shrink_long_axes(self) -> None:
        """What does most for a large case, whose budget allows few calls."""
        for axis in self._reducible():
            if self.best.case.sizes[axis] > LONG_AXIS:
                self._shorten(axis)
        if max(self.best.case.sizes.values()) > LONG_AXIS:
            for axis in self._reducible():
                if self.best.case.sizes[axis] <= LONG_AXIS:
                    self._shorten(axis)
            for argument in self.best.case.arguments:
                simple = KINDS[argument.kind].simple[: 1 if argument.kind == "action" else 2]
                any(self._set(argument.name, ..., value) for value in simple)

    def _cuts(self) -> Iterator[AuditInput]:
        case = self.best.case
        for axis in self._reducible():
            size, spare = case.sizes[axis], self._spare(axis)
            for length in dict.fromkeys((spare, min(spare, size // 2), 1)):
                starts = {*range(0, size - length, max(length, size // 8)), size - length}
                for start in sorted(starts, reverse=True):
                    yield without(case, axis, range(start, start + length))

    def _fresh(self) -> Iterator[AuditInput]:
        """New cases one size down, which get past a minimum that is only local."""
        sizes, dtype = self.best.case.sizes, self.best.case.dtype
        for axis in filter(self._spare, sizes):
            for style in (Dyadic, Boundary) * (FRESH_CASES // 2):
                yield self.planner.draw(style, sizes | {axis: sizes[axis] - 1}, dtype)

    def _set(self, name: str, place: Any, value: Any) -> bool:
        return self.attempt(self.best.case.with_entry(name, place, value))

    def _fill(self, name: str, places: Array, value: float) -> None:
        """Put the value in all these flat places, or else try each half of them."""
        array = self.best.case.arrays[name].copy()
        places = places[array.flat[places] != value]
        array.flat[places] = value
        if len(places) > 1 and not self.attempt(self.best.case.replaced(**{name: array})):
            for half in np.array_split(places, 2):
                self._fill(name, half, value)

    def _simplify(self, argument: Argument) -> None:
        name, shape = argument.name, self.best.case.arrays[argument.name].shape
        if argument.kind == "grid":
            if self.planner.fixed.support is None:
                case, unit = self.best.case, range(shape[0])
                low, high = case.exact[name][[0, -1]]
                moved = self.judge.contract.on_unit_grid(case.exact, low, (high - low) / unit[-1])
                self.attempt(case.replaced(**{name: unit}, **moved))
                self._set(name, ..., unit)
        elif argument.kind == "law":
            for row in np.ndindex(shape[:-1]):
                laws = _simpler_laws(self.best.case.arrays[name][row])
                any(self._set(name, row, law) for law in laws)
        else:
            self._fill(name, np.arange(prod(shape)), KINDS[argument.kind].simple[0])
            for place in np.ndindex(shape):
                case = self.best.case
                value = case.arrays[name][place].item()
                if value:
                    any(self._set(name, place, x) for x in _simpler_numbers(argument, value, case))

    def run(self) -> Call:
        with suppress(_Spent):
            self._shrink_long_axes()
            before = None
            while before != self.size:
                before = self.size
                while any(map(self.attempt, self._cuts())):
                    pass
                for argument in sorted(self.best.case.arguments, key=lambda a: a.kind != "grid"):
                    self._simplify(argument)
                if before == self.size:
                    any(map(self.attempt, self._fresh()))
        return self.best

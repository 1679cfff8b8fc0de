"""Whether a formula reproduces what a function did on one input."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from tdcheck.checks.audits.answers import SPACING, Call, Convention
from tdcheck.checks.audits.arguments import DISCRETE, Array
from tdcheck.checks.audits.formulas import Scope, laid_out, run, scope_of
from tdcheck.checks.audits.judging import Judge

ROUNDING = 16 * float(SPACING["float32"])
"""The share by which rounding may move a number, besides the room of the right answer."""
SHAKES = 12
SENSELESS = (TypeError, AttributeError, NameError, ArithmeticError, np.exceptions.AxisError)
"""What an edit raises if it makes no sense. Other errors are those of code with that edit."""


class Comparison:
    def __init__(self, call: Call, judge: Judge, loosest: Convention, last_tie: bool) -> None:
        self.call, self.judge, self.loosest = call, judge, loosest
        case, contract = call.case, judge.contract
        second = {"J": size} if (size := max(case.sizes.get(axis, 0) for axis in "TKS")) else {}
        self.sizes = case.sizes | second | contract.derived(case)
        self.inputs = {
            a.name: self._laid_out(case.arrays[a.name], a.axes, a.kind in DISCRETE)
            for a in case.arguments
        }
        self.shaped = call.array is not None and call.array.shape == judge.shape(case)
        self.output: Any = call.array
        if self.shaped and call.array is not None:
            self.output = self._laid_out(call.array, contract.returns)
        self.functions = partial(scope_of, self.sizes, last_tie=last_tie)
        self.scope = self.functions(ROUNDING**2) | self.inputs | {"output": self.output}
        self.known: dict[tuple[str, ...], Scope] = {(): self.scope}

    def _laid_out(self, array: Array, letters: str, discrete: bool = False) -> Array:
        return laid_out(array if discrete else array.astype(float), letters, list(self.sizes))

    def remember(self, formula: str) -> Scope:
        """Keep the scope after each line, so that an edit is run from its own line on."""
        lines, scope = formula.split("\n"), self.scope
        for count, line in enumerate(lines, 1):
            run([line], scope := dict(scope))
            self.known[tuple(lines[:count])] = scope
        return scope

    def value(self, formula: str, changes: Scope | None = None) -> Array | None:
        """The formula's output, in the shape of the function's. None if it raises."""
        lines = tuple(formula.split("\n"))
        start = (
            0 if changes else next(n for n in range(len(lines))[::-1] if lines[:n] in self.known)
        )
        try:
            found = run(lines[start:], self.known[lines[:start]] | (changes or {}))
        except SENSELESS:
            raise
        except (ValueError, IndexError):
            return None
        return np.sort(found) if self.judge.contract.any_order and found.ndim else found

    def errors(self, value: Array | None) -> Array | None:
        """Its excess over the function's output, or None if their shapes differ."""
        output = self.output
        if value is None or output is None:
            return None
        if not self.shaped:
            value, output = value.squeeze(), output.squeeze()
        if value.shape != output.shape and not (
            self.shaped
            and all(n in (1, m) for n, m in zip(value.shape, output.shape, strict=False))
        ):
            return None
        if self.finite:
            return np.asarray(value - output)
        return np.where((value == output) | np.isnan(value) & np.isnan(output), 0, value - output)

    @cached_property
    def finite(self) -> bool:
        return bool(np.isfinite(self.output).all())

    @cached_property
    def rounding(self) -> float:
        return ROUNDING * float(abs(self.output[np.isfinite(self.output)]).max(initial=0))

    @cached_property
    def room(self) -> Any:
        """For each output, how far the right answer may be off, and the rounding of this one."""
        answers = [right[0] for right in self.judge.answers(self.call.case, self.loosest)]
        values, low, high = (np.array([a[part] for a in answers], float) for part in range(3))
        room = np.maximum(high - values, values - low)
        return self.rounding + (room.reshape(self.output.shape) if self.shaped else room.max())

    @cached_property
    def is_exact(self) -> bool:
        """Whether its numbers are so short that no rounding decides a tie, or a floor."""
        grid = self.call.case.grid
        spacing = 1 if grid is None else grid[1] - grid[0]
        return spacing in (0.5, 1, 2) and not any((x * 64 % 1).any() for x in self.inputs.values())

    def _other_runs(self) -> Iterator[Scope]:
        """With the numbers moved as rounding may move them."""
        if self.is_exact:
            return
        for sign in 1, -1:
            yield self.functions(sign * ROUNDING * self.sizes.get("K", 1))
        floats = {name: x for name, x in self.inputs.items() if x.dtype == float}
        random = np.random.default_rng(0)
        for _ in range(SHAKES):
            yield {
                n: x * (1 + ROUNDING * random.uniform(-1, 1, x.shape)) for n, x in floats.items()
            }

    def agrees(self, formula: str, *, quickly: bool = False) -> bool:
        """Whether both raise, or the output lies among the formula's values, up to rounding."""
        try:
            value = self.value(formula)
            if value is None or self.output is None:
                return value is None and (self.call.problem == "exception" or not self.shaped)
            if (low := self.errors(value)) is None:
                return False
            if (abs(low) <= self.rounding).all() or (abs(low) <= self.room).all():
                return True
            high = low
            for changes in () if quickly else self._other_runs():
                if (errors := self.errors(self.value(formula, changes))) is not None:
                    low, high = np.fmin(low, errors), np.fmax(high, errors)
        except SENSELESS:
            return False
        return not quickly and bool(((low <= self.room) & (high >= -self.room)).all())

    def solved(self, formula: str) -> Iterator[str]:
        """The formula with the c that fits best by Gauss-Newton, to ever more digits."""

        def errors(c: float) -> Any:
            try:
                found = self.errors(self.value(formula, {"c": np.float64(c)}))
            except SENSELESS:
                found = None
            return np.nan if found is None else found

        c, least = 0.3, np.inf
        for _ in range(12):
            now, step = errors(c), ROUNDING * (abs(c) or 1)
            if not (size := np.sum(np.square(now))) < 0.9 * least:
                break
            slope, least = (errors(c + step) - now) / step, size
            c -= np.sum(slope * now) / (np.sum(slope * slope) or 1)
        if self.output is not None and np.all(abs(errors(c)) <= self.room):
            yield from (re.sub(r"\bc\b", f"({c:.{n}g})", formula) for n in range(1, 8))

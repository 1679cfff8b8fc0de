"""Measurements of a function around its witness, made by changing one input at a time."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tdcheck.checks.audits.answers import GUARDS, Call
from tdcheck.checks.audits.arguments import DISCRETE, Argument, AuditInput
from tdcheck.checks.audits.cases import Planner
from tdcheck.checks.audits.judging import Judge, grading_of
from tdcheck.checks.audits.subjects import Subject

NUMBERS_PER_CALL = 60
"""A case counts as one more call for so many numbers."""
RESTART = 150


def number(x: Any, digits: int = 6) -> str:
    """A short fraction if there is one that near, or else a decimal.

    >>> number(0.33333334), number(-2.0), number(0.9999), number(1e-9)
    ('1/3', '-2', '0.9999', '1e-09')
    """
    exact = Fraction(float(x))
    short = exact if exact.denominator <= 64 else exact.limit_denominator(32 if digits < 4 else 12)
    near = abs(short - exact) <= abs(x) * 10 ** -max(digits, 4) and abs(short.numerator) < 1000
    return str(short) if near else f"{x:.{digits}g}"


class Entry(NamedTuple):
    """One number of the input, or one whole law."""

    argument: Argument
    position: tuple[int, ...]

    def __str__(self) -> str:
        return self.argument.name + (str(list(self.position)) if self.position else "")

    def short(self, case: AuditInput) -> str:
        """Without the indices of axes of size 1."""
        pairs = zip(self.position, case.arrays[self.argument.name].shape, strict=False)
        return str(self._replace(position=tuple(index for index, size in pairs if size > 1)))

    def set_to(self, value: Any, case: AuditInput) -> str:
        if np.ndim(value):
            return f"{self.short(case)} = [{', '.join(map(number, value))}]"
        is_flag = self.argument.kind in ("flag", "mask")
        return f"{self.short(case)} = {bool(value) if is_flag else number(value)}"

    def of(self, case: AuditInput) -> Any:
        return case.arrays[self.argument.name][self.position].astype(float)


class Probe:
    """A refuted function, and the means to ask it more.

    `samples` are its first failure and some small cases. `calls()` gives those, and then every
    small case of the audit. Once `budget` calls are spent, it measures nothing more, and so
    nothing more is said.
    """

    def __init__(
        self,
        witness: Call,
        samples: Sequence[Call],
        calls: Callable[[], Iterable[Call]],
        subject: Subject,
        judge: Judge,
        planner: Planner,
    ) -> None:
        self.witness, self.case, self.samples, self.calls = witness, witness.case, samples, calls
        self.subject, self.judge, self.contract = subject, judge, judge.contract
        self.planner = planner
        self.loosest = max(self.judge.loosest, key=lambda c: grading_of(self.case, c).guard)
        self.unguarded = self.loosest.difference(GUARDS)
        self.budget = 0
        self.place = None if judge.flaw(witness) else self._worst_place()

    def _worst_place(self) -> tuple[int, int]:
        """The first wrong row, and its column with the greatest error."""
        rows = zip(self.witness.rows, self.judge.answers(self.case, self.loosest), strict=True)
        for t, (row, right) in enumerate(rows):
            if not any(answer.admits(row) for answer in right):
                errors = [abs(x - due) for x, due in zip(row, right[0].values, strict=True)]
                return t, errors.index(max(errors))
        return 0, 0

    def entries(self, *kinds: str) -> list[Entry]:
        """Those that the function takes: first the ones that are not 0, then the nearest."""
        found = [
            Entry(a, index)
            for a in self.case.arguments
            if a.kind in kinds and a.name in self.subject.taken and a.name not in self.contract.pins
            for index in np.ndindex(
                self.case.arrays[a.name].shape[: -1 if a.kind == "law" else None]
            )
        ]
        row = self.place[0] if self.place else 0
        found.sort(key=lambda e: (not e.of(self.case).any(), abs([*e.position, row][0] - row)))
        return found[:40]

    def ask(self, case: AuditInput | None) -> Call | None:
        if case is None or self.budget <= 0:
            return None
        call = self.subject(case)
        self.budget -= 1 + case.count // NUMBERS_PER_CALL
        self.budget -= {"hang": self.budget, "crash": RESTART}.get(call.problem or "", 0)
        return call

    def changed(self, case: AuditInput, entry: Entry, value: Any) -> AuditInput | None:
        """The case with this entry changed, unless the contract does not allow that."""
        wanted = case.with_entry(entry.argument.name, entry.position, value)
        found = self.contract.mended(wanted) if wanted.is_valid() else None
        return found if found and np.array_equal(entry.of(found), entry.of(wanted)) else None

    def is_right(self, case: AuditInput | None) -> bool | None:
        call = self.ask(case)
        return None if call is None else self.judge.problem(call) is None

    def right_with(self, entry: Entry, value: Any) -> bool | None:
        return self.is_right(self.changed(self.case, entry, value))

    @property
    def output_name(self) -> str:
        assert self.place is not None
        shape = self.judge.shape(self.case)
        indices = [index for index, size in zip(self.place, shape, strict=False) if size > 1]
        name = "sorted output" if self.contract.any_order else "output"
        return f"{name}{indices}" if indices else f"the {name}"

    def actual(self, case: AuditInput) -> float | None:
        """What the function gives in the wrong place."""
        assert self.place is not None
        call, (row, column) = self.ask(case), self.place
        return None if not call or self.judge.flaw(call) else float(call.rows[row][column])

    def due(self, case: AuditInput) -> float:
        assert self.place is not None
        return float(
            self.judge.answers(case, self.unguarded)[self.place[0]][0].values[self.place[1]]
        )

    def is_off(self, case: AuditInput | None, share: float = 1) -> bool:
        """Whether the wrong place is still off by more than this share of its room."""
        assert self.place is not None
        if case is None or (actual := self.actual(case)) is None:
            return False
        row, k = self.place
        return not any(
            share * (a.low[k] - a.values[k])
            <= actual - a.values[k]
            <= share * (a.high[k] - a.values[k])
            for a in self.judge.answers(case, self.loosest)[row]
        )

    def turning_point(self, entry: Entry, calm: Any) -> Any:
        """Where it turns wrong on the way from `calm` to the witness, if not at once."""
        right, wrong = calm, entry.of(self.case)
        whole = entry.argument.kind in DISCRETE or entry.argument.integer
        near = calm + (np.sign(wrong - calm) if whole else (wrong - calm) / 64)
        if np.array_equal(calm, wrong) or not all(self.right_with(entry, x) for x in (calm, near)):
            return None
        for _ in range(45):
            middle = (right + wrong) // 2 if whole else (right + wrong) / 2
            if np.allclose(middle, right, 1e-6, 0) or np.allclose(middle, wrong, 1e-6, 0):
                break
            if (found := self.right_with(entry, middle)) is None:
                return None
            right, wrong = (middle, wrong) if found else (right, middle)
        if self.place and not whole:
            # An error that only grows until it shows is no threshold. Powers of rates are steep.
            back = (calm - right) / (100 if entry.argument.kind == "unit" else 2)
            if self.is_off(self.changed(self.case, entry, right + back), 1 / 8):
                return None
        return wrong

"""Whether an output is right, under one convention or under any."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np

from tdcheck.checks.audits.answers import (
    GUARDS,
    SINGLE,
    SPACING,
    Answer,
    Answers,
    Call,
    Convention,
    Grading,
)
from tdcheck.checks.audits.arguments import AuditInput, texts
from tdcheck.checks.audits.contract import Contract
from tdcheck.checks.audits.records import AcceptedRow, AuditWitness, Misbehaviour
from tdcheck.checks.results.records import Json

TIES = {
    "first": "ties go to the first action",
    "last": "ties go to the last action",
    "shared": "tied actions share evenly",
}


def grading_of(case: AuditInput, convention: Convention) -> Grading:
    eps = SPACING["float32" if convention >= SINGLE else case.dtype]
    return Grading(eps, convention - SINGLE, case.sizes.get("B", 1))


class Judge:
    def __init__(self, contract: Contract, conventions: Sequence[Convention]) -> None:
        self.contract = contract
        self.conventions = conventions
        self.loosest = [c for c in conventions if c >= SINGLE or c | SINGLE not in conventions]
        """Enough of the conventions to admit whatever any of them admits."""
        self._answers = lru_cache(maxsize=2048)(self._computed)

    @classmethod
    def of(cls, contract: Contract, taken: Sequence[str], dtype: str | None) -> "Judge":
        """Unless one precision was asked for, float32 accuracy is a convention.

        It comes before any guard, whose room would also cover the rounding of code without one.
        """
        conventions = contract.conventions(taken)
        conventions += [c | SINGLE for c in conventions if dtype is None]
        return cls(contract, sorted(conventions, key=lambda c: Grading(Fraction(0), c).guard))

    def keeping(self, kept: Convention) -> "Judge":
        """With only the conventions that differ from this one in the room that they leave."""
        variants = [c for c in self.conventions if c ^ kept <= {*SINGLE, *GUARDS}]
        narrower = Judge(self.contract, variants or self.conventions)
        narrower._answers = self._answers
        return narrower

    def _computed(self, case: AuditInput, grading: Grading) -> Answers:
        distinct, places = case.distinct
        answers = self.contract.reference(distinct.exact, grading)
        return answers if places is None else [answers[place] for place in places]

    def answers(self, case: AuditInput, convention: Convention) -> Answers:
        return self._answers(case, grading_of(case, convention))

    def shape(self, case: AuditInput) -> tuple[int, ...]:
        sizes = case.sizes | self.contract.derived(case)
        return tuple(sizes[axis] for axis in self.contract.returns)

    def flaw(self, call: Call) -> tuple[Misbehaviour, str] | None:
        """What is wrong with an output before any number is compared."""
        if call.problem is not None:
            return call.problem, call.detail
        array, wanted = call.array, self.shape(call.case)
        assert array is not None
        if array.shape != wanted:
            return "wrong shape", f"It returned the shape {array.shape}, not {wanted}."
        if not np.isfinite(array).all():
            return "not finite", f"It returned {array[~np.isfinite(array)][0]}."
        return None

    def fits(self, call: Call, convention: Convention) -> bool:
        return self.flaw(call) is None and call.matches(self.answers(call.case, convention))

    def problem(self, call: Call) -> tuple[Misbehaviour, str] | None:
        """A flaw, or else a row that is wrong under every convention."""
        if flaw := self.flaw(call):
            return flaw
        if self.fits(call, self.loosest[0]):
            return None
        for index, row in enumerate(call.rows):
            if not any(answer.admits(row) for answer in self._right(call.case, index)):
                return "wrong value", f"Output [{index}] is off by more than rounding explains."
        return None

    def _right(self, case: AuditInput, row: int) -> Iterable[Answer]:
        return (answer for c in self.loosest for answer in self.answers(case, c)[row])

    def tie_break(self, calls: Iterable[Call], convention: Convention) -> list[str]:
        """How exact ties between actions were broken, if they showed."""
        kept, seen = set(TIES), False
        for call in calls:
            for row, right in zip(call.rows, self.answers(call.case, convention), strict=True):
                if named := [answer for answer in right if answer.tie]:
                    fitting = {answer.tie for answer in named if answer.admits(row)}
                    seen |= len(fitting) < len(named)
                    kept &= fitting
        names = [text for name, text in TIES.items() if name in kept]
        return (names[:1] or ["ties go to any of the tied actions"]) if seen else []

    def expected(self, case: AuditInput, convention: Convention) -> Json:
        rows = np.array([right[0].values for right in self.answers(case, convention)], object)
        return texts(rows.reshape(self.shape(case)))

    def witness(self, call: Call, shown: Convention) -> AuditWitness:
        """The record of a failed call, with the expected output under the convention `shown`."""
        found = self.problem(call)
        assert found is not None
        case, array = call.case, call.array

        def accepted(row: int) -> list[AcceptedRow]:
            ranges = dict.fromkeys((tuple(a.low), tuple(a.high)) for a in self._right(case, row))
            return [AcceptedRow(low=_as_floats(a, -1), high=_as_floats(b, 1)) for a, b in ranges]

        return AuditWitness(
            problem=found[0],
            detail=found[1],
            dtype=case.dtype,
            integers=case.integers,
            inputs=case.encoded(),
            expected=self.expected(case, shown),
            actual=None if array is None else texts(array),
            accepted=[accepted(row) for row in range(self.shape(case)[0])],
        )


def _as_floats(ends: Sequence[Fraction], direction: int) -> list[str]:
    """Ends of ranges as short decimals, moved inward to floats, so they admit the same floats."""

    def end(exact: Fraction) -> float:
        near = float(exact)
        outside = (Fraction(near) - exact) * direction > 0
        return float(np.nextafter(near, -direction * np.inf)) if outside else near

    return [repr(end(exact)) for exact in ends]

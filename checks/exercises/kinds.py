"""The two kinds of exercise, and how each is marked."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from hypothesis import assume

from tdcheck.checks.counterexamples import witnesses
from tdcheck.checks.counterexamples.comparisons import Comparison, equal, leaves, plain, written
from tdcheck.checks.evidence.trials import Trial
from tdcheck.checks.exercises.answers import AnswerError, answer_of
from tdcheck.checks.exercises.extremes import extreme
from tdcheck.checks.exercises.records import Verdict
from tdcheck.checks.proofs.proving import Inputs, prove
from tdcheck.checks.proofs.rules import BUDGET
from tdcheck.checks.results.records import Evidence, Witness
from tdcheck.theory.errors import InputError
from tdcheck.theory.symbolic.terms import Symbolic

Finding = tuple[Verdict, str, Witness | None]
CASES, CASES_WITHOUT_PROOF = 200, 1500


class UnansweredError(Exception):
    """The answer is still the sheet's `...`."""


@dataclass(frozen=True)
class Exercise(ABC):
    section: str
    title: str
    function: Callable[..., Any]
    """Its name is the exercise's, and its docstring is the task."""
    kind: ClassVar[str]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def inputs(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    @abstractmethod
    def blank(self) -> tuple[str, str]:
        """The parameters of the function to fill in, and what it returns until then."""

    @abstractmethod
    def judge(self, answer: Callable[..., Any]) -> Finding:
        """An `InputError` says why the answer is not accepted."""


@dataclass(frozen=True)
class RuleToWrite(Exercise):
    """`function` gives theory's value. A search finds small witnesses, and a proof rare ones."""

    cases: Any
    unknowns: Inputs
    proved: str
    """What `unknowns` covers."""
    kind = "write"

    def blank(self) -> tuple[str, str]:
        return ", ".join(self.inputs), "..."

    def judge(self, answer: Callable[..., Any]) -> Finding:
        def agrees(**case: Any) -> Comparison:
            expected = self.function(**case)
            try:
                found = answer_of(answer, *(plain(case[name]) for name in self.inputs))
                return equal(_like(expected, found), expected, ("yours", "the right value"))
            except (AnswerError, InputError) as error:
                given = ", ".join(f"{name} = {written(case[name])}" for name in self.inputs)
                raise type(error)(f"{error}, for {given}") from error.__cause__

        def agrees_or_overflows(**case: Any) -> Comparison:
            """A `Fraction` of NumPy's integers has 64 bits, so some extreme cases do not count."""
            try:
                with np.errstate(over="raise"):
                    return agrees(**case)
            except AnswerError as error:
                assume(not isinstance(error.__cause__, OverflowError | FloatingPointError))
                raise

        def search(check: Any, cases: Any, count: int) -> Evidence:
            return Trial(self.name, cases=count).for_all(check, "generated cases", cases)

        def wrong(evidence: Evidence) -> Finding:
            return "wrong", "It gives another value on this input.", evidence.witness

        if (small := search(agrees, self.cases, CASES)).witness:
            return wrong(small)
        if (proof := prove(None, agrees, self.proved, self.unknowns, budget=BUDGET)).witness:
            return wrong(proof)
        is_proved = proof.outcome == "holds"
        count = CASES if is_proved else CASES_WITHOUT_PROOF
        if (wide := search(agrees_or_overflows, extreme(self.cases), count)).witness:
            return wrong(wide)
        if wide.outcome != "holds":
            raise InputError(f"it cannot be marked on extreme numbers. {wide.detail}")
        if is_proved:
            return "right", f"Proved for {self.proved}; exact on {wide.scope}.", None
        return "right", f"Exact on {wide.scope}. The prover cannot follow this code.", None


def _like(expected: Any, found: Any) -> Any:
    """What an answer returned, if it has the form of the right value."""
    if found is ...:
        raise UnansweredError
    found, listed = plain(found), isinstance(expected, list)
    numbers = found if isinstance(found, list) else [found]
    if any(isinstance(number, float) for number in leaves(found)):
        raise InputError(
            "only exact numbers can be marked. Floats come from float(), from NumPy's mean and "
            "division of integers, and in a notebook from 1 / 3; use Fraction(1, 3). "
            f"It returned {written(found)}"
        )
    exact = all(isinstance(number, int | Fraction | Symbolic) for number in numbers)
    if not exact or isinstance(found, list) != listed:
        form = "a list of numbers" if listed else "one number"
        raise InputError(f"it must return {form}, but returned {written(found)}")
    return found


@dataclass(frozen=True)
class StatementToBreak(Exercise):
    """`function` states it for one input, and refuses an input that breaks its hypotheses."""

    kind = "break"

    def blank(self) -> tuple[str, str]:
        return "", f"dict({', '.join(f'{name}=...' for name in self.inputs)})"

    def judge(self, answer: Callable[..., Any]) -> Finding:
        case = answer_of(answer)
        parts = case.values() if isinstance(case, dict) else [case]
        if all(part is ... for part in parts):
            raise UnansweredError
        if not isinstance(case, dict) or set(case) != set(self.inputs):
            raise InputError(f"it must return {self.blank()[1]}")
        if left := [name for name in self.inputs if case[name] is ...]:
            raise InputError(f"{left[0]} is not filled in")
        found = self.function(**case)
        shown = {name: written(value) for name, value in case.items()}
        witness = witnesses.witness(self.name, shown, found, "")
        claimed = f" {found.relation} ".join(found.names)
        if found.holds:
            return "wrong", f"This is no counterexample: here {claimed}.", witness
        return "right", f"The hypotheses hold, and it is false that {claimed}.", witness

"""What counts as right: an exact value, the room that rounding needs, and the conventions.

Every bound rests on one fact. Let ε be the spacing of floats at 1, so that a rounding changes a
number by at most ε/2 of itself. If a sum of products is evaluated in any order, and no term passes
through more than k roundings, the error is at most ((1 + ε/2)ᵏ − 1)·S ≤ kεS, where the scale S is
the sum of the terms' magnitudes. Each count k includes a rounding of the inputs, since a framework
may cast them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple, TypeAlias

from tdcheck.checks.audits.arguments import Array, AuditInput, Values, exactly
from tdcheck.checks.audits.records import Misbehaviour
from tdcheck.theory.operators.backups import Number, Row

SPACING = {"float32": Fraction(1, 2**23), "float64": Fraction(1, 2**52)}
GUARDS = {"guard-1e-8": Fraction(1, 10**8), "guard-1e-5": Fraction(1, 10**5)}
"""Each admits any constant up to its own that keeps a probability from 0."""
MOST_SUBSETS = 6
"""Up to this many nearly tied actions, every subset of them may share the choice."""

Convention: TypeAlias = frozenset[str]
"""The options in force, out of a contract's. The contract as written has none."""
SINGLE: Convention = frozenset({"float32"})
"""An option of every contract: float64 inputs get answers of float32 accuracy."""
GUARD_WORDING = {
    name: f"a clamp or an added constant of at most {name.removeprefix('guard-')} keeps "
    "probabilities from 0"
    for name in GUARDS
}


class Grading(NamedTuple):
    """How an output is judged: to what precision, and under which convention."""

    eps: Fraction
    convention: Convention
    batch: int = 1
    """The size of the batch, of which a reference sees only the distinct rows."""

    @property
    def guard(self) -> Fraction:
        return next((GUARDS[name] for name in self.convention if name in GUARDS), Fraction(0))

    def clamped(self, law: Iterable[Number]) -> Fraction:
        """The most probability, in total, that a clamp to [guard, 1 − guard] adds or removes."""
        low, high = self.guard, 1 - self.guard
        return low * sum(not low <= p <= high for p in law) if low else low


class Answer(NamedTuple):
    """One right answer for a row of the output, and the range that rounding can reach."""

    values: Row
    low: Row
    high: Row
    tie: str = ""
    """The tie-break that gives this answer at an exact tie: "first", "last" or "shared"."""

    def admits(self, row: Sequence[Fraction]) -> bool:
        return all(a <= x <= b for a, x, b in zip(self.low, row, self.high, strict=True))

    def widened(self, room: Number) -> "Answer":
        return self._replace(low=[x - room for x in self.low], high=[x + room for x in self.high])

    def scaled(self, factor: Number) -> "Answer":
        """Multiplied by a positive number."""
        if factor == 1:
            return self
        values, low, high = ([factor * x for x in row] for row in self[:3])
        return Answer(values, low, high)


Answers: TypeAlias = list[list[Answer]]
"""For each row of the output, its right answers. The first is the one to show."""
Reference: TypeAlias = Callable[[Values, Grading], Answers]


@dataclass(frozen=True, eq=False)
class Call:
    """A case, and what the function made of it."""

    case: AuditInput
    array: Array | None
    problem: Misbehaviour | None
    detail: str

    @property
    def declined(self) -> bool:
        """Whether the function raised on integers, which is no fault."""
        return bool(self.case.integers) and self.problem == "exception"

    @cached_property
    def rows(self) -> list[list[Fraction]]:
        """The output exactly. It must be a finite array."""
        array = self.array
        assert array is not None
        exact = cache(lambda row: list(map(exactly, row)))
        return [exact(tuple(row)) for row in array.reshape(len(array), -1).tolist()]

    def matches(self, answers: Answers) -> bool:
        if len(answers) != len(self.rows):
            return False
        pairs = zip(self.rows, answers, strict=True)
        distinct = {(id(row), id(right)): (row, right) for row, right in pairs}.values()
        return all(any(answer.admits(row) for answer in right) for row, right in distinct)


def within(values: Iterable[Number], bound: Number, tie: str = "") -> Answer:
    row = list(values)
    return Answer(row, [x - bound for x in row], [x + bound for x in row], tie)


def greedy_answers(
    scores: Row, error: Number, row_of: Callable[[int], Row], bound: Number, *, share: bool
) -> list[Answer]:
    """The rows of the actions that may come out best when each score is off by up to `error`.

    With `share`, also the even mixtures of those rows. Of very many, only the exactly tied ones
    may be mixed, or all.
    """
    best = max(scores)
    tied = tuple(a for a, score in enumerate(scores) if score == best)
    near = [*tied, *(a for a, score in enumerate(scores) if 0 < best - score <= 2 * error)]
    rows = {a: row_of(a) for a in near}
    names = {tied[:1]: "first", tied[-1:]: "last", tied: "shared"} if len(tied) > 1 else {}

    def mixture(actions: tuple[int, ...]) -> Row:
        if len(actions) == 1:
            return rows[actions[0]]
        return [sum(xs) / len(xs) for xs in zip(*(rows[a] for a in actions), strict=True)]

    groups: list[tuple[int, ...]] = [(action,) for action in near]
    if share and len(near) > MOST_SUBSETS:
        groups += [tied, tuple(near)]
    elif share:
        groups += [group for n in range(2, len(near) + 1) for group in combinations(near, n)]
    return [within(mixture(group), bound, names.get(group, "")) for group in groups]

"""What is known of a modulus, the greatest ratio d(𝒪U, 𝒪U′)/d(U, U′)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import isqrt
from typing import Any

from tdcheck.theory.certificates import Certificate
from tdcheck.theory.exact.rationals import text
from tdcheck.theory.model import by_state
from tdcheck.theory.notebook import ANSWERS, Summarised, Summary, cell

Rows = Sequence[Sequence[Fraction]]
Names = Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class TablePair:
    """Two tables whose images, in the row `entry`, are at least `lower` times as far apart."""

    entry: int
    first: Rows
    second: Rows


@dataclass(frozen=True)
class Modulus(Summarised):
    norm: str
    lower: Fraction
    upper: Fraction | None
    """None where only a search was possible."""
    reason: str
    witness: TablePair
    rows: Names
    """The state, or the state and action, of each row of a table."""
    weights: Sequence[Fraction] | None = None
    """In a weighted norm, what the distance in each row is divided by."""
    squares: tuple[Fraction, Fraction] | None = None
    """For Cramér, bounds on the modulus squared. `lower` and `upper` are their roots, widened."""
    support: Sequence[Fraction] | None = None
    certify: Callable[[], Certificate | None] | None = field(default=None, compare=False)
    """A certificate copies the model, so it is made only for `to_json`."""

    @property
    def contracts(self) -> bool:
        """Whether the modulus is shown to be below 1. If `lower` is 1 or more, it is shown not."""
        return self.upper is not None and self.upper < 1

    def to_json(self) -> dict[str, Any]:
        def table(rows: Rows) -> dict[str, Any]:
            return by_state(self.rows, (list(map(text, row)) for row in rows))

        document: dict[str, Any] = {
            "format": 1,
            "norm": self.norm,
            "lower": text(self.lower),
            "upper": None if self.upper is None else text(self.upper),
            "contracts": self.contracts,
            "reason": self.reason,
            "weights": self.weights and by_state(self.rows, map(text, self.weights)),
            "witness": {
                "at": list(self.rows[self.witness.entry]),
                "first": table(self.witness.first),
                "second": table(self.witness.second),
            },
        }
        if self.squares is not None:
            document["lower_squared"], document["upper_squared"] = map(text, self.squares)
        if self.support is not None:
            document["support"] = [text(atom) for atom in self.support]
        if certificate := self.certify and self.certify():
            document |= {key: certificate[key] for key in ("for", "n_step")}
            model = certificate["model"]
            document |= {"model": model["name"], "discount": model["discount"]}
            document["certificate"] = certificate
        return document

    def __repr__(self) -> str:
        return f"<Modulus ({self.norm}), with the bounds {cell([self.lower, self.upper])}>"

    def summary(self) -> Summary:
        decided = self.contracts or self.lower >= 1
        rows = [
            ("at least", self.lower),
            ("at most", "not known" if self.upper is None else self.upper),
            ("contracts", ANSWERS[self.contracts if decided else None]),
            ("witness at", ", ".join(self.rows[self.witness.entry])),
        ]
        return Summary(f"Modulus ({self.norm})", (), rows, notes=[self.reason])


def root_bounds(square: Fraction) -> tuple[Fraction, Fraction]:
    """The square root if it is rational, or else decimals around it, on its side of 1.

    >>> [float(end) for end in root_bounds(Fraction(1, 4)) + root_bounds(Fraction(1, 10))]
    [0.5, 0.5, 0.316227766016, 0.316227766017]
    """
    root = Fraction(isqrt(square.numerator), isqrt(square.denominator))
    if root * root == square:
        return root, root
    unit = 10**12
    while unit * abs(1 - square) < 1000:
        unit *= unit
    below = isqrt(int(square * unit * unit))
    return Fraction(below, unit), Fraction(below + 1, unit)

"""The exact law of the code's target, and the tables that it is compared with."""

from collections.abc import Iterable
from fractions import Fraction as F
from typing import Any

from tdcheck.algorithms.registry import Algorithm
from tdcheck.algorithms.setups import Setup
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.strategies import Rows
from tdcheck.checks.windows import expected_target, possible_tables, possible_targets
from tdcheck.theory.model import Model
from tdcheck.theory.operators.backups import Backup, Table, apply

Law = list[tuple[F, F]]
"""Probabilities, and the values that have them."""


def column(numbers: Iterable[F]) -> Rows:
    return [[number] for number in numbers]


def target_law(setup: Setup, table: Rows, entry: int) -> Law:
    """The law of the code's target, over every window from an entry."""
    return [(p, target) for p, (target,) in possible_targets(setup, table, entry)]


def mean_of(law: Law) -> F:
    return F(sum(p * value for p, value in law))


def variance_of(law: Law) -> F:
    return mean_of([(p, value**2) for p, value in law]) - mean_of(law) ** 2


def mean_targets(model: Model, algorithm: str | Algorithm, table: Table, **settings: Any) -> Rows:
    """The mean of the code's target at every entry."""
    setup = setup_for(model, algorithm, "1", initial=table, **settings)
    return [expected_target(setup, table, entry) for entry in range(len(table))]


def iterated(backup: Backup, model: Model, table: Rows, n: int) -> Rows:
    """𝒪ⁿU."""
    for _ in range(n):
        table = apply(backup, model, table)
    return table


def distance(first: Iterable[F], second: Iterable[F]) -> F:
    return max(abs(a - b) for a, b in zip(first, second, strict=True))


def mean_square_error(setup: Setup, U: F, alpha: F, limit: F) -> F:
    after = possible_tables(setup, [[U]], 0, alpha)
    return sum((p * (V[0, 0] - limit) ** 2 for p, V in after), F(0))

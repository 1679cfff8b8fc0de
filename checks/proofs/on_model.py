"""The hypotheses of Theorem 6.9, for a user's rule on one model."""

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from tdcheck.algorithms.setups import Setup
from tdcheck.checks.own_rules import Targets, column_sums
from tdcheck.checks.proofs.positions import hidden_input
from tdcheck.checks.proofs.proving import Unknowns
from tdcheck.checks.windows import as_step, outcome_draws
from tdcheck.theory.moduli.weighted_norms import Contraction, Parts, Slopes, weighted_contraction
from tdcheck.theory.operators.backups import (
    Backup,
    Number,
    Row,
    Table,
    Transition,
    expected_row,
    transitions,
)
from tdcheck.theory.rewards import Continuous
from tdcheck.theory.symbolic.terms import Term, Undecided

BUDGET, WORK_OF_AN_OUTCOME = 2 * 10**7, 1000
"""The work of a proof grows with the model, so that size alone never stops one."""

Branches: TypeAlias = dict[int, tuple[Number, Transition]]
"""Some outcomes of an entry, by their index, each with its probability."""


class _Rows(Sequence[Any]):
    """A table whose rows are numbered as they are first read, so that like steps share terms."""

    def __init__(self, size: int, make: Callable[[int], Row], order: dict[int, int]) -> None:
        self._size, self._make, self._order = size, make, order

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, row: Any) -> Any:
        row = range(self._size)[operator.index(row)]
        return self._make(self._order.setdefault(row, len(self._order)))


def _unknown_rows(paths: Unknowns, name: str, setup: Setup, order: dict[int, int]) -> Table:
    return _Rows(len(setup.rows), lambda k: paths.reals(f"{name}[{k}]", setup.width), order)


def _obstacle(setup: Setup, proof: Callable[[Unknowns], str]) -> str:
    from tdcheck.theory.symbolic.paths import Paths  # Z3 is slow to import.

    outcomes = sum(map(len, setup.dynamics.outcomes))
    try:
        return proof(Paths(budget=BUDGET + WORK_OF_AN_OUTCOME * outcomes))
    except Undecided as reason:
        return str(reason)
    except Exception as crash:
        return f"on unknowns it raises {type(crash).__name__} ({crash})"


class Suspect(NamedTuple):
    """An input on which the rule, run on unknowns, was biased or raised an error."""

    entry: int
    rows: dict[int, Row]
    """The rows that were read."""
    leftovers: Row


@dataclass
class RuleProof:
    """What is shown of a rule at every entry of one model, for all tables."""

    obstacle: str = ""
    """Why the mean target is not shown to be the operator's, if it is not."""
    suspect: Suspect | None = None
    piecewise_affine: bool = True
    """Each target that was met is an affine function of the table, on its path."""


def prove_on_model(setup: Setup) -> RuleProof:
    """Compare the mean target with the operator as polynomials, on each path at each entry."""
    targets, model, found = Targets(setup), setup.dynamics, RuleProof()

    def agrees(paths: Unknowns, table: Table, entry: int, law: Branches) -> bool:
        leftovers = paths.reals("left over", setup.width)
        stale = frozenset().union(*(unknown.unknowns for unknown in leftovers))
        try:
            rows = [row for i in law for row in targets.weighted(table, leftovers, entry, i)]
        except IndexError:
            return False
        backups = [[p * value for value in targets.backup(table, t)] for p, t in law.values()]
        if any(isinstance(value, float) for row in (*rows, *backups) for value in row):
            paths.refuse("it computes in floats")
        terms = (value for row in rows for value in row if isinstance(value, Term))
        if not all(term.is_affine and not term.unknowns & stale for term in terms):
            found.piecewise_affine = False
        return column_sums(rows) == column_sums(backups)

    def rows_at_fault(paths: Unknowns, entry: int, law: Branches) -> dict[int, int] | None:
        """The rows that were read, if some path fails. That path is then the present one."""
        order: dict[int, int] = {}
        table = _unknown_rows(paths, "U", setup, order)
        return None if all(paths.explore(partial(agrees, paths, table, entry, law))) else order

    def proof(paths: Unknowns) -> str:
        for entry in range(len(setup.rows)):
            law = dict(enumerate(transitions(model, entry)))
            # Outcomes that are taken together multiply their paths, so first try them apart.
            if all(rows_at_fault(paths, entry, {i: law[i]}) is None for i in law):
                continue
            if (order := rows_at_fault(paths, entry, law)) is not None:
                rows = {row: paths.reals(f"U[{k}]", setup.width) for row, k in order.items()}
                leftovers = paths.reals("left over", setup.width)
                found.suspect = Suspect(entry, *paths.example([rows, leftovers]))
                return "on unknowns the mean target is not the operator's"
        return ""

    found.obstacle = hidden_input(setup.rule) or _obstacle(setup, proof)
    return found


def reward_obstacle(setup: Setup) -> str:
    """Nothing, if the rule and the backup are affine in each reward that has a continuous law."""
    targets = Targets(setup)

    def is_affine(paths: Unknowns, entry: int, outcome: int, t: Transition) -> bool:
        table, reward = _unknown_rows(paths, "U", setup, {}), paths.real("reward")
        leftovers, (index,) = paths.reals("left over", setup.width), reward.unknowns
        rows = [targets.backup(table, t._replace(reward=reward))]
        for _, draw in outcome_draws(setup, table, entry, outcome):
            step = as_step(targets.learner, draw._replace(reward=reward))
            rows.append(targets.of(table, leftovers, step))
        terms = (value for row in rows for value in row if isinstance(value, Term))
        tested = [*paths.conditions, *(name for name in paths.names if not isinstance(name, str))]
        return all(
            term.top.degrees()[index] <= 1 and term.bottom.degrees()[index] == 0 for term in terms
        ) and not any(index in paths.terms[c.polynomial].unknowns for c in tested)

    def proof(paths: Unknowns) -> str:
        for entry in range(len(setup.rows)):
            for outcome, (_, t) in enumerate(transitions(setup.dynamics, entry)):
                check = partial(is_affine, paths, entry, outcome, t)
                if isinstance(t.reward, Continuous) and not all(paths.explore(check)):
                    return "it is not affine in the reward"
        return ""

    return _obstacle(setup, proof)


def proved_contraction(setup: Setup, backup: Backup, *, jointly: bool) -> Contraction | None:
    """From the slopes on every path through the backup, once Z3 has shown that it has no jump.

    Taken `jointly`, the outcomes of an entry multiply their paths, but their slopes can cancel.
    Outcomes whose backups differ only by their rewards, path for path, share one proof.
    """
    model = setup.dynamics
    image: list[Parts] = []

    def proof(paths: Unknowns) -> str:
        continuous: set[Hashable] = set()
        for entry in range(len(setup.rows)):
            parts: list[list[list[Slopes]]] = []
            for p, t in transitions(model, entry):
                shape, pieces = _pieces(paths, setup, partial(_backed_up, backup, t), t.reward)
                steepest = max(sum(map(abs, s.values())) for row in pieces for s in row)
                if shape not in continuous and not _stays_near(paths, setup, backup, t, steepest):
                    return "it jumps"
                continuous.add(shape)
                parts.append([[{j: p * c for j, c in s.items()} for s in row] for row in pieces])
            if jointly:
                whole = partial(expected_row, backup, model, entry=entry)
                parts = [_pieces(paths, setup, whole, 0)[1]]
            image.extend([[row[i] for row in part] for part in parts] for i in range(setup.width))
        return ""

    return None if _obstacle(setup, proof) else weighted_contraction(image)


def _backed_up(backup: Backup, t: Transition, table: Table) -> Row:
    return backup(table, t)


def _pieces(
    paths: Unknowns, setup: Setup, function: Callable[[Table], Row], reward: Number
) -> tuple[Hashable, list[list[Slopes]]]:
    """What a function of the table is but for its reward, and each column's slopes on each path."""
    order: dict[int, int] = {}
    table, shift = _unknown_rows(paths, "U", setup, order), paths.real("shift")
    shape: list[Hashable] = []
    pieces: list[list[Slopes]] = []
    for row in paths.explore(partial(function, table)):
        terms = [value + shift - reward for value in row]
        cells = {
            ((min(unknown.unknowns), 1),): read * setup.width + i
            for read in order
            for i, unknown in enumerate(table[read])
        }
        known = {(), *shift.monomials, *cells}
        if not all(term.is_affine and term.monomials.keys() <= known for term in terms):
            paths.refuse("it is not affine on each of its paths")
        shape.append((*paths.conditions, *(term.index for term in terms)))
        pieces.append([{cells[m]: c for m, c in t.monomials.items() if m in cells} for t in terms])
    return tuple(shape), pieces


def _stays_near(
    paths: Unknowns, setup: Setup, backup: Backup, t: Transition, factor: Number
) -> bool:
    """Whether the backup stretches distances in the sup norm by at most this factor."""
    order: dict[int, int] = {}
    first, distance = _unknown_rows(paths, "U", setup, order), paths.real("distance")

    def near(k: int) -> Row:
        gaps = paths.reals(f"gap[{k}]", setup.width)
        paths.assume(*(side * gap <= distance for gap in gaps for side in (1, -1)))
        return [u + gap for u, gap in zip(paths.reals(f"U[{k}]", setup.width), gaps, strict=True)]

    def stays_near() -> bool:
        paths.assume(distance >= 0)
        rows = backup(first, t), backup(_Rows(len(first), near, order), t)
        gaps = (side * (a - b) for a, b in zip(*rows, strict=True) for side in (1, -1))
        return all(gap <= factor * distance for gap in gaps)

    return all(paths.explore(stays_near))

"""The fixed point of Π_C T^π, as a linear system in the distribution function at each atom."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from flint import fmpq

from tdcheck.theory.errors import LimitError, ModelError
from tdcheck.theory.exact import linear
from tdcheck.theory.exact.rationals import on_one_denominator, out_of_reach, over
from tdcheck.theory.model import Model, Outcome
from tdcheck.theory.operators.backups import Row, Table, Transition, expected_row
from tdcheck.theory.operators.categorical import categorical
from tdcheck.theory.rewards import Cauchy, Continuous, Normal, Reward
from tdcheck.theory.termination import require_ending
from tdcheck.theory.transforms import n_step_chain

MAX_EXACT_TERMS = 1_000_000
MAX_TERMS = 20_000_000
"""Limits on the coefficients of the system, for an exact answer and for an enclosure."""
MAX_BLOCK_WORK = 5_000_000
"""The limit on the terms of distinct rewards, which are always computed exactly."""
_ZERO, _ONE = Fraction(0), Fraction(1)


class Block(NamedTuple):
    """One outcome's backup: F(x, i) = Σ weight·F(x′, j), where F is 1 at the last atom."""

    terms: list[tuple[int, int, Fraction]]
    """(i, j, weight). Every weight is positive."""
    error: Fraction
    """A bound on what inexact weights add to a row."""


def categorical_fixed_point(
    model: Model, support: Sequence[Fraction], n: int = 1
) -> list[list[Fraction]]:
    """The probabilities of the atoms in each state, at the fixed point of Π_C (T^π)ⁿ.

    >>> from tdcheck.theory.model import Outcome, chain_of
    >>> chain = chain_of([[Outcome(Fraction(1), Fraction(1, 4), 0)]], Fraction(1, 2))
    >>> categorical_fixed_point(chain, [Fraction(0), Fraction(1)])
    [[Fraction(1, 2), Fraction(1, 2)]]
    """
    require_ending(model)
    chain = n_step_chain(model, n)
    if not is_rational(chain):
        raise ModelError(
            "with normal or Cauchy rewards the categorical fixed point is irrational; "
            "use --enclose (enclose=True) for certified intervals"
        )
    if (terms := term_count(chain, len(support))) > MAX_EXACT_TERMS:
        raise out_of_reach(f"the equations have about {terms:,} terms")
    width = len(support) - 1
    F = linear.solve(*equations(chain, support))
    cdfs = (on_one_denominator(F[first : first + width]) for first in range(0, len(F), width))
    eta = [over([b - a for a, b in pairwise([0, *cdf, whole])], whole) for cdf, whole in cdfs]
    # The backup takes sampled rewards. For uniform ones, the solver's own substitution stands.
    if chain.is_discrete and not _is_fixed(chain, support, eta):
        raise ArithmeticError("the categorical fixed point failed substitution")
    return eta


def _is_fixed(chain: Model, support: Sequence[Fraction], eta: Table) -> bool:
    """Whether Π_C T^πη = η. Masses are scaled to integers, so that no sum needs a long gcd."""
    laws = (
        tuple(Outcome(_in_flint(p), _in_flint(r), y) for p, r, y in law) for law in chain.outcomes
    )
    chain = replace(chain, outcomes=tuple(laws), discount=_in_flint(chain.discount))
    projected, size = categorical(list(map(_in_flint, support))), len(support)

    def holds_at(x: int) -> bool:
        near = {x, *(y for _, _, y in chain.outcomes[x] if y is not None)}
        masses, whole = on_one_denominator([p for y in near for p in eta[y]])
        scaled = {y: [*map(fmpq, masses[k * size : (k + 1) * size])] for k, y in enumerate(near)}

        def backup(U: Table, t: Transition) -> Row:
            row = projected(U, t)
            return [whole * mass for mass in row] if t.next is None else row

        return expected_row(backup, chain, scaled, x) == scaled[x]

    return all(map(holds_at, range(len(eta))))


def _in_flint(number: Any) -> Any:
    """Operators take any kind of number, and FLINT's rationals are several times quicker."""
    return fmpq(*number.as_integer_ratio())


def is_rational(chain: Model) -> bool:
    return not any(isinstance(o.reward, Normal | Cauchy) for law in chain.outcomes for o in law)


def term_count(chain: Model, atoms: int) -> int:
    """About how many coefficients the system has."""
    wide = (
        isinstance(o.reward, Continuous) and o.next is not None
        for law in chain.outcomes
        for o in law
    )
    return atoms * sum(atoms if spread else 2 for spread in wide)


def equations(
    chain: Model, support: Sequence[Fraction]
) -> tuple[list[dict[int, Fraction]], list[Fraction]]:
    """The rows and right side for F(x, i), state by state, at every atom but the last."""
    width = len(support) - 1
    distinct, which = blocks(chain, support)
    rows = [{k: Fraction(1)} for k in range(len(chain.states) * width)]
    rhs = [Fraction(0)] * len(rows)
    outcomes = ((x, o) for x, law in enumerate(chain.outcomes) for o in law)
    for (x, (probability, _, y)), index in zip(outcomes, which, strict=True):
        minus = -probability
        for i, j, weight in distinct[index].terms:
            if y is None or j == width:
                rhs[x * width + i] += probability * weight
            else:
                row, column, term = rows[x * width + i], y * width + j, minus * weight
                row[column] = row[column] + term if column in row else term
    return rows, rhs


def blocks(chain: Model, support: Sequence[Fraction]) -> tuple[list[Block], list[int]]:
    """The distinct blocks, and the index of each outcome's."""
    index: dict[tuple[Reward, bool], int] = {}
    keys = ((o.reward, o.next is None) for law in chain.outcomes for o in law)
    which = [index.setdefault(key, len(index)) for key in keys]
    if sum(_cost(reward, ends, len(support)) for reward, ends in index) > MAX_BLOCK_WORK:
        raise LimitError(
            f"{len(index):,} distinct rewards on {len(support):,} atoms are too many to project; "
            "use fewer atoms, or round the rewards"
        )
    grid, unit = on_one_denominator([*support, *(chain.discount * atom for atom in support)])
    atoms, shifts = grid[: len(support)], grid[len(support) :]

    def block(reward: Reward, shifts: list[int]) -> Block:
        if isinstance(reward, Continuous):
            return _integrated(reward, [Fraction(shift, unit) for shift in shifts], support)
        p, q = reward.as_integer_ratio()
        return _overlaps([p * unit + q * shift for shift in shifts], [q * z for z in atoms])

    return [block(reward, [0] if ends else shifts) for reward, ends in index], which


def _cost(reward: Reward, ends: bool, atoms: int) -> int:
    """A block's work, in terms. An integral takes as long as about 20 of them."""
    if isinstance(reward, Continuous):
        return 20 * atoms * (1 if ends else atoms)
    return 2 * atoms


def _overlaps(targets: list[int], atoms: list[int]) -> Block:
    """The projected F at atom i is the mean of the target's F between atoms i and i + 1.

    The target's F is F(x′, j) between targets j and j + 1, and 1 from the last one on.
    """
    terms = []
    pieces = pairwise([*targets, atoms[-1]])
    for j, (left, right) in enumerate(pieces, len(atoms) - len(targets)):
        for i in range(max(bisect_right(atoms, left) - 1, 0), len(atoms) - 1):
            overlap = min(right, atoms[i + 1]) - max(left, atoms[i])
            if overlap <= 0:
                break
            terms.append((i, j, Fraction(overlap, atoms[i + 1] - atoms[i])))
    return Block(terms, _ZERO)


def _integrated(reward: Continuous, shifts: list[Fraction], support: Sequence[Fraction]) -> Block:
    """Summation by parts: Σⱼ pⱼHⱼ = Σⱼ Fⱼ(Hⱼ − Hⱼ₊₁), with Hⱼ the projected CDF of R + shiftⱼ."""
    from tdcheck.theory.exact.integrals import kernel_weights

    bounds = [kernel_weights(reward, shift, support) for shift in shifts]
    cdfs = [*(list(accumulate(low for low, _ in row)) for row in bounds), [_ZERO] * len(support)]
    terms = [
        (i, j, left[i] - right[i])
        for j, (left, right) in enumerate(pairwise(cdfs), len(support) - len(shifts))
        for i in range(len(support) - 1)
        if left[i] > right[i]
    ]
    return Block(terms, 2 * sum((high - low for row in bounds for low, high in row), _ZERO))

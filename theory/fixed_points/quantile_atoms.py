"""The quantile operator of a chain with discrete rewards, on arrays, and its fixed points.

A state's target is a list of atoms r + γθⱼ(x′). Their locations are floats, or the ranks of exact
values, but their masses and the levels are always integers, so a tie with a level is never missed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from math import lcm
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tdcheck.theory.errors import LimitError
from tdcheck.theory.model import Model, Outcome

Array: TypeAlias = NDArray[Any]
Side: TypeAlias = Literal["lower", "upper", "least", "greatest"]
"""The lower or the upper quantile at each level, or else the least or the greatest atom."""

ROUNDING = 2.0**-50
"""Bounds the error of r + γθ − θ′ in floats, relative to the largest |r| plus the largest |θ|."""


class _SameWidth(NamedTuple):
    """The states that have one number of outcomes. Their atoms are numbered from `first` on."""

    states: Array
    first: int
    masses: Array
    """[state, outcome]: the probabilities, times the state's common denominator."""


def integer_masses(laws: Sequence[Sequence[Outcome]], m: int) -> Array:
    """Each law times its common denominator, as Python integers if sums might overflow."""
    rows = []
    for law in laws:
        whole = lcm(*(o.probability.denominator for o in law))
        rows.append([p.numerator * (whole // p.denominator) for p, _, _ in law])
    return np.array(rows, dtype=np.int64 if 4 * m * max(map(sum, rows)) < 2**63 else object)


def by_width(chain: Model) -> list[list[int]]:
    """The states, in groups with the same number of outcomes."""
    groups = defaultdict(list)
    for x, law in enumerate(chain.outcomes):
        groups[len(law)].append(x)
    return list(groups.values())


def require_floats(chain: Model, reward: Fraction | float) -> None:
    """Refuse a chain whose returns could overflow, given the size of its largest reward."""
    steps = len(chain.states) if chain.discount == 1 else 1 / (1 - chain.discount)
    if Fraction(reward) * steps > 10**290:
        raise LimitError(f"the returns of {chain.name} may pass 1e290; scale its rewards down")


def padded(tables: Array) -> Array:
    """[..., state, m] with one more row, of zeros, for the end of an episode."""
    return np.concatenate([tables, np.zeros_like(tables[..., :1, :])], axis=-2)


def _outside(tables: Array, lower: Array, upper: Array) -> Array:
    """How far the worst location of each row is from its interval."""
    return np.asarray(np.abs(np.clip(tables, lower, upper) - tables).max(axis=-1))


class Atoms:
    """A chain laid out for m quantiles. Atom o·m + j is that of outcome o and location j."""

    def __init__(self, chain: Model, m: int) -> None:
        self.m, self.discount, self.size = m, chain.discount, len(chain.states)
        self.blocks: list[_SameWidth] = []
        outcomes: list[Outcome] = []
        for states in by_width(chain):
            laws = [chain.outcomes[x] for x in states]
            self.blocks.append(
                _SameWidth(np.array(states), m * len(outcomes), integer_masses(laws, m))
            )
            outcomes.extend(o for law in laws for o in law)
        kinds: dict[Any, int] = {}
        self.kind = np.array([kinds.setdefault(o.reward, len(kinds)) for o in outcomes])
        self.rewards: list[Fraction] = list(kinds)
        require_floats(chain, max(map(abs, self.rewards)))
        self.reward = np.array(self.rewards, dtype=float)[self.kind]
        self.next = np.array([self.size if o.next is None else o.next for o in outcomes])
        self.cost = m * len(outcomes)

    def targets(self, tables: Array) -> Array:
        """Every atom's location, [..., atom], for tables [..., state, m]."""
        z: Array = (float(self.discount) * padded(tables))[..., self.next, :]
        z += self.reward[:, None]
        return z.reshape(*tables.shape[:-2], -1)

    def slack(self, tables: Array) -> Array:
        """A bound on the rounding error in each table's residuals."""
        size: Array = np.abs(self.reward).max() + np.abs(tables).max(axis=(-2, -1))
        return ROUNDING * size + np.finfo(float).tiny

    def intervals(self, tables: Array) -> tuple[Array, Array]:
        """The least and the greatest quantiles of each table's targets."""
        lower, upper = np.empty_like(tables), np.empty_like(tables)
        for block, z in self._rows(self.targets(tables)):
            lower[..., block.states, :], upper[..., block.states, :] = self._ends(block.masses, z)
        return lower, upper

    def residuals(self, tables: Array) -> tuple[Array, Array]:
        """Bounds on ρ, [table, state]."""
        return self._bounds(_outside(tables, *self.intervals(tables)), tables)

    def largest_residuals(self, tables: Array) -> tuple[Array, Array]:
        """The largest of `residuals`, [table, 1]. Only states that may hold it are sorted.

        A quantile lies between the least and the greatest atom, which bounds a state's ρ. The
        bound is computed as ρ is, and rounding is monotone, so no float changes.
        """
        gamma, whole, rho = float(self.discount), padded(tables), np.zeros(len(tables))
        low, high = whole.min(axis=-1), whole.max(axis=-1)
        for block in self.blocks:
            outcomes = block.first // self.m + np.arange(block.masses.size)
            ahead, reward = (
                a[outcomes].reshape(block.masses.shape) for a in (self.next, self.reward)
            )
            down = high[:, block.states] - (gamma * low[:, ahead.T] + reward.T).min(axis=1)
            up = (gamma * high[:, ahead.T] + reward.T).max(axis=1) - low[:, block.states]
            bound = np.maximum(down, up)
            likeliest = np.arange(len(block.states)) == bound.argmax(axis=1)[:, None]
            for turn in likeliest, ~likeliest:
                table, x = np.nonzero(turn & (bound > rho[:, None]))
                z = gamma * whole[table[:, None], ahead[x]] + reward[x, :, None]
                ends = self._ends(block.masses[x], z.reshape(len(x), self.m * len(ahead[0])))
                np.maximum.at(rho, table, _outside(tables[table, block.states[x]], *ends))
        return self._bounds(rho[:, None], tables)

    def _bounds(self, rho: Array, tables: Array) -> tuple[Array, Array]:
        slack = self.slack(tables)[..., None]
        return np.maximum(rho - slack, 0), rho + slack

    def _ends(self, masses: Array, z: Array) -> tuple[Array, Array]:
        """The least and the greatest quantiles of the atoms z, [..., state, atom]."""
        order = np.argsort(z)
        ordered, below = np.take_along_axis(z, order, -1).ravel(), self._below(masses, order)
        return ordered[self._places(below, "lower")], ordered[self._places(below, "upper")]

    def _rows(self, z: Array) -> Iterator[tuple[_SameWidth, Array]]:
        for block in self.blocks:
            part = z[..., block.first : block.first + self.m * block.masses.size]
            yield block, part.reshape(*z.shape[:-1], len(block.states), -1)

    def _below(self, masses: Array, order: Array) -> Array:
        """The mass up to and including each atom, in that order."""
        firsts = masses.shape[1] * np.arange(len(masses))[:, None]
        return np.cumsum(masses.take(firsts + order // self.m), axis=-1)

    def _places(self, below: Array, side: Side) -> Array:
        """Where each level falls, [..., state, m], as indices into `below.ravel()`."""
        if side in ("least", "greatest"):
            places = np.arange(below.size).reshape(below.shape)
            return places[..., [0 if side == "least" else -1] * self.m]
        whole = below[..., -1:] // self.m  # In these units, level i is (i − 1/2)·whole.
        passed = np.asarray((2 * below + (whole - (side == "upper"))) // (2 * whole), np.int64)
        passed += self.m * np.arange(whole.size).reshape(whole.shape)
        # A level's place is the number of atoms, in this row and earlier ones, that fall short.
        short = np.cumsum(np.bincount(passed.ravel())[:-1])
        return short.reshape(*below.shape[:-1], self.m)

    def prefixes(self, z: Array, side: Side) -> list[tuple[Array, Array]]:
        """For each block, its atoms in increasing order, and where each level falls among them."""
        found = []
        for block, rows in self._rows(z):
            order = np.argsort(rows)
            places = self._places(self._below(block.masses, order), side)
            order += block.first + np.arange(0, order.size, order.shape[1])[:, None]
            found.append((order, places))
        return found

    def last(self, prefixes: list[tuple[Array, Array]], z: Array | None = None) -> Array:
        """The last atom of each prefix, [state, m], or else the greatest at new locations z."""
        chosen = np.empty((self.size, self.m), dtype=np.int64)
        for block, (order, places) in zip(self.blocks, prefixes, strict=True):
            if z is not None:
                rows = z[order]
                records = np.flatnonzero(rows == np.maximum.accumulate(rows, axis=1))
                places = records[np.searchsorted(records, places, side="right") - 1]
            chosen[block.states] = order.ravel()[places]
        return chosen

    def links(self, chosen: Array) -> tuple[Array, Array]:
        """The outcome and the location that each location follows, both flat."""
        outcome, j = np.divmod(chosen.ravel(), self.m)
        return outcome, self.next[outcome] * self.m + j

    def evaluate(self, chosen: Array) -> Array:
        """The table in which each location equals its chosen atom, by doubling the paths."""
        outcome, link = self.links(chosen)
        total = np.append(self.reward[outcome], np.zeros(self.m))
        link = np.append(link, np.full(self.m, len(link)))
        for doublings in range(64):
            factor = float(self.discount) ** 2**doublings
            if factor < 2.0**-60 or link.min() >= chosen.size:
                break
            total += factor * total[link]
            link = link[link]
        return total[: chosen.size].reshape(chosen.shape)


def settle(atoms: Atoms, chosen: Array, side: Side, locate: Callable[[Array], Array]) -> Array:
    """Strategy iteration: the atom that each location of the fixed point sits on.

    A quantile is the least, over sets of atoms with enough mass, of the set's greatest atom. So
    the fixed point is the value of a game. One player picks the sets; the other's best reply is
    found by policy iteration; and each round lowers the table. `locate` solves for the table of
    a choice, and returns the atoms' locations, or their ranks.
    """
    z = locate(chosen)
    exact, seen = z.dtype.kind == "i", set()

    def noise() -> float:
        return 0 if exact else 16 * ROUNDING * (np.abs(z).max() + np.abs(atoms.reward).max())

    while True:
        prefixes = atoms.prefixes(z, side)
        quantiles = atoms.last(prefixes)
        if np.abs(z[quantiles] - z[chosen]).max() <= noise():
            return chosen
        chosen, replied = quantiles, False
        while not replied:
            mark = hash(chosen.tobytes()), hash(quantiles.tobytes())
            if mark in seen and not exact:
                return chosen  # Rounding has led the search in a circle.
            seen.add(mark)
            z = locate(chosen)
            replies = atoms.last(prefixes, z)
            gains = z[replies] - z[chosen] > noise()
            chosen, replied = np.where(gains, replies, chosen), not gains.any()


def search(atoms: Atoms, side: Side, start: Array | None = None) -> Array:
    """The atom that each location of the fixed point sits on, as far as floats can tell."""
    table = np.zeros((atoms.size, atoms.m)) if start is None else atoms.evaluate(start)
    # A few sweeps of the operator cost less than the rounds of the game that they save.
    for _ in range(int(3 / max(1 - atoms.discount, Fraction(3, 100)))):
        z = atoms.targets(table)
        chosen = atoms.last(atoms.prefixes(z, side))
        if np.array_equal(table, z[chosen]):
            break
        table = z[chosen]
    return settle(atoms, chosen, side, lambda choice: atoms.targets(atoms.evaluate(choice)))


def float_end(atoms: Atoms, side: Side, chosen: Array) -> tuple[Array, Fraction]:
    """The table of a choice, and a bound on how far the operator moves it."""
    table = atoms.evaluate(chosen)
    z = atoms.targets(table)
    moved = np.abs(z[atoms.last(atoms.prefixes(z, side))] - table).max()
    return table, Fraction(float(moved)) + Fraction(float(atoms.slack(table)))

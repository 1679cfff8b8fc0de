"""A reading is one account of what a script computes. This gives its targets, by `theory`.

The bounds rest on the fact that audits use: if no term of a sum passes through more than k
roundings, the error is at most k·ε·S, where S is the sum of the terms' magnitudes. Here ε is that
of single precision, which leaves ample room for our own arithmetic in double.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from tdcheck.checks.agents.bootstraps import Bootstrap
from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.rows import EPS, WINDOW, Rows
from tdcheck.theory.operators.returns import traced_returns


class Term(NamedTuple):
    """A number for each row that joins the next value, times a weight that a group shares."""

    name: str
    groups: Literal["update", "episode", "run"]
    weight: str | None = None
    """A variable of the script that holds the weight. Otherwise it is read off each group."""


@dataclass(frozen=True)
class Reading:
    bootstrap: Bootstrap
    discount: float
    n: int | None = 1
    """None for a λ-return, which runs to the end of the episode or the rollout."""
    lam: float = 1.0
    scale: float = 1.0
    shift: float = 0.0
    squash: Literal["", "clip", "sign"] = ""
    """What the script does to a reward before it scales and shifts it."""
    term: Term | None = None
    support: tuple[float, float] | None = None
    kappa: float | None = None
    fault: str | None = None
    """Set if this is the reading of a wrong formula."""
    last_discount: float | None = None
    """What multiplies the next value, if that is wrongly not γⁿ."""
    own: float = 0.0
    """The weight, which should be 0, of the prediction in its own target."""

    @property
    def faulty(self) -> str | None:
        return self.fault or self.bootstrap.fault

    def corrected(self, bootstrap: Bootstrap) -> "Reading":
        right = replace(self, bootstrap=bootstrap, fault=None, last_discount=None, own=0.0)
        scale = 1.0 if self.fault == "discounted-reward" else self.scale
        return replace(right, discount=min(abs(self.discount), 1), scale=scale)


class Span(NamedTuple):
    """For each row, how many steps its target covers, and the value that follows the last."""

    length: Array
    tail: Array
    alive: Array
    """False where no value follows."""


def lengths(rows: Rows, n: int | None) -> Array:
    """A window stops with its episode, and at the newest step that there was."""
    stored = rows.rollout if n is None else rows.age
    if rows.experience.world.fixed:  # The row may be of any visit to its state.
        stored = WINDOW
    return np.minimum(np.minimum(stored, rows.left) + 1, n or WINDOW)


def span(rows: Rows, reading: Reading, length: Array | None = None) -> Span:
    length = lengths(rows, reading.n) if length is None else length
    tail = value(rows, reading, length - 1)
    return Span(length, tail, ~rows.experience.terminated[rows.step + length - 1])


def to_next_target(rows: Rows, reading: Reading) -> Span:
    """One step of a λ-return, which then takes the target that the script gave the next step."""
    one = np.ones(len(rows), int)
    known = value(rows, reading, one - 1) if reading.lam != 1 else 0
    return Span(one, (1 - reading.lam) * known + reading.lam * rows.following, one > 0)


def value(rows: Rows, reading: Reading, column: Array) -> Array:
    found = reading.bootstrap.value(rows, column, reading.discount)
    return found + rows.offset if reading.term and "offset" in rows.each else found


def rewards(rows: Rows, reading: Reading, k: int) -> Array:
    reward = rows.experience.reward[rows.later(k)]
    if reading.squash:
        reward = np.sign(reward) if reading.squash == "sign" else np.clip(reward, -1, 1)
    return reading.scale * reward + reading.shift


def returns(rows: Rows, reading: Reading, along: Span) -> tuple[Array, Array]:
    """The λ-return along each span, and its bound. With λ = 1 it is the n-step return.

    As a sum of TD errors it has weights of at most 1 on m rewards and 2m values, and each step
    back rounds a term 8 more times. The scale includes the prediction, from which the gradient is
    a difference, and a unit for the network's own rounding, which changes with the batch.
    """
    steps = range(int(along.length.max(initial=1)))
    earned, values, discounts, traces = [], [], [], []
    for k in steps:
        inner, last = k < along.length - 1, (k == along.length - 1) & along.alive
        known = value(rows, reading, np.full(len(rows), k)) if reading.lam != 1 else 0
        values.append(np.where(inner, known, np.where(last, along.tail, 0)))
        earned.append(np.where(k < along.length, rewards(rows, reading, k), 0))
        discounts.append(np.where(inner | last, reading.discount, 0))
        if reading.last_discount is not None:
            discounts[-1] = np.where(
                last, reading.last_discount / reading.discount**k, discounts[-1]
            )
        traces.append(np.where(inner, reading.lam, 0))
    found = traced_returns(earned, discounts, values, values, traces)[0]
    scale = np.abs(earned).sum(0) + 2 * np.abs(values).sum(0) + 1
    if rows.prediction.ndim == 1:
        found, scale = found + reading.own * rows.prediction, scale + np.abs(rows.prediction)
    return found, rounding(along.length, scale)


def rounding(length: Array, scale: Array) -> Array:
    """How far rounding may move a return over so many steps, whose terms add up to `scale`."""
    return (8 * length + 12) * EPS * scale


def groups(rows: Rows, term: Term) -> Array:
    if term.groups == "episode":
        return rows.step - rows.experience.number[rows.step]
    return rows.update if term.groups == "update" else np.zeros(len(rows), int)


def with_term(rows: Rows, reading: Reading) -> Rows:
    """Rows with the term's `weight`, its `offset` to the next value, and more `slack`.

    A group's weight is that of its middle row, so it needs three. Smaller groups are dropped.
    """
    term = reading.term
    if term is None:
        return rows
    factor = rows.terms[term.name]
    if term.weight:
        return rows.adding(weight=rows.terms[term.weight], offset=rows.terms[term.weight] * factor)
    along = span(rows, replace(reading, term=None))
    without, bound = returns(rows, reading, along)
    lever = reading.discount**along.length * factor
    with np.errstate(all="ignore"):
        weights, errors = (rows.target - without) / lever, (bound + rows.slack) / np.abs(lever)
    group = np.unique(groups(rows, term), return_inverse=True)[1]
    usable = np.flatnonzero(np.isfinite(weights) & (along.length <= rows.left))
    usable = usable[np.lexsort((weights[usable], group[usable]))]
    counts = np.bincount(group[usable], minlength=group.max(initial=0) + 1)
    kept = np.flatnonzero(counts[group] >= 3)
    middle = usable[(np.cumsum(counts) - counts + counts // 2)[group[kept]]]
    rows, factor = rows.take(kept), factor[kept]
    slack = rows.slack + np.nan_to_num(errors[middle] * np.abs(lever[kept]))
    rows = rows.adding(weight_bound=errors[middle])
    return rows.adding(weight=weights[middle], offset=weights[middle] * factor, slack=slack)


def plain(rows: Rows, n: int | None) -> Array:
    """The rows on which no fault at an episode's edge, or at a buffer's, has any bearing.

    Those with an unusual reward are left out too.
    """
    length = n or 1
    inner = (rows.left >= length) & ((rows.age if n else rows.rollout) >= length - 1)
    clear = inner & (rows.left > length) & (rows.experience.number[rows.step] > 0)
    if n is None:
        inner, clear = inner & (rows.rollout > 0), clear & (rows.rollout > 0)
    settled = clear & (rows.age >= length)
    chosen = next((mask for mask in (settled, clear) if mask.sum() >= 20), inner)
    return chosen & ~unusual(rows, lengths(rows, length))


def unusual(rows: Rows, length: Array) -> Array:
    """The rows that cover a reward which scripts often treat apart: 0, or beyond ±1."""
    reward = rows.experience.reward
    count = np.concatenate([[0], np.cumsum((reward == 0) | (np.abs(reward) > 1))])
    return count[rows.step + length] > count[rows.step]

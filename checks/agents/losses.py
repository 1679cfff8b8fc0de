"""For each kind of loss: what a reading expects of a row, and what its gradient shows."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from tdcheck.checks.agents import targets
from tdcheck.checks.agents.bootstraps import probabilities
from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.rows import EPS, Rows
from tdcheck.checks.agents.targets import Reading, Span
from tdcheck.theory.operators import categorical, losses, quantile

GUARD = 1e-5
"""The most that may be added to a probability, or be its floor, to keep it from 0."""
LEVELS: dict[str, Callable[[int], Array]] = {
    "levels-reversed": lambda n: 1 - (np.arange(n)[:, None] + 0.5) / n,
    "levels-on-targets": lambda n: (np.arange(n)[None] + 0.5) / n,
    "levels-too-low": lambda n: np.arange(n)[:, None] / n,
    "levels-too-high": lambda n: np.arange(1, n + 1)[:, None] / n,
    "levels-spread": lambda n: np.linspace(0, 1, n)[:, None],
}
PROJECTIONS = ("lost-mass", "overwritten-mass")


class Comparison(NamedTuple):
    """Arrays with one line for each row, and one number in it unless the head gives a law."""

    expected: Array
    actual: Array
    bound: Array
    fits: Array


def compare(rows: Rows, reading: Reading, along: Span | None = None) -> Comparison:
    along = along or targets.span(rows, reading)
    with np.errstate(all="ignore"):
        if reading.support:
            return _cross_entropy(rows, reading, along)
        return (
            _values(rows, reading, along)
            if reading.kappa is None
            else _quantiles(rows, reading, along)
        )


def _values(rows: Rows, reading: Reading, along: Span) -> Comparison:
    """Where Huber's loss is linear, the gradient shows only on which side the target lies."""
    expected, bound = targets.returns(rows, reading, along)
    bound = bound + rows.slack
    same_side = (rows.prediction - expected) * rows.gradient > 0
    fits = np.where(np.isnan(rows.target), same_side, np.abs(rows.target - expected) <= bound)
    return Comparison(expected[:, None], rows.target[:, None], bound[:, None], fits)


def _shift_and_scale(rows: Rows, reading: Reading, along: Span) -> tuple[Array, Array]:
    """The R and Γ of R + Γ·Z."""
    earned, _ = targets.returns(rows, reading, along._replace(tail=0))
    discount = reading.last_discount or reading.discount**along.length
    return earned[:, None], np.where(along.alive, discount, 0)[:, None]


def _are_logarithms(values: Array) -> bool:
    """Whether the exponentials of each row add up to 1, as logits need not.

    A softmax over N atoms rounds a mass N + 2 times. Its logarithm l is then off by 2ε|l| more,
    and Σ p·|l| is at most log N, which is below N. Each mass may also have a guard.
    """
    size = values.shape[1]
    return bool((np.abs(logsumexp(values, axis=1)) <= (3 * size + 2) * EPS + size * GUARD).all())


def target_masses(rows: Rows) -> tuple[Array, Array]:
    """The predicted probabilities p, and the target m that a cross-entropy's gradient implies.

    With a weight c, that gradient is −c·m/p in probabilities, and −c·m in their logarithms. In
    logits it is c(p − m), and the Hessian c(diag p − ppᵀ) gives c.
    """
    values = rows.prediction
    if probabilities(values) is values:
        p, masses = values, -rows.gradient * values
    elif not rows.second.any() and _are_logarithms(values):
        p, masses = np.exp(values), -rows.gradient
    else:
        p = softmax(values, axis=1)
        bent = p * (rows.direction - (p * rows.direction).sum(1, keepdims=True))
        weight = (rows.second * bent).sum(1) / (bent * bent).sum(1)
        masses = p - rows.gradient / weight[:, None]
    return p, masses / masses.sum(1, keepdims=True)


def _wrongly_projected(places: Array, masses: Array, fault: str) -> Array:
    size = len(masses)
    places = np.clip(places, 0, size - 1)
    below = np.floor(places + 1e-5).astype(int)
    share, row = np.maximum(places - below, 0), np.zeros((2, size + 1))
    if fault == "lost-mass":
        kept = masses * (share > 1e-5)
        np.add.at(row, (0, below), kept * (1 - share))
        np.add.at(row, (1, below + 1), kept * share)
    else:
        top = below == size - 1
        below, share = below - top, np.where(top, 1, share)
        row[0, below], row[1, below + 1] = masses * (1 - share), masses * share
    return row.sum(0)[:size]


def _cross_entropy(rows: Rows, reading: Reading, along: Span) -> Comparison:
    """Places are counted in atoms. A place is off by at most 16 roundings at its own scale, and
    that share of its mass then goes to a neighbour."""
    assert reading.support
    (low, high), size = reading.support, rows.prediction.shape[1]
    gap, atoms = (high - low) / (size - 1), list(range(size))
    earned, discount = _shift_and_scale(rows, reading, along)
    places = (earned + discount * np.linspace(low, high, size) - low) / gap
    masses = np.where(along.alive[:, None], along.tail, 1.0)
    expected = np.full(places.shape, np.nan)
    for i in np.flatnonzero(np.isfinite(places + masses).all(1)):
        if reading.fault in PROJECTIONS:
            expected[i] = _wrongly_projected(places[i], masses[i], reading.fault)
        elif along.alive[i]:
            particles = zip(places[i].tolist(), masses[i].tolist(), strict=True)
            expected[i] = categorical.project(particles, atoms)
        else:
            expected[i] = categorical.project([(places[i, 0], 1.0)], atoms)
    expected /= expected.sum(1, keepdims=True)
    p, actual = target_masses(rows)
    padded = np.pad(expected, ((0, 0), (1, 1)))
    near = expected + padded[:, 2:] + padded[:, :-2] + p
    rounding = 16 * EPS * (size + (abs(low) + np.abs(earned)) / gap) * near
    guarded = expected * np.minimum(1, GUARD / p)
    bound = rounding + guarded + 4 * (expected + p) * guarded.sum(1, keepdims=True)
    return Comparison(expected, actual, bound, (np.abs(expected - actual) <= bound).all(1))


def _quantiles(rows: Rows, reading: Reading, along: Span) -> Comparison:
    """The gradient is compared up to the row's weight, so in the root mean square.

    Each number is a mean of N terms, which is N + 16 roundings at the scale of the errors. Without
    Huber's square, a target within that distance of a quantile may count on either side.
    """
    earned, discount = _shift_and_scale(rows, reading, along)
    samples = earned + discount * np.where(along.alive[:, None], along.tail, 0)
    size = samples.shape[1]
    scale = np.abs(samples).max(1) + np.abs(rows.prediction).max(1) + 1
    bound = (size + 8 * along.length + 8) * EPS * scale
    levels = np.array(quantile.levels(size), float)[:, None]
    if reading.fault in LEVELS:
        levels = LEVELS[reading.fault](size)
    expected = np.zeros(samples.shape)
    for i in range(len(rows)):
        errors = rows.prediction[i, :, None] - samples[i]
        if reading.kappa:
            pulls = np.clip(errors, -reading.kappa, reading.kappa)
        else:
            pulls = np.sign(errors)
            bound[i] += np.count_nonzero(np.abs(errors) <= 16 * EPS * scale[i]) / size
        expected[i] = (np.maximum(pulls, 0) - levels * np.abs(pulls)).mean(1)
    length = np.linalg.norm(expected, axis=1) / np.linalg.norm(rows.gradient, axis=1)
    actual = rows.gradient * length[:, None]
    fits = np.sqrt(((actual - expected) ** 2).mean(1)) <= 2 * bound
    return Comparison(expected, actual, np.repeat(2 * bound[:, None], size, 1), fits)


def exact_quantile_gradient(row: Rows, reading: Reading, along: Span) -> Array:
    """What `_quantiles` expects of one row, in rationals by `theory`, which is far slower."""
    assert reading.kappa is not None
    earned, discount = (Fraction(x.item()) for x in _shift_and_scale(row, reading, along))
    samples = [earned + discount * Fraction(z) for z in np.where(along.alive, along.tail[0], 0)]
    locations = [Fraction(theta) for theta in row.prediction[0]]
    levels, kappa = quantile.levels(len(locations)), Fraction(reading.kappa)
    return np.array(
        losses.quantile_huber(locations, levels, samples, kappa, derivative=True), float
    )

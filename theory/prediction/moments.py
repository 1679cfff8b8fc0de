"""The mean and covariance of the error, followed on a geometric grid of times.

Over a stretch of the grid one update is taken to be e ← e + shift + M(e − mean) + noise, with fixed
coefficients. A stretch has 2ʲ updates, so it is crossed by doubling: nothing is diagonalised.
"""

from collections.abc import Iterator
from itertools import count
from math import floor, inf, log, log2
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, block_diag, solve_triangular

from tdcheck.theory.prediction import gains
from tdcheck.theory.prediction.recursions import Array, Local, Recursion, independent, require_size
from tdcheck.theory.schedules.grammar import Schedule

VANISHED, DIVERGED = 1e-14, 1e12
"""The grid ends when the error is this multiple of its first size."""
CHANGE, EXTRA_STRETCHES = 2.5, 100
"""With one stretch to a doubling of time: the most that log E‖e‖² should change in a stretch, and
how many may be shortened to see to it.
"""
SURPRISE = 0.03
"""The share of the error by which a stretch should at most miss a change of slope."""


class Moments(NamedTuple):
    """The error after `step` updates."""

    step: int
    mean: Array
    covariance: Array
    counts: Array
    """The mean number of visits to each row."""
    travel: Array
    """The mean sum of each row's step sizes."""
    local: Local
    """The update, as it was at the start of the last stretch."""
    head_start: Array
    """The initial value less the mean target, in rows that are still `gains.EARLY`, and else 0.
    The weight left on it depends on the row's count, and `covariance` leaves out that spread.
    """
    diverged: bool
    stretches: int
    """How many were crossed to get here."""


class _Update(NamedTuple):
    shift: Array
    matrix: Array
    noise: Array


def follow(
    recursion: Recursion, schedule: Schedule, density: int, coarse_from: float = inf
) -> Iterator[Moments]:
    """The moments from the first update on, `density` times for each doubling of time.

    After `coarse_from` updates the density is 1. It ends only if the error vanishes or diverges.
    """
    size, rows, width = len(recursion.initial), recursion.rows, recursion.width
    total, average = recursion.numbers, recursion.average
    require_size(total)
    period = rows if recursion.order == "in turn" else 1
    counted = recursion.mixes and recursion.order == "random" and "k" not in schedule.variables
    survivals = gains.survivals(schedule) if counted else None
    mean, covariance = np.resize(recursion.initial, total), np.zeros((total, total))
    counts, travel, kept = np.zeros(rows), np.zeros(rows), np.full(size, float(counted))
    steps = np.full(size, gains.step_sizes(schedule, 0.0, 0.0))
    time, length, extra = 0, 1, EXTRA_STRETCHES * density
    first, unit = float(mean @ mean), 0.0
    local = recursion.near(mean[:size], covariance[:size, :size], steps, counts)
    # Where the update is not affine, a small slip in one stretch changes the next one's slope.
    widest = 1 / 8 if recursion.approximation else 1
    for stretch in count(1):
        old_mean, old_covariance = mean[:size], covariance[:size, :size]
        shares = local.visits.shares
        if recursion.order == "random":
            gain = gains.at_random(schedule, time, length, counts, shares)
            # A bias that noise causes must not count as noise again, or the two feed each other.
            unbiased = np.clip(local.drift - local.bias, *np.sort([0 * kept, local.drift], axis=0))
            unexplained = unbiased + kept * (recursion.initial - old_mean - local.drift)
            update = _at_random(local, gain, old_covariance, unexplained)
            visits = length * shares
        else:
            gain = gains.in_turn(schedule, time, length, rows, period)
            update = _sweep(local, gain, period)
            visits = np.full(rows, float(length))
        counts, travel = counts + visits, travel + visits * gain.mean
        steps = np.repeat(gain.mean, width)
        if average:
            scale = np.repeat([1, time / (time + length)], size)
            mean, covariance = mean * scale, covariance * np.outer(scale, scale)
            update = _with_average(update, old_mean, time + length)
        with np.errstate(all="ignore"):
            shift, carried, added = _cross(update, covariance, length, gain.fall, widest)
            covariance = carried + added
        mean, time = mean + shift, time + length

        head_start = np.zeros(size)
        if survivals is not None and (early := counts < gains.EARLY).any():
            # Steps in n remove the initial value faster than their mean over the counts does.
            target = mean[:size] + local.drift + local.slope @ shift[:size]
            head_start = np.repeat(early, width) * (recursion.initial - target)
            assumed = kept * np.repeat((1 - shares * gain.mean) ** length, width)
            kept = np.repeat(early * (gains.count_law(time, counts) @ survivals), width)
            mean[:size] += (kept - assumed) * head_start
        else:
            kept = np.zeros(size)

        before, now = _square(old_mean, old_covariance), _square(mean[:size], covariance)
        first = first or now
        unit = unit or max(first, local.noise.trace())  # A run may start at its limit.
        diverged = not now <= DIVERGED**2 * unit
        shown = mean[-size:], covariance[-size:, -size:]
        head_start = np.zeros(size) if average else head_start
        yield Moments(time * period, *shown, counts, travel, local, head_start, diverged, stretch)
        if diverged or _square(*shown) < VANISHED**2 * first:
            return
        if time * period >= coarse_from:
            density, extra = 1, min(extra, EXTRA_STRETCHES // 4)
        longest = max(time / density, 1)
        change = abs(log(now / before)) if min(now, before) > VANISHED**2 * first else 0
        wanted = length * min(2, CHANGE / density / max(change, 1e-9))
        # Noise that feeds on the error lags by a stretch, which must not forget its own start.
        if now > 1.01 * before and 10 * carried.trace() < added.trace():
            wanted = min(wanted, length / 2)
        foreseen = local.drift + local.slope @ (mean[:size] - old_mean)
        local = recursion.near(mean[:size], covariance[:size, :size], steps, counts)
        # The move that the last slope failed to foresee, as when a maximum changes hands.
        missed = np.minimum(np.repeat(visits * gain.mean, width), 1) * (local.drift - foreseen)
        if (surprise := np.abs(missed).max()) > VANISHED * unit**0.5:
            largest = (mean**2 + np.abs(covariance.diagonal()))[:size].max() ** 0.5
            wanted = min(wanted, length * SURPRISE * largest / surprise)
        if wanted < longest / 2 and extra > 0:
            longest, extra = max(wanted, 1), extra - 1
        length = 2 ** floor(log2(longest))


def _square(mean: Array, covariance: Array) -> float:
    """E‖e‖²."""
    with np.errstate(all="ignore"):
        return float(mean @ mean + np.abs(covariance.diagonal()[: len(mean)]).sum())


def _noise_scale(local: Local, gain: gains.Gains, width: int) -> Array:
    """A large step forgets a visit's noise before all the visits that repeat it have come."""
    alpha, repeats = np.minimum(gain.mean, 1), local.repeats
    remembered = repeats * (1 - alpha) / (1 + repeats * alpha)
    scale = gain.root_mean_square * np.sqrt((1 + 2 * remembered) / (1 + 2 * repeats))
    return np.repeat(scale, width)


def _at_random(local: Local, gain: gains.Gains, covariance: Array, drift: Array) -> _Update:
    """One update. Which row it visits is a noise too, in proportion to that row's `drift`."""
    shares, width = local.visits.shares, len(drift) // len(gain.mean)
    row = np.repeat(np.arange(len(shares)), width)

    def by_number(of_rows: Array) -> Array:
        return of_rows.repeat(width, axis=1).repeat(width, axis=0)

    timing = by_number(local.visits.covariance) * np.outer(drift, drift)
    timing += by_number(independent(shares).covariance) * _transformed(covariance, local.slope)
    pace, steps = (shares * gain.mean)[row], gain.root_mean_square[row]
    scale = _noise_scale(local, gain, width)
    noise = local.noise * np.outer(scale, scale) + timing * np.outer(steps, steps)
    return _Update(pace * local.drift, pace[:, None] * local.slope, noise)


def _sweep(local: Local, gain: gains.Gains, period: int) -> _Update:
    """One visit to each row. If they take turns, each sees the moves of those before it."""
    width = len(local.drift) // len(gain.mean)
    row = np.repeat(np.arange(len(gain.mean)), width)
    steps = gain.mean[row]
    matrix = steps[:, None] * local.slope
    scale = gain.root_mean_square[row] / np.sqrt(local.visits.shares[row])
    noise = local.noise * np.outer(scale, scale)
    if period == 1:
        return _Update(steps * local.drift, matrix, noise)
    identity = np.eye(len(row))
    onward = solve_triangular(identity - matrix * (row[:, None] > row), identity, lower=True)
    return _Update(onward @ (steps * local.drift), onward @ matrix, onward @ noise @ onward.T)


def _with_average(update: _Update, mean: Array, time: int) -> _Update:
    """Add a second half, to which each update adds its new error over `time`."""
    size = len(mean)
    both = np.vstack([np.eye(size), np.eye(size) / time])
    shift = both @ update.shift + np.concatenate([0 * mean, mean / time])
    matrix = block_diag(update.matrix, np.zeros((size, size)))
    matrix[size:, :size] = (np.eye(size) + update.matrix) / time
    return _Update(shift, matrix, both @ update.noise @ both.T)


def _cross(
    update: _Update, covariance: Array, length: int, fall: float, widest: float
) -> tuple[Array, ...]:
    """Over `length` updates, a power of 2: the mean's shift, what is left of the covariance, and
    what the noise adds to it.

    Older noise came with larger steps, so it weighs more, by exp(fall·age/length). The doubling
    starts from a span whose length times the norm of M is at most `widest`.
    """
    shift, matrix, noise = update
    span, reach, identity = length, np.abs(matrix).sum(axis=1).max(), np.eye(len(shift))
    while span > 1 and span * reach > min(widest, (length * reach) ** 0.5 / 4):
        span //= 2
    # The implicit midpoint rule for so few updates. The law that they settle at is kept exactly.
    middle = np.linalg.inv(identity - (span - 1) / 2 * matrix)
    change, shift = (span * matrix) @ middle, span * (middle @ shift)
    noise = span * _transformed(noise, middle)
    if fall:
        noise *= np.expm1(fall * span / length) / np.expm1(fall) * length / span
    power = identity + change
    while span < length:
        if np.abs(power).max() < 1e-8:  # The start is forgotten.
            return shift, 0 * covariance, noise
        noise += np.exp(fall * span / length) * _transformed(noise, power)
        shift += power @ shift
        change += power @ change  # Squaring `power` itself would round slow modes away.
        change[np.abs(change) < 1e-60] = 0  # Products of tiny floats are very slow.
        power, span = identity + change, 2 * span
    return shift, _transformed(covariance, power), noise


def _transformed(covariance: Array, matrix: Array) -> Array:
    """matrix·covariance·matrixᵀ, from one triangle of the covariance: a quarter less work."""
    triangle = covariance.copy()
    np.fill_diagonal(triangle, covariance.diagonal() / 2)
    half = matrix @ blas.dtrmm(1, triangle.T, matrix.T)
    return half + half.T

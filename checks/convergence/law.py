"""The part `law`: many short replicas match the exact mean and covariance of the iterates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from tdcheck.algorithms.compiled.learner import Learner
from tdcheck.algorithms.setups import reward_scale
from tdcheck.algorithms.steps import Array
from tdcheck.checks.bounds import mean_excess, mean_interval, rounding
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.convergence.moves import MAX_COEFFICIENTS, NoLaw, counts_at_random, moves_of
from tdcheck.checks.convergence.settings import largest_reward
from tdcheck.checks.pairings.coverage import place_name
from tdcheck.checks.results.records import Part, failed, not_applicable, passed
from tdcheck.theory import laws
from tdcheck.theory.rewards import mean as expectation
from tdcheck.theory.schedules.grammar import Schedule, parse, substituted

REPLICAS, STEPS = 8192, 256
MAX_TERMS, WORK, NUMBERS = 4_000_000, 10**8, 2**21
"""Terms in one step of the recursion; in all its steps; numbers in all the replicas' tables."""
MEAN_UP_TO, MEAN_COEFFICIENTS, MEAN_UPDATES = 2048, 10**6, 1024
"""Where the mean alone is tested: the most numbers, coefficients of the windows, and updates."""
EPISODE_STEPS = 3
"""A companion of Monte Carlo cuts its episodes here, so that they can be listed."""
PAIRS_UP_TO = 8
"""Larger tables have their variances tested, without the covariances."""
MOMENTS_UP_TO = 1e60
"""The test takes fourth powers, which floats hold for numbers between this and its inverse."""

MomentsByStep = dict[int, laws.Moments]


def check_law(
    job: Job, report: Any = None, *, stand_ins: bool = False
) -> tuple[Part, MomentsByStep]:
    """The verdict, and the exact moments at the checkpoints that were reached.

    With `stand_ins`, a companion is tested where the run's own law is out of reach, and the mean
    alone where the covariance is. The choice rests on no draw, and only one test is made.
    """
    companion, differences = _companion(job) if stand_ins else (job, "")
    try:
        moves, start = _moves(companion, stand_ins)
        if laws.cost(moves, job.numbers) <= MAX_TERMS:
            known, reach = _predicted(companion, moves, start)
            part = _check_moments(companion, known, reach, report)
        elif stand_ins:
            part, known = _check_mean(companion, moves, start, report), {}
        else:
            raise NoLaw("The table is too large for its covariance to be worked out.")
    except NoLaw as obstacle:
        return not_applicable(str(obstacle)), {}
    if companion is job:
        return part, known
    reason = f"On a companion run with {differences}: {part.reason[0].lower()}{part.reason[1:]}"
    return part.model_copy(update={"reason": reason}), {}


def _companion(job: Job) -> tuple[Job, str]:
    """The same update, with steps and draws whose law can be worked out, and how it differs."""
    setup, differences = job.setup, []
    if not job.pairing.affine:
        return job, ""
    overlapping = setup.source == "online" and setup.windowed
    if setup.source in ("prioritised", "synchronous") or overlapping:
        setup = replace(setup, source="iid")
        differences.append("independent draws")
    if setup.algorithm.episodic and not 0 < setup.horizon <= EPISODE_STEPS:
        setup = replace(setup, truncate=EPISODE_STEPS)
        differences.append(f"episodes cut after {EPISODE_STEPS} steps")
    if counts_at_random(setup):
        count = "k" if setup.counts_all else f"floor(k/{len(setup.rows)})"
        tree = substituted(setup.step_size.tree, "n", parse(count).tree)
        text = f"{setup.step_size} at n = {count}"
        setup = replace(setup, step_size=Schedule(text, tree, frozenset("k")))
        differences.append(f"steps in k (n = {count})")
    if not differences:
        return job, ""
    return replace(job, setup=setup, steps=_length(job)), " and ".join(differences)


def _length(job: Job) -> int:
    return min(job.steps, job.scaled(STEPS) * max(1, len(job.setup.rows) // 2))


def _moves(job: Job, stand_ins: bool) -> tuple[list[laws.Move], list[Fraction]]:
    large = job.numbers > MEAN_UP_TO if stand_ins else 3 * job.numbers**2 > MAX_TERMS
    if large and job.pairing.affine:
        raise NoLaw("The table is too large for its law to be worked out.")
    scale = max(reward_scale(job.setup.model), np.abs(job.engine.initial).max())
    if scale != 0 and not 1 / MOMENTS_UP_TO < scale < MOMENTS_UP_TO:
        raise NoLaw("The moments of numbers of this size are beyond the range of floats.")
    return moves_of(
        job.setup, job.pairing, most=MEAN_COEFFICIENTS if stand_ins else MAX_COEFFICIENTS
    )


def _plan(job: Job, last: int) -> tuple[list[float], set[int], list[float]]:
    """The initial stack, the steps at which to test, and the step sizes."""
    setup = job.setup
    sizes = [float(setup.step_size.bounds(k, k // len(setup.rows))[0]) for k in range(last)]
    steps = {step for step in job.checkpoints if step <= last} | {last}
    return np.ravel(Learner(job.engine).stack).tolist(), steps, sizes


def _replicas(job: Job, steps: Iterable[int], report: Any) -> Iterator[tuple[int, Array]]:
    """The flat stacks at each step. They come after the run's own, so they see other draws."""
    count = min(job.scaled(REPLICAS), NUMBERS // job.numbers)
    learner = Learner(job.engine, range(job.replicas, job.replicas + count), seed=job.seed)
    for step in sorted(steps):
        memory = learner.run(step, report).memory
        yield step, np.hstack([memory.tables.reshape(count, -1), memory.aux.reshape(count, -1)])


def _predicted(
    job: Job, moves: list[laws.Move], start: list[Fraction]
) -> tuple[MomentsByStep, list[float]]:
    initial, steps, sizes = _plan(job, min(_length(job), WORK // laws.cost(moves, job.numbers)))
    readers = laws.moments(moves, start, initial, sizes, float)
    known = {step: read() for step, read in enumerate(readers) if step in steps}
    if not all(np.isfinite(moments.covariance).all() for moments in known.values()):
        raise NoLaw("The exact variance is beyond the range of floats.")
    return known, _ranges(job, moves, max(map(abs, initial)), sizes)


def _check_moments(job: Job, known: MomentsByStep, reach: list[float], report: Any) -> Part:
    level = job.level / (4 * len(known))
    for step, tables in _replicas(job, known, report):
        if problem := _disagreement(job, tables, known[step], step, reach[step], level):
            return failed(f"After {step:,} updates, {problem}.")
    what = "mean" if np.isinf(reach[-1]) else "mean and covariance"
    return passed(f"{len(tables):,} replicas match the exact {what} up to update {step:,}.")


def _check_mean(job: Job, moves: list[laws.Move], start: list[Fraction], report: Any) -> Part:
    """By the empirical Bernstein inequality, which needs a range and no exact variance."""
    last = min(_length(job), MEAN_UPDATES)
    initial, steps, sizes = _plan(job, last)
    reach = _ranges(job, moves, max(map(abs, initial)), sizes)
    if not reach[-1] < MOMENTS_UP_TO:
        raise NoLaw("The table is too large for its covariance, and its numbers have no bound.")
    steps = set(sorted(steps)[:0:-2])
    known = {
        k: mean for k, mean in enumerate(laws.means(moves, start, initial, sizes)) if k in steps
    }
    level = job.level / (4 * len(steps) * job.numbers)
    for step, tables in _replicas(job, steps, report):
        drift, size = _rounding(job, step, reach[step])
        width = job.pairing.representation.largest_target() or 2 * reach[step]
        low, high = np.transpose([mean_interval(column, width, level) for column in tables.T])
        beyond = np.maximum(low - known[step], known[step] - high)
        if not beyond[i := int(np.argmax(beyond))] <= drift * size:
            return failed(f"After {step:,} updates, {_wrong_mean(job, tables, known[step], i)}.")
    return passed(
        f"{len(tables):,} replicas match the exact mean up to update {last:,}. The table is too "
        "large for its covariance to be tested."
    )


def _rounding(job: Job, step: int, size: float) -> tuple[float, float]:
    """The relative error of the moments and of the run, and the size of their terms."""
    setup, drift = job.setup, rounding(16 * (step + 1) * (job.numbers + 2))
    # Rewards that cancel, and a support that is narrow for its place, round by more than they show.
    rewards = max(abs(float(expectation(o.reward))) for law in setup.dynamics.outcomes for o in law)
    rewards *= setup.horizon or len(setup.rows)
    return job.pairing.representation.moment_rounding(drift, size, rewards)


def _name(job: Job, i: int) -> str:
    row, column = divmod(int(i), job.setup.width)
    return place_name(job.setup, divmod(row, len(job.setup.rows)), column)


def _wrong_mean(job: Job, tables: Array, mean: Array, i: int) -> str:
    return f"the mean of {_name(job, i)} is {tables[:, i].mean():.6g}, and should be {mean[i]:.6g}"


def _ranges(
    job: Job, moves: Sequence[laws.Move], first: float, sizes: Sequence[float]
) -> list[float]:
    """A sure bound on |U| after each update: a target is at most `gain`·|U| + `offset`."""
    setup, rows = job.setup, [row for move in moves for row in move.targets.values()]
    gain = float(max(sum(abs(a) for j, a in row.items() if j >= 0) for row in rows))
    offset = float(max(abs(row[-1]) for row in rows))
    if (largest := job.pairing.representation.largest_target()) is not None:
        gain, offset = 0, largest
    elif not setup.dynamics.is_discrete:
        reward = largest_reward(setup.dynamics)
        one_reward = not (setup.windowed or setup.behaviour or setup.algorithm.whole)
        offset = float(reward) if one_reward and reward is not None else np.inf
    bounds = [first]
    for alpha in sizes:
        moved = abs(1 - alpha) * bounds[-1] + alpha * (gain * bounds[-1] + offset)
        bounds.append(max(bounds[-1], moved) if np.isfinite(moved) else np.inf)
    return bounds


def _disagreement(
    job: Job, tables: Array, moments: laws.Moments, step: int, bound: float, level: float
) -> str | None:
    mean, covariance = moments
    drift, size = _rounding(job, step, np.sqrt(np.max(np.abs(np.diag(covariance)) + mean**2)))
    variance = np.maximum(np.diag(covariance), 0) + drift * size**2
    reach = bound + np.abs(mean)
    excess = mean_excess(tables, mean, variance, reach, level, drift * size)
    if excess[i := int(np.argmax(excess))] > 1:
        return _wrong_mean(job, tables, mean, i)
    if not bound < MOMENTS_UP_TO:
        return None
    # A product of two deviations has a variance of at most one's range² times the other's variance.
    everything = np.triu_indices(len(mean))
    rows, columns = everything if len(mean) <= PAIRS_UP_TO else np.diag_indices(len(mean))
    centred = tables - mean
    products, exact = centred[:, rows] * centred[:, columns], covariance[rows, columns]
    spread = np.minimum(reach[rows] ** 2 * variance[columns], reach[columns] ** 2 * variance[rows])
    span = reach[rows] * reach[columns] + np.abs(exact)
    excess = mean_excess(products, exact, spread, span, level, 4 * drift * size * max(size, bound))
    if excess[i := int(np.argmax(excess))] > 1:
        return (
            f"the covariance of {_name(job, rows[i])} and {_name(job, columns[i])} is "
            f"{products[:, i].mean():.6g}, and should be {exact[i]:.6g}"
        )
    return None

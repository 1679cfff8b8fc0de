"""The part `replay`: updates of the compiled driver, redone one by one by `theory`.

The first replica is run again, pausing after each of its first and last updates. From the steps
that it sampled, the replay works out by itself which window is due, and what it should do.
"""

from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from tdcheck.algorithms.compiled.learner import Learner
from tdcheck.algorithms.steps import Array
from tdcheck.checks.bounds import rounding
from tdcheck.checks.convergence.experience import Experience, Mismatch
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.convergence.rounding import step_size_range
from tdcheck.checks.pairings.coverage import entry_name, place_name
from tdcheck.checks.pairings.representations import OVERFLOW, UNDERFLOW
from tdcheck.checks.results.records import Part, failed, not_applicable, passed
from tdcheck.checks.windows import Draw, LazyTable, as_transition
from tdcheck.theory.operators.backups import Path, Row, Table
from tdcheck.theory.operators.updates import Place, Stack, together

UPDATES = 64
"""In each of the two stretches, for narrow rows and short windows."""
TRACE = 2**17
"""A longer episode is not replayed."""
EXACT_PATH = 64
"""A longer path is discounted in floats, where fractions would run to thousands of digits."""


def exact_rows(table: Array) -> Table:
    """A float table whose rows become fractions as they are read."""
    return LazyTable(lambda row: [Fraction(value) for value in table[row].tolist()])


def changed(before: Stack, learner: Learner) -> list[Place]:
    """The rows of the first replica that are not as they were."""
    return [
        (table, row)
        for table, now in enumerate(learner.stack)
        for row in np.flatnonzero((now != before[table]).any(axis=1)).tolist()
    ]


def check_replay(job: Job, report: Any = None) -> tuple[Part, Array]:
    """The verdict, and the replica's last table, which should be that of the run itself."""
    learner = Learner(
        job.engine, seed=job.seed, trace=TRACE if job.setup.windowed else job.setup.sweep
    )
    cost = (1 + job.pairing.representation.exact_cost()) * job.setup.sweep
    fewest = 4 if job.setup.sweep < UPDATES else 1
    length = min(max(job.scaled(UPDATES) // cost, fewest), (job.steps + 1) // 2)
    moves: list[bool] = []
    try:
        _check_start(job, learner)
        for first in 0, job.steps - length:
            learner.run(first, report).take_trace()
            moves += _stretch(job, learner, first + length)
    except Mismatch as mismatch:
        update = int(learner.memory.cursors["k"][0])
        return failed(f"In update {update:,}, {mismatch}."), learner.tables[0]
    redone = f"Theory redid {len(moves):,} updates from the start and the end of a replica"
    if any(moves):
        part = passed(f"{redone}, of which {sum(moves):,} changed the table.")
    elif moves:
        part = not_applicable(f"{redone}, but none was due to change the table.")
    else:
        part = not_applicable("The episodes are too long to replay.")
    return part, learner.run(job.steps, report).tables[0]


def confirmed(replay: Part, replayed: Array, table: Array) -> Part:
    """A replay speaks for a run only if its replica ends where the run's did, bit for bit."""
    if replay.status != "failed" and not np.array_equal(replayed, table, equal_nan=True):
        return failed("The replica that was replayed ends elsewhere than in the run itself.")
    return replay


def _check_start(job: Job, learner: Learner) -> None:
    table, memory = job.setup.initial, learner.memory
    rows = table if isinstance(table, tuple) else [job.pairing.representation.initial_row(table)]
    if (
        (learner.tables[0] != np.array(rows, float)).any()
        or memory.aux.any()
        or memory.visits.any()
        or memory.sums.any()
    ):
        raise Mismatch("the run does not start from the initial table")


def _stretch(job: Job, learner: Learner, until: int) -> list[bool]:
    """Replay up to `until`, or less far for very long windows. Say which updates moved a row."""
    moves: list[bool] = []
    k = int(learner.memory.cursors["k"][0])
    setup, experience, work = job.setup, Experience(learner), 0
    while k < until and work < job.scaled(20_000):
        if not all(np.isfinite(table).all() for table in learner.stack):
            break
        before, visits = [table.copy() for table in learner.stack], learner.memory.visits[0].copy()
        stack = list(map(exact_rows, before))
        mean = learner.reported[0].copy() if setup.average else None
        if not (windows := experience.next_windows(k, stack[0])):
            break
        entries = [setup.rows[window[0].entry] for window in windows]
        n = k if setup.counts_all else int(visits[entries[0]])
        alpha = _checked_step_size(job, learner, k, n)
        visits[entries] += 1
        if (learner.memory.visits[0] != visits).any():
            raise Mismatch(f"it was not counted for {entry_name(setup, windows[0][0].entry)} alone")
        moved, paths = changed(before, learner), [_path(job, window, k, n) for window in windows]
        error = _check_update(job, stack, paths, alpha, learner.stack, moved)
        experience.check_priority(entries[0], before[0], error)
        if mean is not None:
            _check_mean(learner, k, mean, before[0])
        k, work = k + 1, work + sum(map(len, windows))
        moves.append(any(table == 0 for table, _ in moved))
    return moves


def _check_mean(learner: Learner, k: int, mean: Array, table: Array) -> None:
    """The mean of k + 1 iterates, from that of k. Its terms are sums, and rows times their age."""
    with np.errstate(all="ignore"):
        now, found = learner.tables[0], learner.reported[0]
        expected = (k * mean + now) / (k + 1)
        allowed = rounding(16) * (np.abs(mean) + np.abs(table) + np.abs(now)) + UNDERFLOW
        if ((np.abs(found - expected) > allowed) & (allowed * (k + 1) < OVERFLOW)).any():
            raise Mismatch("the average is not the mean of the iterates")


def _checked_step_size(job: Job, learner: Learner, k: int, n: int) -> Fraction:
    alpha = float(learner.memory.cursors["alpha"][0])
    low, high = step_size_range(job.setup.step_size, k, n)
    if not low <= alpha <= high:
        raise Mismatch(f"the step size is {alpha:.9g}, and at k = {k}, n = {n} should be {low:.9g}")
    return Fraction(alpha)


def _path(job: Job, window: list[Draw], k: int, n: int) -> Path:
    path = [as_transition(job.setup, draw) for draw in window]
    path[0] = path[0]._replace(k=k, n=n)
    if len(path) <= EXACT_PATH:
        return path
    return [
        t._replace(reward=float(t.reward), discount=float(t.discount), ratio=float(t.ratio))
        for t in path
    ]


def _check_update(
    job: Job, stack: Stack, paths: list[Path], alpha: Fraction, actual: Stack, moved: list[Place]
) -> float:
    """Compare the new rows with theory's, and return the bound on their rounding."""
    pairing = job.pairing
    error = max(pairing.rounding(stack, path) for path in paths)
    if job.setup.source == "synchronous":  # Each move to a row is rounded, and so is their sum.
        writers = len(paths) if job.setup.whole else 1
        error *= writers * (1 + writers)
    allowed = error * (1 + float(alpha))
    if not allowed <= OVERFLOW:
        return allowed  # The run has diverged, and floats overflow from here on.

    @cache
    def after(shift: float) -> dict[Place, Row]:
        shifted = [[t._replace(reward=t.reward + Fraction(shift)), *rest] for t, *rest in paths]
        return together(pairing.after, stack, shifted, alpha)

    for place in moved:
        if place not in after(0):
            raise Mismatch(f"{place_name(job.setup, place)} changed, and theory leaves it alone")
    for place, exact in after(0).items():
        found = actual[place[0]][place[1]]
        low = high = expected = np.array(exact, float)
        if pairing.representation.may_jump and not (np.abs(found - expected) <= allowed).all():
            # A comparison that lies within the rounding may go either way.
            either = np.array(
                [after(shift).get(place, exact) for shift in (-error, 0, error)], float
            )
            low, high = either.min(axis=0), either.max(axis=0)
        for i in np.flatnonzero(~((low - allowed <= found) & (found <= high + allowed))).tolist():
            raise Mismatch(
                f"{place_name(job.setup, place, i)} became {found[i]:.12g}, "
                f"where theory has {expected[i]:.12g} ± {allowed:.1g}"
            )
    return allowed

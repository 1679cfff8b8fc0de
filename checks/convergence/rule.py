"""The part `rule`: on this model, the update run on `Fraction`s is theory's."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from random import Random

import numpy as np

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.setups import Setup
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.dynamics.analysis import Dynamics, dynamics_of
from tdcheck.checks.own_updates import OwnUpdate
from tdcheck.checks.pairings.coverage import entry_name, place_name
from tdcheck.checks.results.records import Part, failed, passed
from tdcheck.checks.windows import (
    Draw,
    Draws,
    LazyTable,
    as_step,
    as_transition,
    random_window,
    windows,
)
from tdcheck.theory import rewards
from tdcheck.theory.operators.backups import Row, Table, expected_row
from tdcheck.theory.operators.updates import Place

WORK = 1200
"""About how many numbers of targets are compared."""
LONGEST, ALPHA = 12, Fraction(2, 7)


def check_rule(job: Job) -> Part:
    """Compare window by window and, where all of an entry's windows can be listed, on average."""
    if job.pairing.check is not None:
        return job.pairing.check(job.engine, job.seed)
    setup, random = job.setup, Random(job.seed)
    entries = random.sample(range(len(setup.rows)), len(setup.rows))
    numbers = setup.width * setup.weights_touched * min(setup.horizon or LONGEST, LONGEST)
    budget = max(8, job.scaled(WORK) // numbers)
    tried, whole = 0, 0
    stack = [_generic_table(job, random) for _ in range(1 + setup.algorithm.slots)]
    learner = ExactLearner(setup, stack[0], aux=stack[1:])
    for entry in entries:
        listed = windows(setup, stack[0], entry, budget)
        some = [random_window(setup, stack[0], entry, random, LONGEST) for _ in range(4)]
        problem = _disagreement(job, learner, listed or [(None, window) for window in some], random)
        if problem:
            return failed(f"At {entry_name(setup, entry)}, {problem}.")
        tried, whole = tried + len(listed or some), whole + (listed is not None)
        if tried >= budget:
            break
    # The rows that theory writes were put back, so one look at the end finds any other change.
    if [table.tolist() for table in learner.stack] != stack:
        return failed("On fractions, an update changed a row that theory leaves alone.")
    return passed(
        f"On fractions the rule gives theory's target in {tried:,} windows, among them all those "
        f"of {whole:,} of the {len(entries):,} entries."
    )


def with_mean_update(job: Job, rule: Part, brief: bool = False) -> tuple[Part, Dynamics]:
    """The result once the code's mean update is held to theory's too, and that mean update.

    That of a user's whole update is known even if it is wrong. `brief` derives none for a rule.
    """
    setup, dynamics = job.setup, Dynamics(None, "")
    wanted = rule.status != "failed" and (setup.whole or not brief)
    if wanted or isinstance(setup.algorithm, OwnUpdate):
        dynamics = dynamics_of(setup, job.pairing)
    return failed(dynamics.mismatch) if dynamics.mismatch else rule, dynamics


def _disagreement(
    job: Job, learner: ExactLearner, listed: Sequence[tuple[Fraction | None, Draws]], random: Random
) -> str | None:
    setup, stack, entry = job.setup, learner.stack, listed[0][1][0].entry
    mean = np.zeros(setup.width, object)
    for probability, window in listed:
        window = tuple(_with_reward(setup, draw, random) for draw in window)
        expected = job.pairing.after(stack, [as_transition(setup, draw) for draw in window], ALPHA)
        before = {(table, row): stack[table][row].copy() for table, row in expected}
        learner.update([as_step(learner, draw) for draw in window], ALPHA)
        if job.pairing.mean and probability:
            mean += probability * learner.table[entry]
        for (table, row), right in expected.items():
            actual, stack[table][row] = list(stack[table][row]), before[table, row]
            if actual != right:
                return _contrast(setup, "leaves", (table, row), actual, right)
    if job.pairing.mean and listed[0][0] and setup.dynamics.is_discrete:
        image: Table = learner.table
        for _ in range(setup.horizon):
            image = LazyTable(partial(expected_row, job.pairing.mean, setup.dynamics, image))
        right = list((1 - ALPHA) * learner.table[entry] + ALPHA * np.array(image[entry]))
        if list(mean) != right:
            return _contrast(setup, "leaves on average", (0, entry), list(mean), right)
    return None


def _with_reward(setup: Setup, draw: Draw, random: Random) -> Draw:
    """Stand some rational in for a reward that has a law."""
    reward = setup.dynamics.outcomes[draw.entry][draw.outcome].reward
    if not isinstance(reward, rewards.Continuous):
        return draw
    return draw._replace(reward=Fraction(random.randint(-24, 24), 8))


def _generic_table(job: Job, random: Random) -> list[Row]:
    """Rows from a small pool, so that a large table costs little."""
    size = job.setup.size
    pool = [job.pairing.representation.generic_row(random) for _ in range(min(size, 61))]
    return pool + random.choices(pool, k=size - len(pool))


def _contrast(setup: Setup, leaves: str, place: Place, row: Row, other: Row) -> str:
    """Name the first number of a row that differs from theory's."""
    i = next(i for i, (a, b) in enumerate(zip(row, other, strict=True)) if a != b)
    found = f"{row[i]} in {place_name(setup, place, i)}"
    return f"an update with α = {ALPHA} {leaves} {found}, where theory has {other[i]}"

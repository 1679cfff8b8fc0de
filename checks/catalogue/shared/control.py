"""The model on which the notes' methods converge, and checks that several of them need."""

from fractions import Fraction as F
from itertools import combinations
from typing import Any

from tdcheck.algorithms import Engine, Learner, Setup
from tdcheck.checks import Comparison, Findings, Trial, equal, less
from tdcheck.checks.catalogue.shared.models import HALF, loops
from tdcheck.checks.catalogue.shared.targets import distance
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.results.records import Evidence
from tdcheck.checks.strategies import Rows
from tdcheck.theory.model import Outcome, model_of

RESOLUTION = F(1, 10)
FORK = model_of(
    [
        [
            [Outcome(HALF, F(1), 1), Outcome(HALF, F(0), 0)],
            [Outcome(F(3, 4), F(-1), 2), Outcome(F(1, 4), F(0), None)],
        ],
        [
            [Outcome(HALF, F(-1), 0), Outcome(HALF, F(-1), None)],
            [Outcome(F(2, 3), F(1), 2), Outcome(F(1, 3), HALF, 0)],
            [Outcome(F(3, 4), -HALF, 1), Outcome(F(1, 4), F(-1), 0)],
        ],
        [[Outcome(HALF, F(0), 1), Outcome(HALF, HALF, None)]],
    ],
    F(2, 3),
    policy=[F(1, 3), F(2, 3), HALF, F(1, 4), F(1, 4), F(1)],
    start=[HALF, F(1, 3), F(1, 6)],
    name="a fork",
)
"""States with two, three and one actions, episodes that end, and a start that is not uniform."""
BEHAVIOUR = [F(3, 5), F(2, 5), F(1, 3), HALF, F(1, 6), F(1)]


def on_fork(algorithm: str, step_size: str, source: str, **settings: Any) -> Setup:
    return setup_for(FORK, algorithm, step_size, source=source, **settings)


def converge(trial: Trial, *setups: Setup, steps: int = 2**15) -> Findings:
    """The convergence check of each setup, at the resolution that tells the fork's limits apart."""
    for setup in setups:
        about = setup.model.name
        if setup.behaviour is not None:
            about += ", with a behaviour policy"
        if setup.epsilon is not None:
            about += f", ε = {setup.epsilon}"
        if setup.sigma is not None:
            about += f", σ = {setup.sigma}"
        yield trial.converges(setup, steps=steps, resolution=float(RESOLUTION), about=about)


def limits_are_apart(limits: Rows, resolution: F) -> Comparison:
    """No table is within the resolution of two of these."""
    gaps = [distance(*two) for two in combinations(limits, 2)]
    return less(2 * resolution, gaps, ("twice the resolution", "the distances between limits"))


def told_apart(trial: Trial, names: str, *limits: list[F]) -> Evidence:
    scope = f"on the fork, the resolution tells apart {names}"
    return trial.example(limits_are_apart, scope, limits=limits, resolution=RESOLUTION)


def driver_acts_greedily(algorithm: str, U: Rows, rows: list[int] | None = None) -> Comparison:
    """With ε = 0 the compiled driver takes the first action whose row has the greatest sum."""
    scores = [sum(U[row]) for row in rows or range(len(U))]
    model = loops([F(0)] * len(scores), HALF)
    setup = setup_for(
        model, algorithm, "1", source="online", epsilon=0, initial=U, afterstates=rows
    )
    taken = Learner(Engine(setup, 1), trace=1).run(1).take_trace()["outcome"][0]
    return equal(taken, scores.index(max(scores)), ("the action taken", "the first best one"))

"""Short runs of the code on fractions, such as the running averages that TD computes."""

from collections.abc import Iterable, Sequence
from fractions import Fraction as F
from itertools import repeat
from typing import Any

import numpy as np

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Array
from tdcheck.checks.catalogue.shared.models import signs
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.windows import Draw, as_step


def tables_along(
    setup: Setup, draws: Iterable[Draw], alphas: Iterable[F | None] | None = None, start: Any = None
) -> Array:
    """The table at the start and after each draw. Without `alphas`, the steps are the setup's."""
    learner = ExactLearner(setup, start)
    tables = [learner.table.copy()]
    for draw, alpha in zip(draws, alphas or repeat(None), strict=False):
        learner.feed(as_step(learner, draw), alpha)
        tables.append(learner.table.copy())
    return np.array(tables)


def paying(rewards: Iterable[F | int]) -> list[Draw]:
    """Steps from the first state by its first outcome, but with these rewards."""
    return [Draw(0, 0, reward=reward) for reward in rewards]


def averages(alphas: Sequence[F], samples: Sequence[F | int], start: F = F(0)) -> list[F]:
    """Z̄₀, Z̄₁, …, as TD computes them on a state that ends at once."""
    return list(
        tables_along(setup_for(signs(), "td", "1"), paying(samples), alphas, [[start]]).flat
    )


def sample_weights(step_size: str, k: int) -> list[F]:
    """The weight of each of k samples in TD's estimate: what it ends at if that one alone is 1."""
    setup = setup_for(signs(), "td", step_size)
    return [tables_along(setup, paying(unit))[-1, 0, 0] for unit in np.eye(k, dtype=object)]

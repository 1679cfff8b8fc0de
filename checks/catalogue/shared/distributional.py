"""What CTD and QTD do on average, what theory says of that, and how far apart two tables are."""

from collections.abc import Sequence
from fractions import Fraction as F
from typing import Any

import numpy as np

from tdcheck.checks import Comparison, equal
from tdcheck.checks.catalogue.shared.particles import equally_likely, wasserstein
from tdcheck.checks.catalogue.shared.targets import mean_targets
from tdcheck.checks.proofs.distributions import shortfall
from tdcheck.checks.strategies import Rows
from tdcheck.theory import Model, n_step_chain
from tdcheck.theory.fixed_points.categorical import categorical_fixed_point
from tdcheck.theory.operators.backups import Table, transitions
from tdcheck.theory.operators.categorical import cramer_squared, project
from tdcheck.theory.operators.quantile import Particles


def projected_operator(chain: Model, support: Sequence[F], eta: Rows) -> Rows:
    """Π_C applied last, to the whole mixture (T^πη)(x) of each state (eq. 6.8)."""

    def mixture(x: int) -> Particles:
        return [
            (t.reward + t.discount * atom, probability * mass)
            for probability, t in transitions(chain, x)
            for atom, mass in zip(support, eta[x if t.next is None else t.next], strict=True)
        ]

    return [project(mixture(x), support) for x in range(len(eta))]


def ctd_mean_targets(chain: Model, support: Sequence[F], eta: Rows, **settings: Any) -> Rows:
    return mean_targets(chain, "ctd", eta, support=support, atoms=len(support), **settings)


def fixed_point_is_kept(chain: Model, support: Sequence[F]) -> Comparison:
    limit = categorical_fixed_point(chain, support)
    return equal(ctd_mean_targets(chain, support, limit), limit, ("CTD's mean target", "η̂"))


def cramer_gap(first: Rows, second: Rows, support: Sequence[F]) -> F:
    """ℓ₂² at the worst state."""
    return F(max(cramer_squared(p, q, support) for p, q in zip(first, second, strict=True)))


def quantile_gap(first: Table, second: Table, p: int | None) -> F:
    """W₁ or W_∞ at the worst state."""
    rows = zip(first, second, strict=True)
    return max(wasserstein(equally_likely(a), equally_likely(b), p) for a, b in rows)


def mean_moves(chain: Model, theta: Table, algorithm: str = "qtd", n: int = 1) -> Rows:
    """The code's expected update of each location, for a step of 1."""
    means = mean_targets(chain, algorithm, theta, atoms=len(theta[0]), n_step=n)
    return list((np.array(means) - np.array(theta)).tolist())


def shortfalls(chain: Model, theta: Rows, n: int = 1) -> Rows:
    """τᵢ − P(Z < θᵢ(x)), where Z has the law ((T^π)ⁿη)(x)."""
    return [shortfall(n_step_chain(chain, n), theta, x) for x in range(len(theta))]

"""What one CTD update does, how it is measured, and what its theorem does not promise."""

from collections.abc import Sequence
from fractions import Fraction as F

import numpy as np

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import EVEN, STEPS_AT_MOST_ONE
from tdcheck.checks.catalogue.shared.cases import CATEGORICAL_CASES, law_on_support
from tdcheck.checks.catalogue.shared.curves import curve
from tdcheck.checks.catalogue.shared.distributional import fixed_point_is_kept, projected_operator
from tdcheck.checks.catalogue.shared.particles import return_law, without_cycles
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.distributions import (
    any_support,
    has_the_coefficients,
    prove_coefficients,
)
from tdcheck.checks.proofs.proving import proof_size, prove
from tdcheck.checks.results.records import Figure, Panel
from tdcheck.checks.strategies import (
    Rows,
    cases,
    chains,
    discounts,
    distributions,
    rationals,
    supports,
)
from tdcheck.checks.windows import possible_targets
from tdcheck.theory.fixed_points.categorical import categorical_fixed_point
from tdcheck.theory.model import Model, Outcome, chain_of
from tdcheck.theory.models.builtin import coin
from tdcheck.theory.operators.categorical import cdf, cramer_squared, even_support, project

TWO_LAWS = cases(support=supports(), p=law_on_support, q=law_on_support)


def coefficients_give_the_target(support: Sequence[F], p: list[F], r: F, gamma: F) -> Comparison:
    """For one-step CTD, and for the general rule that longer windows use."""
    loop, m = chain_of([[Outcome(F(1), r, 0)]], gamma), len(support)
    moved = [r + gamma * atom for atom in support]
    comparisons = []
    for n in 1, 2:
        setup = setup_for(loop, "ctd", "1", support=support, atoms=m, n_step=n, initial=[p])
        learner = ExactLearner(setup)
        target = learner.target([learner.step(0, 0)])
        comparisons.append(has_the_coefficients(target, support, p, moved))
    return all_of(comparisons)


@claim(
    "eq-6.10",
    "The coefficients of the categorical update",
    source="Chapter, eq. 6.10",
    assumptions=[EVEN],
    idea="Each moved atom is shared between its two neighbours like a weight on a lever, which "
    "keeps both its mass and its position on average.",
)
def categorical_coefficients(trial: Trial) -> Findings:
    r"""CTD's target has the probabilities $\sum_j \zeta_{i,j}(r)\,p_j(x')$, where $\zeta_{i,j}(r)$
    is the triangular kernel of atom $i$ at $r + \gamma\theta_j$. They sum to 1, and they keep the
    mean if every $r + \gamma\theta_j$ lies inside the support."""
    yield prove_coefficients(trial)
    generated = cases(support=supports(atoms=8), p=law_on_support, r=rationals(), gamma=discounts())
    yield trial.for_all(coefficients_give_the_target, "generated transitions", generated)


def sample_targets(chain: Model, support: Sequence[F], eta: Rows, x: int) -> Rows:
    """CTD's target for each outcome of a state."""
    setup = setup_for(chain, "ctd", "1", support=support, atoms=len(support), initial=eta)
    return [target for _, target in possible_targets(setup, eta, x)]


def noise_is_signed_and_centred(chain: Model, support: Sequence[F], eta: Rows) -> Comparison:
    comparisons, operator = [], np.array(projected_operator(chain, support, eta))
    for x, law in enumerate(chain.outcomes):
        noise = np.array(sample_targets(chain, support, eta, x)) - operator[x]
        mean = np.array([outcome.probability for outcome in law]) @ noise
        comparisons += [
            at_most(abs(noise.cumsum(axis=1)), 1, ("the noise in CDF coordinates", "one")),
            equal(noise.sum(axis=1), [0] * len(law), ("the mass of each noise", "zero")),
            equal(mean, [0] * len(support), ("the mean noise at each atom", "zero")),
        ]
    return all_of(comparisons)


@claim(
    "fig-6.3",
    "The noise of CTD is a signed distribution",
    source="Chapter, eq. 6.25 and Figure 6.3",
    assumptions=[EVEN],
    uses=["prop-6.2"],
    idea="The noise is the difference of two distributions, so what it adds at some atoms it takes "
    "from others. The second is the mean of the first.",
)
def categorical_noise(trial: Trial) -> Findings:
    r"""A CTD target is $(\Pi_C T^\pi\eta)(x) + w$, where $w$ has total mass 0, expectation 0 at
    every atom, and partial sums in $[-1, 1]$."""
    yield trial.for_all(
        noise_is_signed_and_centred, "generated chains and supports", CATEGORICAL_CASES, share=0.5
    )
    loop = chain_of([[Outcome(F(2, 5), F(1), 0), Outcome(F(3, 5), F(-1), 0)]], F(3, 4))
    support = even_support(F(-4), F(4), 9)
    eta = [[F(weight, 16) for weight in (0, 0, 1, 4, 6, 4, 1, 0, 0)]]
    yield trial.example(
        noise_is_signed_and_centred, "the loop that is drawn", chain=loop, support=support, eta=eta
    )
    target = np.array(sample_targets(loop, support, eta, 0)[0])
    operator = np.array(projected_operator(loop, support, eta)[0])
    parts = {"Sample target": target, "Expected target": operator, "Noise": target - operator}
    yield Figure(
        name="categorical-noise",
        caption="A loop pays +1 with probability 2/5, and otherwise −1. The target after a reward "
        "of +1 is the expected target plus a noise, whose bars below 0 cancel those above.",
        panels=[
            Panel(
                title=title,
                x_label="return",
                y_label="mass",
                series=[curve(title, support, masses, style="bars")],
            )
            for title, masses in parts.items()
        ],
    )


def cdf_distance_is_cramer(support: Sequence[F], p: list[F], q: list[F]) -> Comparison:
    """ℓ₂² is also E|X − Y| − (E|X − X′| + E|Y − Y′|)/2, which needs no distribution function."""
    signed, gaps = np.array(p) - np.array(q), abs(np.array(support)[:, None] - np.array(support))
    energy, stride = -(signed @ gaps @ signed) / 2, support[1] - support[0]
    euclidean = sum((f - g) ** 2 for f, g in zip(cdf(p), cdf(q), strict=True))
    return all_of(
        [
            equal(cramer_squared(p, q, support), energy, ("ℓ₂²", "the energy distance")),
            equal(euclidean, energy / stride, ("‖ℐη − ℐη′‖²", "ℓ₂²/stride")),
        ]
    )


@claim(
    "isometry",
    "CDF vectors measure the Cramér distance",
    source="Chapter, Section 6.10",
    assumptions=[EVEN],
    idea="Both distribution functions are flat between atoms, so the integral of their squared "
    "gap is the stride times a sum of squares.",
)
def cdf_isometry(trial: Trial) -> Findings:
    r"""$\|\mathcal{I}(\eta) - \mathcal{I}(\eta')\|_2 = \ell_2(\eta, \eta')/\sqrt{\varsigma}$, where
    $\varsigma$ is the gap between atoms."""
    m = proof_size(trial)
    yield prove(
        trial,
        cdf_distance_is_cramer,
        f"all even supports and all pairs of distributions; fixed: {m} atoms",
        lambda s: {"support": any_support(s, m), "p": s.weights("p", m), "q": s.weights("q", m)},
        part=f"the case of {m} atoms",
        size=m,
    )
    yield trial.for_all(cdf_distance_is_cramer, "supports and pairs of distributions", TWO_LAWS)


def cdf_distance_as_printed(support: Sequence[F], p: list[F], q: list[F]) -> Comparison:
    stride, cramer = support[1] - support[0], cramer_squared(p, q, support)
    euclidean = sum((f - g) ** 2 for f, g in zip(cdf(p), cdf(q), strict=True))
    working = [
        f"ℐη = {written(cdf(p))} and ℐη′ = {written(cdf(q))}: the squared distance is {euclidean}",
        f"the atoms are {stride} apart, so ℓ₂² = {stride}·{euclidean} = {cramer}",
        f"(ℓ₂/stride)² = ({cramer})/({stride**2}) = {cramer / stride**2}",
    ]
    return equal(euclidean, cramer / stride**2, ("‖ℐη − ℐη′‖²", "(ℓ₂/stride)²"), working)


@claim(
    "isometry/as-printed",
    "The isometry's constant needs a square root",
    expected="refuted",
    source="Chapter, Section 6.10",
    correction="The factor should be one over the square root of the stride. The proof needs only "
    "that the two distances are proportional, so it stands. The published book may differ.",
    idea="The stride multiplies the squared distance, so the distance gets its square root.",
)
def isometry_as_printed(trial: Trial) -> Findings:
    r"""$\|\mathcal{I}(\eta) - \mathcal{I}(\eta')\|_2 = \ell_2(\eta, \eta')/\varsigma$."""
    p, q = [F(1), F(0)], [F(0), F(1)]
    yield trial.refute(cdf_distance_as_printed, "δ₀ against δ₄", support=[F(0), F(4)], p=p, q=q)
    yield trial.search(cdf_distance_as_printed, "supports and pairs of distributions", TWO_LAWS)


def limit_is_the_projected_law(chain: Model, support: Sequence[F]) -> Comparison:
    limit = categorical_fixed_point(chain, support)
    laws = [return_law(chain, x) for x in range(len(limit))]
    projected = [project(law, support) for law in laws]
    working = [
        f"from {x} the return is {' + '.join(f'{mass}·δ({z})' for z, mass in law)}, which projects "
        f"to {written(once)}; projecting after every step gives {written(row)}"
        for x, law, once, row in zip(chain.states, laws, projected, limit, strict=True)
    ]
    return equal(limit, projected, ("CTD's limit", "Π_C η^π"), working[::-1])


@claim(
    "thm-6.12/true-distribution",
    "CTD does not find the projection of the true law",
    expected="refuted",
    source="Chapter, Theorem 6.12",
    idea="CTD projects after every step, and each projection spreads the mass a little further. "
    "Even a certain return that lies on an atom comes out blurred.",
)
def ctd_true_distribution(trial: Trial) -> Findings:
    r"""The limit of CTD is $\Pi_C\eta^\pi$, the projection of the law of the return."""
    laws = [[Outcome(F(1), F(1, 4), 1)], [Outcome(F(1), F(3, 2), None)]]
    case = {"chain": chain_of(laws, F(1, 2), states="ab"), "support": [F(0), F(1), F(2)]}
    settles = "By Theorem 6.12 the limit is the one fixed point of Π_C T^π, which is found exactly."
    yield trial.example(fixed_point_is_kept, "the code's mean target keeps that limit", **case)
    yield trial.refute(limit_is_the_projected_law, "two certain steps", settles=settles, **case)
    generated = cases(chain=chains(states=2, outcomes=1).map(without_cycles), support=supports())
    yield trial.search(limit_is_the_projected_law, "short chains", generated, settles=settles)


def update_keeps_probabilities(p: list[F], reward: F, alpha: F) -> Comparison:
    learner = ExactLearner(setup_for(coin(), "ctd", "1", support=(0, 1), atoms=2, initial=[p]))
    step = learner.step(0, 0, reward=reward)
    target = learner.target([step])
    learner.feed(step, alpha)
    working = [
        f"on the atoms (0, 1), a last reward of {reward} has the target {written(target)}",
        f"(1 − {alpha})·{written(p)} + {alpha}·{written(target)} = {written(learner.table[0])}",
    ]
    return at_most(0, learner.table[0], ("zero", "the new probabilities"), working)


@claim(
    "thm-6.12/step-above-one",
    "A step above 1 leaves the distributions",
    expected="refuted",
    source="Chapter, Theorem 6.12",
    drops=STEPS_AT_MOST_ONE,
    idea="Beyond 1 the update is no longer a mixture: the old estimate gets a negative weight. "
    "The Robbins–Monro conditions alone do not rule such steps out.",
)
def ctd_step_above_one(trial: Trial) -> Findings:
    r"""The iterates of CTD are probability distributions for any positive step sizes."""
    yield trial.refute(update_keeps_probabilities, "α = 2", p=[F(1), F(0)], reward=F(1), alpha=F(2))
    generated = cases(p=distributions(2), reward=rationals(0, 1), alpha=rationals(0, 4))
    yield trial.search(update_keeps_probabilities, "single updates", generated)

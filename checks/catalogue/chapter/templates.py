"""Sections 6.5 to 6.8: the general template, and why it converges."""

from fractions import Fraction as F
from itertools import product
from random import Random

import numpy as np

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.setups import SOURCES, Setup
from tdcheck.algorithms.steps import Array, Constants, Window
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, bounds, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import (
    CENTRED,
    CONTRACTION,
    GROWTH,
    PREDICTABLE,
    ROBBINS_MONRO,
)
from tdcheck.checks.catalogue.shared.cases import state_table
from tdcheck.checks.catalogue.shared.models import HALF, PAIR, noisy_loop
from tdcheck.checks.catalogue.shared.targets import mean_square_error, mean_targets
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.own_rules import rule
from tdcheck.checks.proofs.steps import argued
from tdcheck.checks.proofs.template_arguments import PROPOSITION_6_7, PROPOSITION_6_8, THEOREM_6_9
from tdcheck.checks.strategies import Rows, cases, chains, rationals, step_sizes, tables
from tdcheck.checks.windows import as_step, draws
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.model import Model, Outcome, chain_of, merged
from tdcheck.theory.operators.backups import Row, Table, Transition, apply
from tdcheck.theory.operators.values import bellman

ASSUMPTIONS = [CONTRACTION, ROBBINS_MONRO, CENTRED, GROWTH, PREDICTABLE]


def linear_backup(U: Table, t: Transition, A: list[F]) -> Row:
    """(R, −R) + γ·A·U(X′), for a 2×2 matrix A."""
    u, v = (0, 0) if t.next is None else U[t.next]
    return [
        t.reward + t.discount * (A[0] * u + A[1] * v),
        t.discount * (A[2] * u + A[3] * v) - t.reward,
    ]


@rule(linear_backup, width=2, picks=True)
def linear_template(U: Array, window: Window, constants: Constants, target: Array) -> None:
    """Read one column of the next row at random, and double it, so the noise grows with U."""
    step = window[0]
    sampled = 2 * step.discount * U[step.next, step.pick]
    target[0] = step.reward + constants.parameters[step.pick] * sampled
    target[1] = constants.parameters[2 + step.pick] * sampled - step.reward


def generated_template(random: Random, source: str, step_size: str) -> Setup:
    """Three states in a ring with a random short cut, and a matrix of norm at most 1."""

    def outcome(successor: int) -> Outcome:
        return Outcome(HALF, F(random.randint(-4, 4), 4), successor)

    laws = [merged([outcome((x + 1) % 3), outcome(random.randrange(3))]) for x in range(3)]
    matrix = [F(random.randint(-4, 4), 8) for _ in range(4)]
    chain = chain_of(laws, HALF)
    return setup_for(chain, linear_template, step_size, source=source, parameters=matrix)


def template_is_unbiased(chain: Model, A: Rows, U: Rows) -> Comparison:
    mean = mean_targets(chain, linear_template, U, parameters=A[0])
    operator = apply(lambda U, t: linear_backup(U, t, A[0]), chain, U)
    return equal(mean, operator, ("the mean target", "𝒪U"))


@claim(
    "thm-6.9",
    "The template converges",
    source="Chapter, Theorem 6.9",
    assumptions=ASSUMPTIONS,
    remarks={
        CENTRED: r"Proposition 6.4 is the template with $\mathcal{O} = 0$, so its counterexample "
        "prop-6.4/biased-noise is one here."
    },
    uses=["prop-6.7", "prop-6.8"],
    idea="Once the iterates stay in a box around the fixed point, the contraction pulls them into "
    "a smaller one, and the cumulative noise is soon too small to push them out again.",
)
def template_converges(trial: Trial) -> Findings:
    r"""Updates $U(X_k) \leftarrow (1-\alpha_k)U(X_k) + \alpha_k\hat{\mathcal{O}}(U, X_k, Y_k)$ with
    an unbiased target converge to the fixed point of $\mathcal{O}$ with probability 1, however the
    states $X_k$ are chosen."""
    yield from argued(trial, THEOREM_6_9)
    generated = cases(chain=chains(), A=tables(1, 4), U=lambda c: tables(len(c["chain"].states), 2))
    yield trial.for_all(
        template_is_unbiased, "generated operators with m = 2", generated, share=0.5
    )
    random = Random(trial.next_seed())
    for source in SOURCES:
        size = "3/(n+3)" if source in ("online", "prioritised") else "8/(k+8)"
        setup = generated_template(random, source, size)
        yield trial.converges(setup, steps=2**16, resolution=1 / 12, about="a generated operator")


def scaled_backup(U: Table, t: Transition) -> Row:
    return [1 + t.discount * U[t.entry][0]]


@rule(scaled_backup)
def scaled_noise(U: Array, window: Window, constants: Constants, target: Array) -> None:
    """1 + γU + R·U, with R = ±1: noise as large as the iterate itself."""
    step = window[0]
    target[0] = 1 + (step.discount + step.reward) * U[step.entry, 0]


SIGNS = noisy_loop(HALF)


def error_grows_by_squared_steps(U: F, alpha: F) -> Comparison:
    """The bound alone would hold of an update that does nothing, so the value is checked too."""
    after = mean_square_error(setup_for(SIGNS, scaled_noise, "1"), U, alpha, F(2))
    value = (1 - alpha / 2) ** 2 * (U - 2) ** 2 + alpha**2 * U**2
    bound = (1 + 2 * alpha**2) * (U - 2) ** 2 + 8 * alpha**2
    return all_of(
        [
            equal(after, value, ("E(U′ − U*)²", "(1 − α/2)²(U − U*)² + α²U²")),
            at_most(after, bound, ("E(U′ − U*)²", "(1 + 2α²)(U − U*)² + 8α²")),
        ]
    )


def large_tables_shrink(chain: Model, V: Rows) -> Comparison:
    size = max(abs(value) for value in values(chain))
    image = max(abs(row[0]) for row in apply(bellman, chain, V))
    bound = chain.discount * max(abs(row[0]) for row in V) + (1 + chain.discount) * size
    return at_most(image, bound, ("‖𝒪U‖", "β‖U‖ + (1 + β)‖U*‖"))


@claim(
    "prop-6.7",
    "The iterates stay bounded",
    source="Chapter, Proposition 6.7",
    assumptions=ASSUMPTIONS,
    uses=["prop-6.4"],
    idea="Far from the origin the operator pulls inwards. Measured against the largest size so "
    "far, the noise has bounded variance and averages out, so that size cannot keep growing.",
)
def iterates_stay_bounded(trial: Trial) -> Findings:
    r"""$\sup_k \|U_k\|_\infty$ is finite with probability 1, even if the noise grows with
    $\|U_k\|_\infty$."""
    yield from argued(trial, PROPOSITION_6_7)
    chain_and_table = cases(chain=chains(), V=state_table)
    yield trial.for_all(large_tables_shrink, "generated chains and tables", chain_and_table)
    point = cases(U=rationals(-40, 40), alpha=step_sizes())
    yield trial.for_all(error_grows_by_squared_steps, "updates with noise ±U", point)

    # By the inequality above, (e² + 8Σα²)·∏(1 + 2α²), over the steps to come, is a supermartingale.
    steps, replicas, factor = 512, trial.by_effort(1024, 4096, 16384), 4
    setup = setup_for(SIGNS, scaled_noise, "1/(k+4)")
    learner = trial.learner(setup, replicas=replicas, steps=steps)
    squares = 1 / (np.arange(steps) + 4.0) ** 2
    first = (4 + 8 * squares.sum()) * np.prod(1 + 2 * squares)
    peak = np.max([(learner.run(k).tables.ravel() - 2) ** 2 for k in range(steps + 1)], axis=0)
    escaped = int((~(peak < factor * first)).sum())
    yield trial.statistical(
        "escapes",
        f"with noise ±U, at most 1 run in {factor} leaves Ville's bound in {steps} updates",
        lambda level: bounds.frequency_excess(escaped, replicas, 1 / factor, level),
        replicas=replicas,
    )
    yield trial.conforms(setup, steps=steps, about="a loop with noise ±U")


def noise_splits_off(chain: Model, V: Rows, alpha: F) -> Comparison:
    """Along every short run, V − W moves without noise, and W averages to 0."""
    setup, size = setup_for(chain, "td", "1", initial=V), len(V)
    states = [k % size for k in range(3)]
    mean, comparisons = np.zeros(size, object), []
    for run in product(*(list(draws(setup, None, x)) for x in states)):
        learner, W, chance = ExactLearner(setup), np.zeros(size, object), F(1)
        for x, (probability, draw) in zip(states, run, strict=True):
            step, image = as_step(learner, draw), apply(bellman, chain, learner.table)[x][0]
            clean = (1 - alpha) * (learner.table[x, 0] - W[x]) + alpha * image
            W[x] = (1 - alpha) * W[x] + alpha * (learner.target([step])[0] - image)
            learner.feed(step, alpha)
            comparisons.append(equal(learner.table[x, 0] - W[x], clean, ("V − W", "without noise")))
            chance *= probability
        mean += chance * W
    return all_of([*comparisons, equal(mean, [0] * size, ("E[W]", "zero"))])


@claim(
    "prop-6.8",
    "The cumulative noise vanishes",
    source="Chapter, Proposition 6.8",
    assumptions=ASSUMPTIONS,
    uses=["prop-6.4", "prop-6.7"],
    idea="Bounded iterates give noise of bounded variance, and Proposition 6.4 does the rest.",
)
def cumulative_noise_vanishes(trial: Trial) -> Findings:
    r"""The average $W_{k+1}(x) = (1-\alpha_k(x))W_k(x) + \alpha_k(x)w_k(x)$ of the noise that a run
    meets tends to 0 with probability 1."""
    yield from argued(trial, PROPOSITION_6_8)
    generated = cases(chain=chains(outcomes=2), V=state_table, alpha=step_sizes())
    yield trial.for_all(
        noise_splits_off, "chains, over all runs of 3 updates", generated, share=0.5
    )

    steps, replicas = trial.by_effort(1024, 4096, 16384), 256
    setup = setup_for(PAIR, "td", "(n+1)^-0.8", source="round-robin")
    learner = trial.learner(setup, replicas=replicas, steps=steps)
    offset = np.array(apply(bellman, PAIR, [[0], [0]]), float).ravel()
    slopes = np.array([apply(bellman, PAIR, unit) for unit in ([[1], [0]], [[0], [1]])], float)
    slopes = slopes[:, :, 0] - offset
    W, weights = np.zeros((replicas, 2)), np.zeros(2)
    for k in range(steps):
        x, alpha, V = k % 2, (k // 2 + 1) ** -0.8, learner.tables[:, :, 0].copy()
        clean = (1 - alpha) * V[:, x] + alpha * (offset[x] + V @ slopes[:, x])
        W[:, x] = (1 - alpha) * W[:, x] + learner.run(k + 1).tables[:, x, 0] - clean
        weights[x] = (1 - alpha) ** 2 * weights[x] + alpha**2
    # Rewards lie in [−1, 1] and γ = 1/2, so targets lie in [−2, 2]: Azuma's inequality applies.
    yield trial.statistical(
        "envelope",
        f"after {steps:,} updates of TD, every W(x) is inside Azuma's bound, which tends to 0",
        lambda level: np.abs(W) / bounds.azuma_radius(4**2 * weights, level / W.size),
        replicas=replicas,
    )
    yield trial.statistical(
        "centre",
        "the mean of W(x) is 0",
        lambda level: bounds.mean_excess(W, np.zeros(2), 2**2 * weights, 4, level),
        replicas=replicas,
    )

"""Sections 6.1 and 6.9: temporal-difference learning of values."""

from fractions import Fraction as F

from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import (
    DISCOUNTED,
    FINITE_VARIANCE,
    ON_POLICY,
    PREDICTABLE,
    ROBBINS_MONRO,
    SAMPLING,
)
from tdcheck.checks.catalogue.shared.models import PAIR
from tdcheck.checks.catalogue.shared.targets import mean_targets, target_law, variance_of
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.pairings.theorems import noise_constants
from tdcheck.checks.proofs.algorithm_arguments import THEOREM_6_10
from tdcheck.checks.proofs.steps import argued
from tdcheck.checks.proofs.updates import prove_update
from tdcheck.checks.proofs.values import prove_expected_update
from tdcheck.checks.strategies import Rows, cases, models, step_sizes, tables
from tdcheck.checks.windows import expected_target, possible_tables
from tdcheck.theory import Model, Normal, Outcome, Uniform, apply, chain_of, state_chain
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.models.builtin import random_walk
from tdcheck.theory.operators.values import bellman

MODELS_AND_VALUES = cases(model=models(), V=lambda case: tables(len(case["model"].states)))

NOISY = chain_of(
    [
        [Outcome(F(2, 3), Normal(F(1), F(1, 4)), 1), Outcome(F(1, 3), F(-1), 0)],
        [Outcome(F(1, 2), Uniform(F(-1), F(1, 2)), 0), Outcome(F(1, 2), Normal(F(0), F(2)), None)],
    ],
    F(1, 2),
    start=[F(1, 4), F(3, 4)],
    name="continuous rewards",
)


def expected_update(model: Model, V: Rows, alpha: F) -> Comparison:
    setup, image = setup_for(model, "td", "1", initial=V), apply(bellman, state_chain(model), V)
    comparisons = []
    for x in range(len(V)):
        mean = sum(p * table for p, table in possible_tables(setup, V, x, alpha))
        moved = [*V[:x], [(1 - alpha) * V[x][0] + alpha * image[x][0]], *V[x + 1 :]]
        noise = expected_target(setup, V, x)[0] - image[x][0]
        comparisons += [
            equal(mean, moved, ("E[V′]", "(1 − α)V + αT^πV at x, V elsewhere")),
            equal(noise, 0, ("the mean of the noise", "zero")),
        ]
    return all_of(comparisons)


@claim(
    "eq-6.4",
    "TD moves towards the Bellman operator",
    source="Chapter, eqs. 6.4 and 6.5",
    assumptions=[ON_POLICY],
    idea="The update is linear in its target, and the mean of the target is the Bellman operator.",
)
def td_is_unbiased(trial: Trial) -> Findings:
    r"""$\mathbb{E}[V'(x)] = (1-\alpha)V(x) + \alpha (T^\pi V)(x)$, so the noise
    $R + \gamma V(X') - (T^\pi V)(x)$ has mean 0."""
    yield prove_update(trial, "td")
    yield prove_expected_update(trial)
    generated = cases(
        model=models(), V=lambda case: tables(len(case["model"].states)), alpha=step_sizes()
    )
    yield trial.for_all(expected_update, "generated models, tables and steps", generated)


def meets_the_template(model: Model, V: Rows) -> Comparison:
    """V^π is the code's fixed point on average, and the noise meets Assumption 6.6."""
    setup, limit = setup_for(model, "td", "1", initial=V), [[v] for v in values(model)]
    states = range(len(V))
    first, second = noise_constants(setup)

    variances = [variance_of(target_law(setup, V, x)) for x in states]
    bound = first + second * max(row[0] ** 2 for row in V)
    return all_of(
        [
            equal(mean_targets(model, "td", limit), limit, ("the mean target at V^π", "V^π")),
            at_most(variances, bound, ("E[w²]", "C₁ + C₂‖V‖²")),
        ]
    )


@claim(
    "thm-6.10",
    "TD converges",
    source="Chapter, Theorem 6.10",
    assumptions=[*SAMPLING, ON_POLICY, DISCOUNTED],
    remarks={
        ROBBINS_MONRO: "The template's counterexamples run TD: thm-6.9/unvisited-state for the "
        "sum of the steps, and thm-6.9/constant-step for the sum of their squares.",
        PREDICTABLE: "The template's counterexample, thm-6.9/peeking-step, runs TD on a coin.",
        FINITE_VARIANCE: "Some steps need less. On a state that ends at once, the steps 1/(k+1) "
        "give the sample mean, for which a finite mean is enough.",
        DISCOUNTED: r"$\gamma = 1$ will do if every episode ends, as on the random walk: the "
        "operator then contracts once each state is weighted by its expected time to the end.",
    },
    uses=["thm-6.9", "eq-6.4"],
    idea="TD is the template with one number a state and the Bellman operator, which contracts.",
)
def td_converges(trial: Trial) -> Findings:
    r"""Temporal-difference learning converges to $V^\pi$ with probability 1, from any start."""
    yield from argued(trial, THEOREM_6_10)
    yield trial.for_all(meets_the_template, "generated models and tables", MODELS_AND_VALUES)
    for model, source, size, initial in [
        (PAIR, "iid", "4/(k+4)", 3),
        (NOISY, "online", "4/(k+4)", 0),
        (PAIR, "round-robin", "(n+1)^-0.9", -2),
        (PAIR, "prioritised", "2/(n+2)", 0),
        (random_walk(), "online", "16/(n+16)", 0),
    ]:
        setup = setup_for(model, "td", size, source=source, initial=initial)
        yield trial.converges(setup, steps=2**15, resolution=1 / 12, about=model.name)

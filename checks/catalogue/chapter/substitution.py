"""Exercises 6.2, 6.3 and 6.8: the same recipe over several steps, and for state-action pairs."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction as F

import numpy as np
from hypothesis import strategies as st

from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import (
    DISCOUNTED,
    EVEN,
    SAMPLING,
    STEPS_AT_MOST_ONE,
)
from tdcheck.checks.catalogue.shared.cases import categorical_table, pair_table
from tdcheck.checks.catalogue.shared.distributional import (
    cramer_gap,
    ctd_mean_targets,
    mean_moves,
    projected_operator,
    quantile_gap,
    shortfalls,
)
from tdcheck.checks.catalogue.shared.models import BITS, LADDER, LINGERING, PAIR
from tdcheck.checks.catalogue.shared.particles import equally_likely, wasserstein
from tdcheck.checks.catalogue.shared.targets import iterated, mean_targets
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.proofs.updates import prove_update, window_lengths
from tdcheck.checks.strategies import Rows, cases, chains, models, supports, tables
from tdcheck.theory import Model, modulus, n_step_chain, pair_chain, state_chain
from tdcheck.theory.fixed_points.categorical import categorical_fixed_point
from tdcheck.theory.fixed_points.quantile import quantile_fixed_point
from tdcheck.theory.fixed_points.values import action_values
from tdcheck.theory.operators.categorical import even_support
from tdcheck.theory.operators.quantile import levels, quantile_operator, target_law
from tdcheck.theory.operators.values import averaged, bellman

FRESH = "each update draws a fresh window of n steps"
SMALL_MODELS, STEPS = models(states=2, actions=2, outcomes=2), st.integers(2, 3)


def mean_target_is_n_backups(model: Model, Q: Rows, n: int) -> Comparison:
    """For pairs, and then for states, whose table is the first rows of Q."""
    comparisons, V = [], Q[: len(model.states)]
    for table, backup, acted_on in (
        (Q, averaged(model.policy), model),
        (V, bellman, state_chain(model)),
    ):
        image = iterated(backup, acted_on, table, n)
        means = mean_targets(model, "td", table, n_step=n, state_action=acted_on is model)
        comparisons.append(equal(means, image, ("the mean n-step target", "(T^π)ⁿ of the table")))
    return all_of(comparisons)


@claim(
    "ex-6.2",
    "n-step TD by substitution",
    source="Chapter, Exercise 6.2",
    assumptions=[*SAMPLING, FRESH],
    uses=["thm-6.9", "bellman-contraction"],
    idea="Write the operator as an expectation, and put what was sampled in place of each random "
    "variable. Here the operator is T^π applied n times, which has the same fixed point.",
)
def n_step_by_substitution(trial: Trial) -> Findings:
    r"""The target $\sum_{t<n}\gamma^t R_t + \gamma^n V(X_n)$ is unbiased for $(T^\pi)^n V$, and its
    update converges to $V^\pi$. With $Q(X_n, A_n)$ in place of $V(X_n)$, it converges to
    $Q^\pi$."""
    yield prove_update(trial, "td", steps=window_lengths(trial)[1:])
    generated = cases(model=SMALL_MODELS, Q=pair_table, n=STEPS)
    yield trial.for_all(
        mean_target_is_n_backups, "generated models and tables", generated, share=0.4
    )
    for setup, about in [
        (setup_for(PAIR, "td", "3/(k+3)", n_step=3, initial=2), PAIR.name),
        (
            setup_for(
                LINGERING, "td", "2/(n+2)", n_step=2, source="round-robin", state_action=True
            ),
            f"the pairs of {LINGERING.name}",
        ),
    ]:
        yield trial.converges(setup, steps=2**15, resolution=1 / 12, about=about)


def n_steps_contract(chain: Model, first: Rows, second: Rows, n: int) -> Comparison:
    """The rows are equally likely locations. W₁ and W₂ are compared by their p-th powers."""
    long, factor, comparisons = n_step_chain(chain, n), chain.discount**n, []
    for p in 1, 2, None:
        before, after = [], []
        for x in range(len(first)):
            before.append(wasserstein(equally_likely(first[x]), equally_likely(second[x]), p))
            after.append(wasserstein(target_law(long, first, x), target_law(long, second, x), p))
        names = f"W_{p or '∞'} after (T^π)ⁿ", "γⁿ times that before"
        comparisons.append(at_most(after, factor ** (p or 1) * max(before), names))
    projected = quantile_gap(quantile_operator(long, first), quantile_operator(long, second), None)
    moves, names = mean_moves(chain, first, n=n), ("n-step QTD's mean move", "τ − P(Z < θ)")
    return all_of(
        [
            *comparisons,
            at_most(projected, factor * max(before), ("W∞ after Π_Q (T^π)ⁿ", "γⁿ·W∞ before")),
            equal(moves, shortfalls(chain, first, n), names),
        ]
    )


def n_step_ctd_is_unbiased(chain: Model, support: Sequence[F], eta: Rows, n: int) -> Comparison:
    means = ctd_mean_targets(chain, support, eta, n_step=n)
    operator = projected_operator(n_step_chain(chain, n), support, eta)
    limit, factor = categorical_fixed_point(chain, support, n), chain.discount**n
    squares = modulus(chain, "categorical", support=support, atoms=len(support), n_step=n).squares
    after, before = cramer_gap(means, limit, support), cramer_gap(eta, limit, support)
    return all_of(
        [
            at_most(squares, factor, ("the bounds on the modulus squared", "γⁿ")),
            at_most(after, factor * before, ("ℓ₂² to the fixed point", "γⁿ times that before")),
            equal(means, operator, ("n-step CTD's mean target", "Π_C (T^π)ⁿη")),
        ]
    )


def fixed_points_approach_the_projection(longest: int) -> Comparison:
    """The return is uniform on [0, 2], and no two laws there are more than 2 apart in ℓ₂² or W∞."""
    support, errors, allowed = even_support(F(0), F(2), 4), [], []
    projected, quantiles = [[F(1, 6), F(1, 3), F(1, 3), F(1, 6)]], [[2 * tau for tau in levels(3)]]
    for n in range(1, longest + 1):
        ends = quantile_fixed_point(BITS, 3, n)
        categorical = cramer_gap(categorical_fixed_point(BITS, support, n), projected, support)
        quantile = max(quantile_gap(end, quantiles, None) for end in (ends.lower, ends.upper))
        errors.append([categorical, quantile])
        allowed.append([2 * BITS.discount**n] * 2)
    return at_most(errors, allowed, ("ℓ₂² to Π_C η^π and W∞ to Π_Q η^π, for each n", "2γⁿ"))


@claim(
    "ex-6.3",
    "n-step distributional learning",
    source="Chapter, Exercise 6.3",
    assumptions=[
        DISCOUNTED,
        FRESH,
        "the conditions of the one-step theorems",
        r"the quantiles of $\eta^\pi$ are unique",
    ],
    uses=["thm-6.12", "qtd-convergence", "categorical-contraction", "quantile-contraction"],
    idea="n steps are one step of a model with the discount γⁿ, so one-step results carry over. "
    "The estimate, with its error of projection, then enters only with the weight γⁿ.",
)
def n_step_distributions(trial: Trial) -> Findings:
    r"""$(T^\pi)^n$ contracts by $\gamma^n$ in $\bar W_p$. With $\Pi_C$ it contracts by
    $\gamma^{n/2}$ in the Cramér distance, and with $\Pi_Q$ by $\gamma^n$ in $\bar W_\infty$.
    $n$-step CTD and QTD converge to the fixed points, which tend to $\Pi_C\eta^\pi$ and
    $\Pi_Q\eta^\pi$ as $n$ grows."""
    for algorithm in "ctd", "qtd":
        yield prove_update(trial, algorithm, steps=window_lengths(trial)[1:])
    generated = cases(
        chain=chains(outcomes=2),
        first=lambda case: tables(len(case["chain"].states), 2),
        second=lambda case: tables(len(case["chain"].states), 2),
        n=STEPS,
    )
    yield trial.for_all(n_steps_contract, "generated chains and locations", generated, share=0.3)
    generated = cases(
        chain=chains(outcomes=2), support=supports(atoms=4), eta=categorical_table, n=STEPS
    )
    yield trial.for_all(
        n_step_ctd_is_unbiased, "generated chains and supports", generated, share=0.3
    )
    yield trial.example(fixed_points_approach_the_projection, f"{BITS.name}, n up to 7", longest=7)
    ladder = replace(LADDER, discount=F(9, 10))
    setup = setup_for(ladder, "ctd", "4/(k+4)", n_step=2, atoms=3, support=(0, 2))
    yield trial.converges(setup, steps=2**16, resolution=1 / 40, about=ladder.name)
    setup = setup_for(PAIR, "qtd", "(n+1)^-0.7", n_step=2, atoms=3)
    yield trial.converges(setup, steps=2**14, resolution=1 / 10, about=PAIR.name)


def pair_limits_are_kept(model: Model, support: Sequence[F]) -> Comparison:
    Q = [[q] for q in action_values(model)]
    eta = categorical_fixed_point(pair_chain(model), support)
    td = mean_targets(model, "td", Q, state_action=True)
    ctd = ctd_mean_targets(model, support, eta, state_action=True)
    mixed = [
        sum(model.policy[pair] * np.array(eta[pair]) for pair in model.pairs(x))
        for x in range(len(model.states))
    ]
    return all_of(
        [
            equal(td, Q, ("TD's mean target", "Q^π")),
            equal(ctd, eta, ("CTD's mean target", "η̂")),
            equal(mixed, categorical_fixed_point(model, support), ("Σₐ π(a|x)η̂(x,a)", "η̂(x)")),
        ]
    )


@claim(
    "ex-6.8",
    "TD and CTD converge for state-action pairs",
    source="Chapter, Exercise 6.8",
    assumptions=["Robbins–Monro for each pair", *SAMPLING[1:], STEPS_AT_MOST_ONE, EVEN],
    uses=["thm-6.10", "thm-6.12"],
    idea="Under a fixed policy the pairs form a Markov chain of their own. Call each pair a state, "
    "and the two theorems apply as they stand.",
)
def state_action_versions(trial: Trial) -> Findings:
    r"""With a row for each pair $(x, a)$ and $A' \sim \pi(\cdot \mid X')$, TD converges to $Q^\pi$,
    and CTD to the categorical fixed point for pairs, with probability 1."""
    generated = cases(model=SMALL_MODELS, support=supports(atoms=4))
    yield trial.for_all(pair_limits_are_kept, "generated models and supports", generated, share=0.4)
    for setup in [
        setup_for(LINGERING, "ctd", "8/(k+8)", state_action=True, atoms=3, support=(-1, 2)),
        setup_for(LINGERING, "td", "10/(k+10)", state_action=True, source="online"),
    ]:
        about = f"the pairs of {LINGERING.name}"
        yield trial.converges(setup, steps=2**15, resolution=1 / 8, about=about)

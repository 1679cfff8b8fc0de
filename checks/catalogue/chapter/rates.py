"""Footnote 52 and Exercise 6.10: which steps are fast, and which conditions TD needs."""

from collections.abc import Sequence
from fractions import Fraction as F
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st

from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, bounds, claim, equal, less
from tdcheck.checks.catalogue.shared.assumptions import FINITE_VARIANCE
from tdcheck.checks.catalogue.shared.models import noisy_loop
from tdcheck.checks.catalogue.shared.runs import averages, sample_weights, tables_along
from tdcheck.checks.catalogue.shared.targets import mean_square_error
from tdcheck.checks.convergence.sampler import cdf
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.proving import Unknowns, prove
from tdcheck.checks.strategies import cases, discounts, rationals, step_sizes
from tdcheck.checks.windows import Draw
from tdcheck.theory import Cauchy, Outcome, chain_of, parse
from tdcheck.theory.exact.intervals import Real, apply, ball, ends
from tdcheck.theory.models.builtin import cauchy
from tdcheck.theory.schedules.verdicts import per_entry, sums

SOURCE = "Chapter, Exercise 6.10"
BELOW_ONE = r"for the product, steps lie in $[0, 1)$"


def error_is_a_gamma_ratio(gamma: F, reward: F, steps: int) -> Comparison:
    """Γ(k + γ)/Γ(γ) is γ(γ + 1)⋯(γ + k − 1). The estimate starts 1 above the value."""
    limit, loop = reward / (1 - gamma), chain_of([[Outcome(F(1), reward, 0)]], gamma)
    setup = setup_for(loop, "td", "1/(n+1)", initial=limit + 1)
    errors = tables_along(setup, [Draw(0, 0)] * steps)[1:, 0, 0] - limit
    closed = [prod((gamma + j) / (j + 1) for j in range(k + 1)) for k in range(steps)]
    # eₖ·k^(1−γ) rises and eₖ·(k + 1)^(1−γ) falls, which fixes the order. Both are raised to q.
    q, p = gamma.denominator, gamma.denominator - gamma.numerator
    rising, falling = ([e**q * (k + s) ** p for k, e in enumerate(errors, 1)] for s in (0, 1))
    return all_of(
        [
            at_most(rising[:-1], rising[1:], ("eₖ·k^(1−γ)", "the next")),
            at_most(falling[1:], falling[:-1], ("eₖ·(k + 1)^(1−γ)", "the one before")),
            equal(errors, closed, ("TD's error", "Γ(k + γ)/(Γ(γ)·k!)")),
        ]
    )


def next_mean_square(square: Real, alpha: Real, gamma: F) -> Real:
    """(1 − (1 − γ)α)²·e² + α², in fractions or in certified arithmetic."""
    kept = apply("-", F(1), apply("*", 1 - gamma, alpha))
    return apply("+", apply("*", apply("*", kept, kept), square), apply("*", alpha, alpha))


def mean_square_follows(gamma: F, error: F, alpha: F) -> Comparison:
    found = mean_square_error(setup_for(noisy_loop(gamma), "td", "1"), error, alpha, F(0))
    names = "TD's mean square error", "(1 − (1 − γ)α)²e² + α²"
    return equal(found, next_mean_square(error**2, alpha, gamma), names)


def faster_as_predicted(gamma: F, beta: F, k: int) -> Comparison:
    """Which schedule leaves the smaller share of its mean square error, from update k to 2k."""
    shares = []
    for power in beta, F(1):
        squares: list[Real] = [ball(F(0))]
        for n in range(2 * k):
            squares.append(next_mean_square(squares[-1], apply("^", ball(F(n + 1)), -power), gamma))
        low, high = ends(apply("/", squares[-1], squares[k]))
        shares.append((F(int(low * 10**4), 10**4), F(int(high * 10**4) + 1, 10**4)))
    slow, harmonic = shares
    if 2 * (1 - gamma) < beta:
        return less(slow[1], harmonic[0], ("the share left by (n+1)^−β", "that left by 1/(n+1)"))
    return less(harmonic[1], slow[0], ("the share left by 1/(n+1)", "that left by (n+1)^−β"))


@claim(
    "footnote-52",
    "Bootstrapping wants steps that fall more slowly",
    source="Chapter, footnote 52",
    assumptions=["one state that loops", r"$\beta < 1$"],
    uses=["thm-6.10"],
    idea="TD removes only the share (1 − γ)α of its error, so under 1/(n+1) the mean square falls "
    "no faster than k^−2(1−γ). Slower steps forget the start, and leave noise of order k^−β.",
)
def slower_steps(trial: Trial) -> Findings:
    r"""With a constant reward and $\alpha = 1/(n+1)$, TD's error is
    $e_0\,\Gamma(k+\gamma)/(\Gamma(\gamma)\,k!)$, of order $k^{-(1-\gamma)}$. With noisy rewards,
    $(n+1)^{-\beta}$ gives the mean square error a better rate exactly when
    $2(1-\gamma) < \beta$."""
    short = discounts().filter(lambda gamma: gamma.denominator <= 100)  # It becomes an exponent.
    generated = cases(gamma=short, reward=rationals(), steps=st.integers(2, 24))
    yield trial.for_all(
        error_is_a_gamma_ratio, "loops and numbers of updates", generated, share=0.4
    )
    generated = cases(gamma=discounts(), error=rationals(), alpha=step_sizes())
    yield trial.for_all(mean_square_follows, "updates with rewards ±1", generated, share=0.4)
    pairs = [(F(3, 4), F(3, 5)), (F(3, 4), F(2, 5)), (F(9, 10), F(3, 5)), (F(1, 4), F(9, 10))]
    for gamma, beta in trial.by_effort(pairs[:2], pairs, pairs):
        scope = f"γ = {gamma}, β = {beta}: the certified decay from update 512 to 1,024"
        yield trial.example(faster_as_predicted, scope, gamma=gamma, beta=beta, k=512)


def coin_runs(alphas: Sequence[F]) -> tuple[F, F]:
    """The mean and variance of TD's estimate of a fair coin, from 0, over all runs."""
    last = np.array([averages(alphas, run)[-1] for run in product((0, 1), repeat=len(alphas))])
    mean = last.sum() / len(last)
    return mean, ((last - mean) ** 2).sum() / len(last)


def small_steps_stop_short(k: int) -> Comparison:
    mean, _ = coin_runs([F(1, (j + 2) ** 2) for j in range(k)])
    return equal(mean, F(k, 4 * (k + 1)), ("E[Vₖ]", "k/(4(k + 1)), which tends to 1/4, not 1/2"))


def large_steps_stay_noisy(k: int) -> Comparison:
    _, variance = coin_runs([F(1, 2)] * k)
    return equal(variance, (1 - F(1, 4) ** k) / 12, ("Var Vₖ", "(1 − 4⁻ᵏ)/12, which tends to 1/12"))


def powers_that_serve(betas: Sequence[F]) -> Comparison:
    found = [beta for beta in betas if per_entry(f"1/(n+1)^({beta})", "iid", 2).holds]
    stated = [beta for beta in betas if F(1, 2) < beta <= 1]
    return equal(found, stated, ("the β that meet Robbins–Monro", "those in (1/2, 1]"))


def product_is_squeezed(alphas: Sequence[F]) -> Comparison:
    """∏(1 − α) is the weight that TD leaves on its first estimate."""
    kept, total = averages(alphas, [0] * len(alphas), F(1))[-1], sum(alphas)
    return all_of(
        [
            less(0, kept, ("zero", "∏(1 − α)")),
            at_most(1 - total, kept, ("1 − Σα", "∏(1 − α)")),
            at_most(kept, 1 / (1 + total), ("∏(1 − α)", "1/(1 + Σα)")),
        ]
    )


def any_steps(s: Unknowns) -> dict[str, Any]:
    alphas = s.reals("α", 3)
    s.assume(*(alpha >= 0 for alpha in alphas), *(alpha < 1 for alpha in alphas))
    return {"alphas": alphas}


def coin_recursions(k: F, mean: F, deviation: F) -> Comparison:
    """From the two closed forms at any time, one update of TD gives them at the next."""
    short = [averages([1 / (k + 2) ** 2], [z], k / (4 * (k + 1)))[1] for z in (0, 1)]
    noisy = [
        averages([F(1, 2)], [z], mean + side * deviation)[1] for z in (0, 1) for side in (1, -1)
    ]
    spread = sum(value**2 for value in noisy) / 4 - (sum(noisy) / 4) ** 2
    return all_of(
        [
            equal(sum(short) / 2, (k + 1) / (4 * (k + 2)), ("E[Vₖ₊₁]", "(k + 1)/(4(k + 2))")),
            equal(
                spread - F(1, 12),
                (deviation**2 - F(1, 12)) / 4,
                ("Var Vₖ₊₁ − 1/12", "a quarter of the last gap"),
            ),
        ]
    )


@claim(
    "ex-6.10",
    "TD needs both Robbins–Monro conditions",
    source=SOURCE,
    assumptions=[FINITE_VARIANCE, BELOW_ONE],
    uses=["thm-6.10", "noise-average"],
    idea="∏(1 − α) is the weight left on the first guess. It is at most 1/(1 + Σα), and over a "
    "tail of the steps at least 1 − Σα, so it vanishes just when the sum is infinite.",
)
def conditions_are_needed(trial: Trial) -> Findings:
    r"""On a fair coin, TD misses $V^\pi$ with the steps $1/(k+2)^2$, and never settles with the
    step $1/2$. The steps $1/(n+1)^\beta$ meet both conditions exactly for $\beta \in (1/2, 1]$. And
    $\prod_k (1-\alpha_k) = 0$ exactly when $\sum_k \alpha_k = \infty$."""
    yield prove(
        trial,
        coin_recursions,
        "the steps of the inductions for E[Vₖ] = k/(4(k + 1)) and for Var Vₖ → 1/12, at every k",
        lambda s: {
            "k": s.choice([F(0), s.positive("k")]),
            "mean": s.real("mean"),
            "deviation": s.real("deviation"),
        },
        part="the steps of two inductions",
    )
    yield prove(
        trial,
        product_is_squeezed,
        "0 < ∏(1 − α), between 1 − Σα and 1/(1 + Σα), for all steps in [0, 1); fixed: 3 updates",
        any_steps,
        part="bounds on a product of 3",
    )
    yield trial.example(small_steps_stop_short, "α = 1/(k+2)², over all runs", k=6)
    yield trial.example(large_steps_stay_noisy, "α = 1/2, over all runs", k=6)
    betas = [F(n, 100) for n in (0, 25, 49, 50, 51, 75, 99, 100, 101, 200)]
    yield trial.example(powers_that_serve, "powers on both sides of 1/2 and of 1", betas=betas)
    generated = cases(alphas=st.lists(rationals(0, F(9, 10)), min_size=1, max_size=8))
    yield trial.for_all(product_is_squeezed, "sequences of steps", generated, share=0.5)


def cauchy_scale_shrinks(step_size: str, k: int) -> Comparison:
    weights = sample_weights(step_size, k)
    scale = sum(map(abs, weights))
    working = [
        f"after {k} updates, V is the sum of the rewards with the weights {written(weights)}",
        "a reward with the weight w has the characteristic function exp(−|w|·|s|)",
        f"these multiply, so V is Cauchy with the scale Σ|w| = {scale}",
    ]
    return less(scale, 1, ("the scale of the estimate", "the scale of one reward"), working)


@claim(
    "ex-6.10/cauchy",
    "Cauchy rewards never average out",
    expected="refuted",
    source=f"{SOURCE} (iv)",
    drops=FINITE_VARIANCE,
    idea="An average of Cauchy samples is as widely spread as one of them: sooner or later comes "
    "a reward so large that it outweighs all the others.",
)
def cauchy_rewards(trial: Trial) -> Findings:
    r"""Under the Robbins–Monro conditions TD converges, whatever the law of the rewards."""
    settles = (
        "After a first step of 1, every update keeps the weights positive with the sum 1. So V is "
        "standard Cauchy for ever, and cannot tend to a constant."
    )
    size, steps, replicas = "1/(k+1)", 1000, trial.by_effort(2**11, 2**13, 2**15)
    yield trial.refute(cauchy_scale_shrinks, f"α = {size}", settles=settles, step_size=size, k=6)
    learner = trial.learner(setup_for(cauchy(), "td", size), replicas=replicas, steps=steps)
    uniforms = cdf(Cauchy(F(0), F(1)), learner.run(steps).tables.ravel())
    yield trial.statistical(
        "still Cauchy",
        f"after {steps:,} updates V is still standard Cauchy, by the DKW inequality",
        partial(bounds.uniformity_excess, uniforms),
        replicas=replicas,
    )


def product_vanishes_only_with_the_sum(step_size: str) -> Comparison:
    schedule = parse(step_size)
    alphas = [schedule.bounds(k, k)[0] for k in range(4)]
    products, verdict = averages(alphas, [0] * 4, F(1))[1:], sums(schedule)
    working = [
        f"the steps begin {written(alphas)}",
        f"so the products ∏(1 − α) begin {written(products)}",
        verdict.reason,
    ]
    return equal(products[-1] == 0, not verdict.finite, ("the product is 0", "Σα = ∞"), working)


@claim(
    "ex-6.10/product",
    "One step of 1 empties the product",
    expected="refuted",
    source=f"{SOURCE} (v)",
    drops=BELOW_ONE,
    correction="The steps should lie in [0, 1), or the product should vanish from every starting "
    "index. The published book may differ.",
    idea="A step of 1 forgets the first guess at once, however small the later steps are.",
)
def product_with_a_whole_step(trial: Trial) -> Findings:
    r"""For steps in $[0, 1]$, $\prod_k (1-\alpha_k) = 0$ only if $\sum_k \alpha_k = \infty$."""
    settles = "A product with a factor 0 stays 0, and the order of its terms decides the sum."
    size = "1/(k+1)^2"
    yield trial.refute(
        product_vanishes_only_with_the_sum, f"α = {size}", settles=settles, step_size=size
    )

"""Section 6.4 and Remark 6.1: finding a quantile from samples, one sign at a time."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction as F
from itertools import pairwise
from math import ceil, floor
from typing import Any

import numpy as np
from hypothesis import strategies as st

from tdcheck.algorithms import ExactLearner, Setup
from tdcheck.algorithms.steps import Array
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, bounds, claim, equal, less
from tdcheck.checks.catalogue.shared.curves import curve, history
from tdcheck.checks.convergence.sampler import cdf
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.proving import prove
from tdcheck.checks.proofs.updates import prove_update
from tdcheck.checks.results.records import Evidence, Figure, Panel
from tdcheck.checks.strategies import cases, rationals, step_sizes
from tdcheck.theory.exact.integrals import cdf_bounds
from tdcheck.theory.model import Model, Outcome, chain_of
from tdcheck.theory.models.builtin import coin
from tdcheck.theory.operators.quantile import quantile_loss
from tdcheck.theory.rewards import Continuous, Normal, Uniform

LEVELS = rationals(F(1, 10), F(9, 10))
SAMPLES = st.lists(rationals(), min_size=1, max_size=6)
EXERCISE_LEVELS, STEP = (F(1, 100), F(1, 10), F(1, 2)), F(1, 100)
LAWS = {
    "N(1, 2)": [Outcome(F(1), Normal(F(1), F(2)), None)],
    "a fair coin": [Outcome(F(1, 2), F(0), None), Outcome(F(1, 2), F(1), None)],
    "δ₁/3 + 2U[2, 3]/3": [
        Outcome(F(1, 3), F(1), None),
        Outcome(F(2, 3), Uniform(F(2), F(3)), None),
    ],
}


def regression_at(levels: Sequence[F], model: Model, start: F = F(0)) -> Setup:
    """Quantile regression on a model's reward, at levels other than the midpoints."""
    setup = setup_for(model, "quantile-regression", str(STEP), atoms=len(levels), initial=start)
    return replace(setup, levels=tuple(levels))


def move(tau: F, theta: F, z: F) -> Any:
    """How far the code moves θ after the sample z, with a step of 1."""
    learner = ExactLearner(regression_at([tau], coin()), [[theta]])
    learner.feed(learner.step(0, 0, reward=z), F(1))
    return learner.table[0, 0] - theta


def move_is_a_subgradient(tau: F, theta: F, z: F, other: F) -> Comparison:
    loss, slope = quantile_loss(tau, theta, z), -move(tau, theta, z)
    h = abs(z - theta) or 1  # The loss is straight for at least this far to the left of θ.
    left_slope = (loss - quantile_loss(tau, theta - h, z)) / h
    tangent = loss + slope * (other - theta)
    return all_of(
        [
            equal(slope, left_slope, ("minus the move", "the slope of the loss from the left")),
            at_most(tangent, quantile_loss(tau, other, z), ("the tangent", "the loss")),
        ]
    )


@claim(
    "eq-6.12",
    "Quantile regression descends the quantile loss",
    source="Chapter, eqs. 6.11 and 6.12",
    idea="The loss is a lopsided V with its tip at the sample: the slope is −τ on the left of it "
    "and 1 − τ on the right. The update goes downhill by that slope.",
)
def regression_descends(trial: Trial) -> Findings:
    r"""The move $\tau - \mathbf{1}\{z < \theta\}$ is minus a subgradient of the quantile loss
    $|\mathbf{1}\{z < \theta\} - \tau|\,|z - \theta|$, and minus its gradient if $z \neq \theta$."""
    yield prove_update(trial, "quantile-regression")
    yield prove(
        trial,
        move_is_a_subgradient,
        "all levels in [0, 1], estimates, samples and points of comparison",
        lambda s: {"tau": s.unit("τ"), **{name: s.real(name) for name in ("theta", "z", "other")}},
        part="the whole statement",
    )
    generated = cases(tau=LEVELS, theta=rationals(), z=rationals(), other=rationals())
    yield trial.for_all(move_is_a_subgradient, "levels, estimates and samples", generated)
    tie = {"tau": F(1, 4), "theta": F(1), "z": F(1), "other": F(0)}
    yield trial.example(move_is_a_subgradient, "a sample equal to the estimate", **tie)


def mean_loss(sample: Sequence[F], tau: F, theta: F) -> F:
    return F(sum(quantile_loss(tau, theta, z) for z in sample), len(sample))


def probes(sample: Sequence[F]) -> list[F]:
    """The atoms, and a point in each gap and beyond each end. The loss bends only at atoms."""
    edges = sorted({min(sample) - 2, *sample, max(sample) + 2})
    return sorted({*sample, *((a + b) / 2 for a, b in pairwise(edges))})


def minimisers(sample: Sequence[F], tau: F) -> list[F]:
    losses = {theta: mean_loss(sample, tau, theta) for theta in probes(sample)}
    return [theta for theta, loss in losses.items() if loss == min(losses.values())]


def loss_is_convex(sample: Sequence[F], tau: F, a: F, b: F, share: F) -> Comparison:
    """For the law that is uniform on a list of numbers."""
    chord = share * mean_loss(sample, tau, a) + (1 - share) * mean_loss(sample, tau, b)
    curved = mean_loss(sample, tau, share * a + (1 - share) * b)
    ordered, rank = sorted(sample), tau * len(sample)
    low, high = ordered[ceil(rank) - 1], ordered[floor(rank)]
    between = [theta for theta in probes(sample) if low <= theta <= high]
    return all_of(
        [
            at_most(curved, chord, ("the loss", "its chord")),
            equal(minimisers(sample, tau), between, ("the minimisers", "the τ-quantiles")),
        ]
    )


@claim(
    "remark-6.1",
    "The quantile loss is least on an interval",
    source="Chapter, Remark 6.1",
    assumptions=["the law has a finite mean"],
    uses=["eq-6.12"],
    idea="An average of convex functions is convex. Its slope is F(θ) − τ, which rises through 0 "
    "between the least and the greatest τ-quantile.",
)
def loss_has_an_interval_of_minimisers(trial: Trial) -> Findings:
    r"""The expected quantile loss is convex in $\theta$, and its minimisers are the interval on
    which $P(Z < \theta) \le \tau \le P(Z \le \theta)$."""
    generated = cases(sample=SAMPLES, tau=LEVELS, a=rationals(), b=rationals(), share=step_sizes())
    yield trial.for_all(loss_is_convex, "finite laws and levels", generated)


def minimisers_are_the_level_set(sample: Sequence[F], tau: F) -> Comparison:
    """At the atoms, between them and beyond them, for the law that is uniform on a list."""
    below = {theta: F(sum(z <= theta for z in sample), len(sample)) for theta in probes(sample)}
    working = [f"Z is uniform on {written(sample)}, and τ = {tau}"]
    working += [
        f"at θ = {theta}, F(θ) = {share} and the loss is {mean_loss(sample, tau, theta)}"
        for theta, share in below.items()
    ]
    level_set = [theta for theta, share in below.items() if share == tau]
    return equal(minimisers(sample, tau), level_set, ("the minimisers", "where F(θ) = τ"), working)


@claim(
    "remark-6.1/level-set",
    "The minimisers are not a level set",
    expected="refuted",
    source="Chapter, Remark 6.1",
    correction="For a law with atoms, the set should be where P(Z < θ) ≤ τ ≤ P(Z ≤ θ). The "
    "published book may differ.",
    idea="At an atom the distribution function jumps, and may pass τ without ever equalling it.",
)
def level_set(trial: Trial) -> Findings:
    r"""The minimisers of the expected quantile loss are $\{\theta : F(\theta) = \tau\}$."""
    for tau in F(1, 10), F(1, 2):
        yield trial.refute(
            minimisers_are_the_level_set, f"a fair coin, τ = {tau}", sample=[F(0), F(1)], tau=tau
        )
    yield trial.search(
        minimisers_are_the_level_set, "finite laws", cases(sample=SAMPLES, tau=LEVELS)
    )


def chance_below(model: Model, theta: F) -> tuple[F, F]:
    """Certified bounds on P(Z < θ)."""
    low = high = F(0)
    for probability, reward, _ in model.outcomes[0]:
        ends = cdf_bounds(reward, theta) if isinstance(reward, Continuous) else [reward < theta] * 2
        low, high = low + probability * ends[0], high + probability * ends[1]
    return low, high


def quantile(model: Model, tau: F) -> F:
    """The least τ-quantile, rounded down to within 2⁻²⁰, for a law that has it in [−8, 8]."""
    theta = F(-8)
    for power in range(3, -21, -1):
        if chance_below(model, theta + F(2) ** power)[1] < tau:
            theta += F(2) ** power
    return theta


def drift_turns_at_the_quantiles(model: Model, levels: Sequence[F]) -> Comparison:
    """The code's mean move is upward at the rounded quantile, and not so 2⁻¹⁹ further up."""
    comparisons = []
    for tau in levels:
        low = quantile(model, tau)
        drifts = [
            p * move(tau, theta, theta - 1) + (1 - p) * move(tau, theta, theta + 1)
            for theta in (low, low + F(1, 2**19))
            for p in chance_below(model, theta)
        ]
        comparisons += [
            less(0, drifts[:2], ("zero", "the mean move below the quantile")),
            at_most(drifts[2:], 0, ("the mean move above the quantile", "zero")),
        ]
    return all_of(comparisons)


def _law_of_falls(model: Model, tau: float, start: float, steps: int) -> Array:
    """P(j samples fell below the estimate), which is then θ₀ + α(kτ − j) after k steps."""
    chances = np.ones(1)
    for k in range(steps):
        theta = start + float(STEP) * (k * tau - np.arange(k + 1))
        falls = chances * sum(
            float(p) * (cdf(z, theta) if isinstance(z, Continuous) else float(z) < theta)
            for p, z, _ in model.outcomes[0]
        )
        chances = np.append(chances - falls, 0) + np.append(0, falls)
    return chances


def _follows_its_law(trial: Trial, model: Model) -> Evidence:
    # From 0 itself θ would keep landing on an atom, where rounding decides the comparison.
    start, steps, replicas = F(1, 2**16), trial.by_effort(256, 1024, 4096), 4096
    setup = regression_at(EXERCISE_LEVELS, model, start)
    found = trial.learner(setup, replicas=replicas, steps=steps).run(steps).tables[:, 0]
    # Spreading each count over its own jump of the distribution function makes it uniform.
    spread, uniforms = np.random.default_rng(trial.next_seed()).random(replicas), []
    for tau, theta in zip(map(float, EXERCISE_LEVELS), found.T, strict=True):
        counts = np.rint(steps * tau - (theta - float(start)) / float(STEP))
        below = np.append(0, _law_of_falls(model, tau, float(start), steps).cumsum())
        uniforms.append(np.interp(counts + spread, np.arange(steps + 2), below))
    return trial.statistical(
        f"the law on {model.name}",
        f"on {model.name}, each estimate has its exact law after {steps:,} steps of {STEP}",
        lambda level: [bounds.uniformity_excess(u, level / len(uniforms)) for u in uniforms],
        replicas=replicas,
    )


def _paths(trial: Trial, model: Model) -> Panel:
    steps = range(0, 20_001, 100)
    learner = trial.learner(regression_at(EXERCISE_LEVELS, model), replicas=1, steps=steps[-1])
    series = []
    for tau, path in zip(EXERCISE_LEVELS, history(learner, steps)[:, 0, 0].T, strict=True):
        label, exact = f"τ = {float(tau)}", [quantile(model, tau)] * 2
        series += [
            curve(label, steps, path),
            curve(f"{label}, exact", [0, steps[-1]], exact, style="exact", group=label),
        ]
    return Panel(title=model.name, x_label="samples", y_label="estimate", series=series)


@claim(
    "ex-6.4",
    "Quantile regression on three laws",
    source="Chapter, eq. 6.13 and Exercise 6.4",
    assumptions=[r"$\mathcal{N}(1, 2)$ is read as having the variance 2"],
    uses=["eq-6.12", "remark-6.1"],
    idea="The mean move is α(τ − P(Z < θ)), so θ is pushed towards the quantile from both sides: "
    "firmly at an atom, feebly in a thin tail, and not at all within an interval of quantiles.",
)
def regression_on_three_laws(trial: Trial) -> Findings:
    r"""On a normal law, a coin and a mixture, at $\tau = 0.01$, $0.1$ and $0.5$, quantile
    regression drifts towards the $\tau$-quantiles. With a constant step it then hovers around them,
    and with decreasing steps it converges."""
    models = [chain_of([law], F(0), name=name) for name, law in LAWS.items()]
    for model in models:
        yield trial.example(
            drift_turns_at_the_quantiles, model.name, model=model, levels=EXERCISE_LEVELS
        )
        yield _follows_its_law(trial, model)
    for model in models:
        setup = setup_for(model, "quantile-regression", "(n+1)^-0.65", atoms=5)
        yield trial.converges(setup, steps=2**14, resolution=1 / 4, about=model.name)
    yield Figure(
        name="quantile-regression",
        caption="From 0, with the step 0.01; the least exact quantiles are dashed. The thin normal "
        "tail is reached slowly, an estimate clings to an atom, and the coin's median wanders, "
        "because every point of [0, 1] is one.",
        panels=[_paths(trial, model) for model in models],
    )

"""Section 6.7 and Remark 6.2: the running average as a weighted sum, and as a supermartingale."""

from collections.abc import Sequence
from fractions import Fraction as F
from itertools import product
from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st

from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import BOUNDED, CENTRED, UNIT_STEPS
from tdcheck.checks.catalogue.shared.runs import averages, sample_weights
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.proving import Unknowns, proof_size, prove
from tdcheck.checks.strategies import cases, rationals, step_sizes

STEP_LISTS = st.lists(step_sizes(), min_size=2, max_size=4)
STEPS_AND_NOISES = cases(
    alphas=st.lists(step_sizes(), min_size=1, max_size=6),
    noises=lambda c: st.lists(rationals(), min_size=len(c["alphas"]), max_size=len(c["alphas"])),
)


def weighted_sum(alphas: Sequence[F], noises: Sequence[F]) -> Any:
    """Σₗ (1 − αₖ)⋯(1 − αₗ₊₁)·αₗZₗ."""
    kept = (prod(1 - later for later in alphas[i + 1 :]) for i in range(len(alphas)))
    return sum(map(prod, zip(kept, alphas, noises, strict=True)))


def average_is_the_sum(alphas: Sequence[F], noises: Sequence[F]) -> Comparison:
    found = averages(alphas, noises)[-1]
    return equal(found, weighted_sum(alphas, noises), ("Z̄ₖ₊₁", "the weighted sum of Z₀, …, Zₖ"))


def weights_are_equal(k: int) -> Comparison:
    return equal(sample_weights("1/(k+1)", k), [F(1, k)] * k, ("the weights", "1/k"))


@claim(
    "noise-average",
    "The recursion is a weighted sum",
    source="Chapter, Section 6.7",
    idea="A sample enters with the weight α, and every later update keeps the share 1 − α of it.",
)
def recursion_is_a_sum(trial: Trial) -> Findings:
    r"""From $\bar Z_0 = 0$, $\bar Z_{k+1} = \sum_{l \le k} \alpha_l Z_l \prod_{s=l+1}^{k}
    (1-\alpha_s)$. With $\alpha_k = 1/(k+1)$ this is the plain average."""
    longest = proof_size(trial)

    def any_run(s: Unknowns) -> dict[str, Any]:
        k = s.choice(range(1, longest + 1))
        return {"alphas": s.reals("α", k), "noises": s.reals("Z", k)}

    scope = f"all steps and noises; fixed: up to {longest} updates"
    yield prove(
        trial, average_is_the_sum, scope, any_run, part=f"up to {longest} updates", size=longest
    )
    yield trial.for_all(average_is_the_sum, "sequences of steps and noises", STEPS_AND_NOISES)
    yield trial.example(weights_are_equal, "α = 1/(k+1)", k=8)


def sum_as_printed(alphas: Sequence[F], noises: Sequence[F]) -> Comparison:
    path, total, k = averages(alphas, noises), weighted_sum(alphas, noises), len(alphas) - 1
    working = [
        f"α = {written(alphas)} and Z = {written(noises)}, so k = {k}",
        f"the recursion gives (Z̄₀, …, Z̄ₖ₊₁) = {written(path)}",
        f"the sum, whose last term is αₖZₖ, is {total}",
    ]
    return equal(path[k], total, ("Z̄ₖ", "the weighted sum of Z₀, …, Zₖ"), working)


@claim(
    "noise-average/as-printed",
    "The printed sum is one step ahead",
    expected="refuted",
    source="Chapter, Section 6.7",
    correction="The left side should have the index k + 1. Nothing else depends on it, and the "
    "published book may differ.",
    idea="The sum ends with Zₖ, which the average at time k has not yet seen.",
)
def noise_average_as_printed(trial: Trial) -> Findings:
    r"""$\bar Z_k = \sum_{l \le k} \alpha_l Z_l \prod_{s=l+1}^{k} (1-\alpha_s)$."""
    steps = [F(1), F(1, 2)]
    yield trial.example(
        average_is_the_sum, "with the index k + 1", alphas=steps, noises=[F(1), F(0)]
    )
    yield trial.refute(sum_as_printed, "two steps", alphas=steps, noises=[F(1), F(-1)])
    yield trial.search(sum_as_printed, "sequences of steps and noises", STEPS_AND_NOISES)


def square_shrinks(average: F, alpha: F, up: F, down: F) -> Comparison:
    """Inequality 6.29, for the centred noise that is `up` or −`down`. Its variance B is up·down."""
    law = (down / (up + down), up), (up / (up + down), -down)
    after = sum(p * averages([alpha], [z], average)[1] ** 2 for p, z in law)
    bound = (1 - alpha) * average**2 + alpha**2 * up * down
    return at_most(after, bound, ("E[Z̄ₖ₊₁²]", "(1 − α)Z̄ₖ² + α²B"))


def potential_falls(alphas: Sequence[F]) -> Comparison:
    """E[Λₖ₊₁ | the past] ≤ Λₖ after every run of k noises ±1."""

    def potential(noises: Sequence[int]) -> F:
        steps = alphas[: len(noises)]
        *past, now = averages(steps, noises)
        return now**2 + sum(a * z**2 - a**2 for a, z in zip(steps, past, strict=True))

    runs = (run for k in range(len(alphas)) for run in product((-1, 1), repeat=k))
    names = "E[Λₖ₊₁ | the past]", "Λₖ"
    return all_of(
        at_most((potential([*run, -1]) + potential([*run, 1])) / 2, potential(run), names)
        for run in runs
    )


@claim(
    "remark-6.2",
    "The supermartingale behind Proposition 6.4",
    source="Chapter, Remark 6.2",
    assumptions=[CENTRED, BOUNDED, UNIT_STEPS],
    idea="Centred noise has no cross term, so the square loses at least α of itself and gains at "
    "most α²B. Λ adds the losses back and takes the gains away, so on average it cannot rise.",
)
def supermartingale(trial: Trial) -> Findings:
    r"""$\mathbb{E}[\|\bar Z_{k+1}\|^2 \mid \mathcal{F}_k] \le (1-\alpha_k)\|\bar Z_k\|^2 +
    \alpha_k^2 B$, and so $\Lambda_k = \|\bar Z_k\|^2 + \sum_{s<k}(\alpha_s\|\bar Z_s\|^2 -
    B\alpha_s^2)$ is a supermartingale."""

    def any_update(s: Unknowns) -> dict[str, Any]:
        noise = {"up": s.positive("up"), "down": s.positive("down")}
        return {"average": s.real("Z"), "alpha": s.unit("α"), **noise}

    scope = "inequality 6.29 in one coordinate, for α in [0, 1] and any centred noise of two values"
    yield prove(
        trial, square_shrinks, scope, any_update, part="one update with noise of two values"
    )
    yield prove(
        trial,
        potential_falls,
        "Λ does not rise on average, for all steps in [0, 1]; fixed: 3 updates with noise ±1",
        lambda s: {"alphas": [s.unit(f"α[{k}]") for k in range(3)]},
        part="Λ over 3 updates",
    )
    sizes = rationals(F(1, 10), 4)
    generated = cases(average=rationals(), alpha=step_sizes(), up=sizes, down=sizes)
    yield trial.for_all(square_shrinks, "single updates with lopsided noise", generated)
    yield trial.for_all(
        potential_falls, "step sequences, over all runs", cases(alphas=STEP_LISTS), share=0.25
    )


def printed_potential_falls(alphas: Sequence[F]) -> Comparison:
    """The mean of a supermartingale never rises. The noise is ±1, so B = 1."""
    paths = [averages(alphas, run) for run in product((-1, 1), repeat=len(alphas))]
    squares = (np.array(paths) ** 2).sum(axis=0) / len(paths)
    means, working = [], []
    for k, alpha in enumerate(alphas):
        past, spent = sum(squares[:k]), sum(a**2 for a in alphas[:k])
        means.append(squares[k] + alpha * past - spent)
        working.append(f"k = {k}: EΛ = {squares[k]} + {alpha}·{past} − {spent} = {means[k]}")
    return at_most(means[1:], means[:-1], ("EΛₖ₊₁", "EΛₖ"), working)


@claim(
    "remark-6.2/as-printed",
    "The printed Λ is not a supermartingale",
    expected="refuted",
    source="Chapter, Remark 6.2",
    correction="The step inside the sum should have the index s, not k. The proof then stands. "
    "The published book may differ.",
    idea="With the latest step in front of the whole sum, a large step reweights all of the past.",
)
def supermartingale_as_printed(trial: Trial) -> Findings:
    r"""$\Lambda_k = \|\bar Z_k\|^2 + \sum_{s<k}(\alpha_k\|\bar Z_s\|^2 - B\alpha_s^2)$ is a
    supermartingale."""
    yield trial.refute(printed_potential_falls, "α = (1, 1/4, 1)", alphas=[F(1), F(1, 4), F(1)])
    generated = cases(alphas=st.lists(step_sizes(), min_size=3, max_size=3))
    yield trial.search(printed_potential_falls, "sequences of three steps", generated)

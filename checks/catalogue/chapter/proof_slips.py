"""Two lines of the printed proofs that do not hold as they stand. The results are not in doubt."""

from collections.abc import Sequence
from fractions import Fraction as F
from math import prod

from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal, less
from tdcheck.checks.catalogue.shared.runs import averages
from tdcheck.checks.counterexamples.comparisons import written

EPSILON, FIRST_ENVELOPE = F(1, 2), F(3, 2)
"""For 𝒪U = 1, β is 0 and D is 1. The proof may take B̄ = 3/2, which gives ψ = 2/3 and ε = 1/2."""


def _run(noises: Sequence[F]) -> tuple[list[F], list[F], list[F], list[F]]:
    """U, its envelope B̄, W and W̃, for 𝒪U = 1 and α = 1/(k+1)."""
    alphas = [F(1, k + 1) for k in range(len(noises))]
    U, envelope = averages(alphas, [1 + w for w in noises]), [FIRST_ENVELOPE]
    for value in U[1:]:
        bound = envelope[-1]
        if abs(value) > (1 + EPSILON) * bound:
            while abs(value) > bound:
                bound *= 1 + EPSILON
        envelope.append(bound)
    normalised = [w / bound for w, bound in zip(noises, envelope, strict=False)]
    return U, envelope, averages(alphas, noises), averages(alphas, normalised)


def time_qualifies(noises: Sequence[F]) -> Comparison:
    """With no later noise, |W̃| only shrinks, so the last time may serve as the proof's K."""
    U, envelope, _, normalised = _run(noises)
    return all_of(
        [
            less(abs(normalised[-1]), EPSILON, ("|W̃| at K", "ε")),
            at_most(abs(U[-1]), envelope[-1], ("|U| at K", "B̄ at K")),
        ]
    )


def raw_noise_is_small(noises: Sequence[F]) -> Comparison:
    U, envelope, W, normalised = _run(noises)
    working = [
        f"𝒪U = 1, α = 1/(k+1), ε = {EPSILON}, and the noises are {written(noises)}",
        f"U = {written(U)}, under the envelope B̄ = {written(envelope)}",
        f"the normalised average is W̃ = {written(normalised)}",
        f"the raw average is W = {written(W)}",
    ]
    return at_most(abs(W[-1]), EPSILON * envelope[-1], ("|W| at K", "εB̄ at K"), working)


@claim(
    "prop-6.7/as-printed",
    "Small normalised noise is not small raw noise",
    expected="refuted",
    source="Chapter, proof of Proposition 6.7",
    correction="Restart the average of the noise from 0 at the time K. All its terms then have the "
    "same scale, and the induction goes through, as in the steps of prop-6.7. The proposition "
    "itself stands, and the published book may differ.",
    idea="Noises from before and after a jump of the envelope are divided by different numbers. "
    "They can cancel in the normalised average while the raw one stays large.",
)
def stability_as_printed(trial: Trial) -> Findings:
    r"""If the normalised average has $\|\tilde W_k\| < \varepsilon$ from a time $K$ on, and
    $\|U_K\| \le \bar B_K$, then the raw average has $\|W_k\| \le \varepsilon\bar B_K$ from then
    on."""
    noises = [F(9), F(-2187, 32)]
    yield trial.example(time_qualifies, "K = 2 meets the proof's conditions", noises=noises)
    yield trial.refute(raw_noise_is_small, "two noises, and then none", noises=noises)


def error_is_the_product(alphas: Sequence[F]) -> Comparison:
    error = averages(alphas, [0] * len(alphas), F(1))[-1]
    return equal(error, prod(1 - alpha for alpha in alphas), ("Δₖ₊₁", "∏(1 − αₛ)"))


def error_decays_by_the_last_step(alphas: Sequence[F]) -> Comparison:
    """As exp(−t) ≤ 1/(1 + t), an error above the latter is above the printed bound too."""
    error, exponent = averages(alphas, [0] * len(alphas), F(1))[-1], len(alphas) * alphas[-1]
    working = [
        f"𝒪U = 0 with no noise, from U = 1, so Δ is U and β is 0; α(x) = {written(alphas)}",
        f"the error ends at ∏(1 − αₛ) = {error}",
        f"the printed bound is exp(−{exponent}), which is at most {1 / (1 + exponent)}",
    ]
    return at_most(error, 1 / (1 + exponent), ("Δₖ₊₁", "1/(1 + Σₛ αₖ)"), working)


@claim(
    "thm-6.9/as-printed",
    "The exponent needs every step, not the last one",
    expected="refuted",
    source="Chapter, proof of Theorem 6.9",
    correction="The sum in the exponent should be over αₛ(x), as the next sentence of the proof "
    "takes it to be. The theorem itself stands, and the published book may differ.",
    idea="A state has the step 0 whenever another is updated, so its last step is no guide.",
)
def convergence_as_printed(trial: Trial) -> Findings:
    r"""$\Delta_{k+1}(x) - \beta B_l \le \exp(-\sum_{s=K}^{k}\alpha_k(x))\,(\Delta_K(x) -
    \beta B_l)$."""
    alphas = [F(0), F(0), F(1, 2)]
    yield trial.example(error_is_the_product, "the error is the product", alphas=alphas)
    yield trial.refute(error_decays_by_the_last_step, "one visit in three updates", alphas=alphas)

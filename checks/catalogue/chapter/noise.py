"""Proposition 6.4: averages of noise vanish, and each of its hypotheses is needed.

The average Z̄ ← (1 − α)Z̄ + αZ is TD on a state that ends at once, so that is the code that runs.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction as F
from itertools import product
from typing import Any

from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.steps import Array, Constants, Window
from tdcheck.checks import Comparison, Findings, Trial, at_most, claim, equal, less
from tdcheck.checks.catalogue.shared.assumptions import BOUNDED, CENTRED
from tdcheck.checks.catalogue.shared.models import HALF, signs
from tdcheck.checks.catalogue.shared.runs import paying, tables_along
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.own_rules import rule
from tdcheck.checks.proofs.steps import argued
from tdcheck.checks.proofs.template_arguments import PROPOSITION_6_4
from tdcheck.checks.results.records import Evidence
from tdcheck.checks.strategies import cases, step_sizes
from tdcheck.theory.operators.backups import Row, Table, Transition

DIVERGENT = r"$\sum_k \alpha_k = \infty$"
SQUARE_SUMMABLE = r"$\sum_k \alpha_k^2 < \infty$"
SOURCE = "Chapter, Proposition 6.4"
CHECKED = 12
"""A closed form is compared with the exact law of the code for this many updates."""


def centre(U: Table, t: Transition) -> Row:
    return [0 * t.reward, 0 * t.reward]


@rule(centre, width=2)
def dependent_noise(U: Array, window: Window, constants: Constants, target: Array) -> None:
    """A vector of noise that is centred, but whose direction depends on the whole past."""
    step = window[0]
    target[0] = step.reward * (1 + U[step.entry, 1] / 2)
    target[1] = step.reward * (1 - U[step.entry, 0]) / 2


def mean_square_is_bounded(alphas: Sequence[F]) -> Comparison:
    """Over every run, with steps that are halved after a negative reward, so are random."""
    setup, squares, total = setup_for(signs(), dependent_noise, "1"), F(0), F(0)
    for run in product((0, 1), repeat=len(alphas)):
        learner = ExactLearner(setup)
        for k, outcome in enumerate(run):
            alpha = alphas[k] / 2 if k and not run[k - 1] else alphas[k]
            step = learner.step(0, outcome)
            total += alpha**2 * _square(learner.target([step])) - alpha * _square(learner.table[0])
            learner.feed(step, alpha)
        squares += _square(learner.table[0])
    runs = 2 ** len(alphas)
    return at_most(squares / runs, total / runs, ("E‖Z̄‖²", "E Σ (α²‖Z‖² − α‖Z̄‖²)"))


def _square(vector: Row) -> F:
    return F(sum(z * z for z in vector))


@claim(
    "prop-6.4",
    "Averages of noise vanish",
    source=SOURCE,
    assumptions=[CENTRED, BOUNDED, DIVERGENT, SQUARE_SUMMABLE],
    idea="Each step shrinks the squared norm by the factor 1 − α and adds at most α²B to it. The "
    "additions have a finite sum and the shrinking never stops, so only 0 can be the limit.",
)
def noise_averages_out(trial: Trial) -> Findings:
    r"""For vectors $Z_k$ of noise, which may depend on the past as the steps may, the average
    $\bar Z_{k+1} = (1-\alpha_k)\bar Z_k + \alpha_k Z_k$ tends to 0 with probability 1."""
    yield from argued(trial, PROPOSITION_6_4)
    sequences = cases(alphas=st.lists(step_sizes(), min_size=1, max_size=4))
    yield trial.for_all(
        mean_square_is_bounded, "step sequences, over all runs", sequences, share=0.4
    )
    for source, size in ("iid", "2/(k+2)"), ("prioritised", "(n+1)^-0.9"):
        setup = setup_for(signs(2), dependent_noise, size, source=source)
        yield trial.converges(setup, steps=2**15, resolution=1 / 10, about="dependent vector noise")


def laws_of_the_code(step_size: str, bias: F, updates: int) -> Iterator[tuple[F, F]]:
    """The mean and variance after 1, 2, … updates, over every run of the code."""
    learner, runs = ExactLearner(setup_for(signs(bias=bias), "td", step_size)), Counter([F(0)])
    steps = [learner.step(0, outcome) for outcome in (0, 1)]
    for k in range(updates):
        alpha, earlier, runs = learner.setup.step_size.bounds(k, k)[0], runs, Counter()
        for (value, count), step in product(earlier.items(), steps):
            learner.table[0, 0] = value
            learner.update([step], alpha)
            runs[learner.table[0, 0]] += count
        mean, square = (F(sum(n * z**p for z, n in runs.items()), runs.total()) for p in (1, 2))
        yield mean, square - mean**2


def follows(step_size: str, bias: F, what: str, closed: Sequence[F]) -> Comparison:
    """The code's exact mean or variance after 1, 2, … updates is a closed form."""
    laws = laws_of_the_code(step_size, bias, len(closed))
    found = [mean if what == "mean" else variance for mean, variance in laws]
    return equal(found, closed, (f"the {what} of the code", "the closed form"))


def _symbol() -> Any:
    import sympy

    return sympy.Symbol("k", integer=True, positive=True)


def _variance_follows(trial: Trial, size: str, variance: Any) -> Evidence:
    closed = [F(str(variance.subs(_symbol(), k).doit())) for k in range(1, CHECKED + 1)]
    return trial.example(
        follows, f"α = {size}", step_size=size, bias=F(0), what="variance", closed=closed
    )


def _limit(expression: Any) -> Any:
    import sympy

    return sympy.limit(expression, _symbol(), sympy.oo)


def solves(variance: Any, step: Any, noise: Any) -> Comparison:
    """A closed form meets the recursion v′ = (1 − α)²v + α²·noise for every k."""
    import sympy

    k = _symbol()
    residue = variance.subs(k, k + 1) - (1 - step) ** 2 * variance - step**2 * noise
    residue = residue.subs(sympy.harmonic(k + 1, 2), sympy.harmonic(k, 2) + 1 / (k + 1) ** 2)
    return equal(sympy.simplify(residue), 0, ("the residue", "zero"))


def _summable_variance() -> Any:
    import sympy

    k = _symbol()
    return ((k + 1) / k) ** 2 * (2 * sympy.harmonic(k, 2) + 1 / (k + 1) ** 2 + 2 / (k + 1) - 3)


def summable_form() -> Comparison:
    return solves(_summable_variance(), 1 / (_symbol() + 1) ** 2, 1)


def summable_limit_is_zero() -> Comparison:
    import sympy

    k = _symbol()
    limit = _limit(_summable_variance().subs(sympy.harmonic(k, 2), sympy.zeta(2)))
    working = [
        "Var Z̄ₖ = ((k + 1)/k)²·(2(1 + 1/4 + ⋯ + 1/k²) + 1/(k + 1)² + 2/(k + 1) − 3)",
        f"The sum tends to π²/6, so the variance tends to about {float(limit):.4f}",
    ]
    return equal(limit, 0, ("the limit of the variance", "zero"), working)


BOUNDED_CONVERGENCE = "The average stays in [−1, 1], so if it tended to 0 its variance would too."


@claim(
    "prop-6.4/summable-steps",
    "Steps with a finite sum stop too soon",
    expected="refuted",
    source=SOURCE,
    drops=DIVERGENT,
    idea="With steps 1/(k+1)², half of the first sample is never forgotten.",
)
def summable_steps(trial: Trial) -> Findings:
    r"""Averages of noise vanish even if $\sum_k \alpha_k < \infty$."""
    size = "1/(k+1)^2"
    yield _variance_follows(trial, size, _summable_variance())
    yield trial.example(summable_form, "the closed form, for every k")
    yield trial.refute(summable_limit_is_zero, f"α = {size}, Z = ±1", settles=BOUNDED_CONVERGENCE)


def _constant_variance(alpha: F) -> Any:
    import sympy

    a = sympy.Rational(alpha)
    return a / (2 - a) * (1 - (1 - a) ** (2 * _symbol()))


def constant_form(alpha: F) -> Comparison:
    return solves(_constant_variance(alpha), alpha, 1)


def constant_limit_is_zero(alpha: F) -> Comparison:
    limit = F(str(_limit(_constant_variance(alpha))))
    working = ["Var Z̄ₖ = α/(2 − α)·(1 − (1 − α)²ᵏ)", f"which tends to {limit} for α = {alpha}"]
    return equal(limit, 0, ("the limit of the variance", "zero"), working)


@claim(
    "prop-6.4/constant-step",
    "A constant step never settles",
    expected="refuted",
    source=SOURCE,
    drops=SQUARE_SUMMABLE,
    idea="The latest sample always keeps the weight α, and its noise with it.",
)
def constant_step(trial: Trial) -> Findings:
    r"""Averages of noise vanish even if $\sum_k \alpha_k^2 = \infty$."""
    alpha = F(1, 10)
    yield _variance_follows(trial, str(alpha), _constant_variance(alpha))
    yield trial.example(constant_form, "the closed form, for every k", alpha=alpha)
    yield trial.refute(
        constant_limit_is_zero, f"α = {alpha}, Z = ±1", settles=BOUNDED_CONVERGENCE, alpha=alpha
    )


def mean_is_zero(bias: F) -> Comparison:
    first, second = (mean for mean, _ in laws_of_the_code("1/(k+1)", bias, 2))
    working = [f"E Z̄₁ = E Z = {first}", f"E Z̄₂ = (1/2)·{first} + (1/2)·{bias} = {second}"]
    return equal(second, 0, ("the mean of the average", "zero"), working)


@claim(
    "prop-6.4/biased-noise",
    "A bias does not average out",
    expected="refuted",
    source=SOURCE,
    drops=CENTRED,
    idea="An average of numbers with the mean b has the mean b.",
)
def biased_noise(trial: Trial) -> Findings:
    r"""Averages of noise vanish even if $\mathbb{E}[Z_k] \neq 0$."""
    bias = F(1, 4)
    yield trial.example(
        follows, "α = 1/(k+1)", step_size="1/(k+1)", bias=bias, what="mean", closed=[bias] * CHECKED
    )
    settles = "A mean equal to the bias stays so at every update, and the average is bounded."
    yield trial.refute(mean_is_zero, f"α = 1/(k+1), Z = {bias} ± 1", settles=settles, bias=bias)


def neighbours_come_close(k: int) -> Comparison:
    """The least that max(|Z̄ₖ|, |Z̄ₖ₊₁|) can be, over every run, is below 1/2."""
    setup, least = setup_for(signs(), "td", "1/(k+1)"), F(k + 1)
    for run in product((-1, 1), repeat=k + 1):
        noises = (F(sign * time) for time, sign in enumerate(run, 1))
        least = min(least, abs(tables_along(setup, paying(noises))[-2:]).max())
    working = [
        "Z̄ₖ₊₁ = (1 − αₖ)Z̄ₖ ± αₖ(k + 1) = (1 − αₖ)Z̄ₖ ± 1",
        "so |Z̄ₖ| + |Z̄ₖ₊₁| ≥ 1, whatever is drawn",
        f"over all {2 ** (k + 1)} runs, the larger of the two is at least {least} at k = {k}",
    ]
    return less(least, HALF, ("the least of max(|Z̄ₖ|, |Z̄ₖ₊₁|)", "one half"), working)


@claim(
    "prop-6.4/growing-variance",
    "Noise can outgrow the steps",
    expected="refuted",
    source=SOURCE,
    drops=BOUNDED,
    idea="With Z = ±(k+1) and α = 1/(k+1), every update moves the average by about 1.",
)
def growing_variance(trial: Trial) -> Findings:
    r"""Averages of noise vanish even if the variance of $Z_k$ is unbounded."""
    settles = "Every update adds ±1, so of two neighbours one is always at least 1/2 from 0."
    yield trial.refute(neighbours_come_close, "α = 1/(k+1), Z = ±(k+1)", settles=settles, k=6)

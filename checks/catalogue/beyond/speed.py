"""How fast a stable linear update converges: with steps c/k, and with its iterates averaged."""

from collections.abc import Sequence
from fractions import Fraction as F
from functools import partial
from itertools import count, product
from math import ceil, inf
from typing import Any

from hypothesis import strategies as st

from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, bounds, claim, equal, less
from tdcheck.checks.catalogue.shared.models import HALF, noisy_loop
from tdcheck.checks.catalogue.shared.runs import tables_along
from tdcheck.checks.catalogue.shared.targets import mean_square_error, mean_targets
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.proofs.proving import prove
from tdcheck.checks.proofs.steps import Algebraic, Fact, argued, cited
from tdcheck.checks.strategies import Rows, cases, discounts, rationals
from tdcheck.checks.windows import Draw
from tdcheck.theory.exact import matrices
from tdcheck.theory.model import Outcome, chain_of

STABLE = "$A$ is stable"
NOISY = "the noise has finite variance, and reaches every eigenvector of $A$"
FAST = r"for the rate 1/2, $c\lambda \ge 1/2$"
Facts = tuple[list[Any], list[Any]]


def one_update(gamma: F, error: F, alpha: F) -> Comparison:
    found = mean_square_error(setup_for(noisy_loop(gamma), "td", "1"), error, alpha, F(0))
    stated = (1 - (1 - gamma) * alpha) ** 2 * error**2 + alpha**2
    return equal(found, stated, ("TD's mean square error", "(1 − λα)²e² + α²"))


def eigenvectors_move_alone(gamma: F, stay: F, error: F) -> Comparison:
    """On two like states, I − γP has the eigenvectors (1, 1) and (1, −1)."""
    laws = [[Outcome(stay, F(0), x), Outcome(1 - stay, F(0), 1 - x)] for x in (0, 1)]
    comparisons = []
    for sign, eigenvalue in (1, 1 - gamma), (-1, 1 - gamma * (2 * stay - 1)):
        table = [[error], [sign * error]]
        means = mean_targets(chain_of(laws, gamma), "td", table)
        shrunk = [[(1 - eigenvalue) * value] for (value,) in table]
        comparisons.append(equal(means, shrunk, ("the mean target", "(1 − λ)e")))
    return all_of(comparisons)


def _at_least(a: Any, k: Any, m: Any) -> Facts:
    following = (1 - a / k) ** 2 * m + 1 / k**2
    return [a > 0, k >= 1, k * m >= 1 / (2 * a)], [(k + 1) * following >= 1 / (2 * a)]


def _at_most(a: Any, k: Any, m: Any, M: Any) -> Facts:
    following = (1 - a / k) ** 2 * m + 1 / k**2
    assumed = [2 * a > 1, k * (2 * a - 1) >= 4 * a**2, M * (2 * a - 1) >= 4, k * m <= M]
    return assumed, [(k + 1) * following <= M]


def _slow(a: Any, k: Any, m: Any) -> Facts:
    kept, B = (1 - a / k) ** 2, 4 / (1 - 2 * a)
    assumed = [a > 0, 2 * a < 1, k * (1 - 2 * a) >= 2]
    return assumed, [kept * m + 1 / k**2 + B / (k + 1) <= kept * (m + B / k)]


def _borderline(k: Any, m: Any) -> Facts:
    following = (1 - 1 / (2 * k)) ** 2 * m + 1 / k**2
    return [k >= 1, m >= 0], [(k + 1) * following <= k * m + 2 / k]


@claim(
    "rate",
    "Steps c/k are only as fast as the slowest eigenvalue allows",
    assumptions=[STABLE, NOISY, FAST],
    uses=["footnote-52"],
    idea="The start is forgotten like ∏(1 − cλ/k), which is of order k^−cλ, and the noise leaves "
    "k^−1/2. The slower of the two wins. The proof here is for one real eigenvalue.",
)
def rate(trial: Trial) -> Findings:
    r"""With the steps $c/k$, the root mean square error falls like $k^{-\min(1/2,\,c\lambda)}$, up
    to logarithms. Here $\lambda$ is the least real part of an eigenvalue of $A$."""
    generated = cases(gamma=discounts(), error=rationals(), alpha=rationals(0, 1))
    yield trial.for_all(one_update, "updates of TD on a loop", generated, share=0.3)
    generated = cases(gamma=discounts(), stay=rationals(F(1, 10), F(9, 10)), error=rationals())
    yield trial.for_all(eigenvectors_move_alone, "chains of two states", generated, share=0.2)
    steps = [
        "With a = cλ, the mean square in units of the noise obeys m′ = (1 − a/k)²m + 1/k². "
        "Once k·m is at least 1/(2a), it stays so.",
        "If a > 1/2, then from some k on k·m stays below a constant.",
        "If a = 1/2, then k·m grows by at most 2/k a step, so like log k at most.",
        "If a < 1/2, then from some k on m + 4/((1 − 2a)k) shrinks by (1 − a/k)² a step.",
    ]
    facts: list[Fact] = [_at_least, _at_most, _borderline, _slow]
    yield from argued(
        trial,
        [
            *map(Algebraic, steps, facts),
            cited(
                "∏(1 − a/k) is of order k^−a, and m falls no faster than its square.",
                "Gautschi's inequality",
            ),
            cited(
                "A matrix splits into such parts, and repeated eigenvalues add logarithms.",
                "the Jordan normal form",
            ),
        ],
    )


def scaled_error_settles(gamma: F, k: int) -> Comparison:
    """A product of factors above 1 + 1/(2k) is unbounded, which the rate 1/2 does not allow."""
    setup, squares = setup_for(noisy_loop(gamma), "td", "1"), [F(0)]
    for j in range(1, k + 2):
        noise, whole = (mean_square_error(setup, F(e), F(1, j), F(0)) for e in (0, 1))
        squares.append((whole - noise) * squares[-1] + noise)
    growth = (k + 1) * squares[k + 1] / (k * squares[k])
    return at_most(growth, 1 + F(1, 2 * k), ("the growth of k·E e² in one step", "1 + 1/(2k)"))


def scaled_error_grows(k: F, error: F) -> Comparison:
    setup = setup_for(noisy_loop(F(9, 10)), "td", "1")
    following = mean_square_error(setup, error, 1 / (k + 1), F(0))
    return less((k + F(4, 5)) * error**2, (k + 1) * following, ("(k + 4/5)e²", "(k + 1)·E e′²"))


@claim(
    "rate/one-over-k",
    "The step 1/k, with a discount near 1",
    expected="refuted",
    drops=FAST,
    idea="TD removes only the share (1 − γ)/k of its error, so at γ = 9/10 the error falls like "
    "k^−0.1. A tenth of the error then takes 10¹⁰ times the updates.",
)
def one_over_k(trial: Trial) -> Findings:
    r"""With the step $1/k$, TD's root mean square error always falls like $k^{-1/2}$."""
    yield prove(
        trial,
        scaled_error_grows,
        "at γ = 9/10, every update of TD multiplies k·E e² by more than 1 + 4/(5k)",
        lambda s: {"k": s.positive("k"), "error": s.real("error")},
        part="the growth at every step",
    )
    yield trial.example(scaled_error_settles, "a loop with γ = 0", gamma=F(0), k=8)
    yield trial.refute(
        scaled_error_settles,
        "a loop with γ = 9/10 and the rewards ±1",
        settles="The growth is proved to be above 1 + 4/(5k) at every k, so k·E e² is unbounded.",
        gamma=F(9, 10),
        k=8,
    )


def noise_gains(A: Rows, alphas: Sequence[F]) -> list[Any]:
    """The Gⱼ for which the iterates of e ← e + α(ξ − Ae), from 0, add up to ΣGⱼξⱼ.

    Gⱼ = αⱼHⱼ, where Hⱼ = I + (I − αⱼ₊₁A)Hⱼ₊₁.
    """
    M, identity = matrices.matrix(A), matrices.diagonal([1] * len(A))
    H, gains = identity, []
    for alpha in map(matrices.scalar, reversed(alphas)):
        gains.append(H * alpha)
        H = identity + H - M * H * alpha
    return gains[::-1]


def covariance_of(gains: Sequence[Any], noise: Rows) -> Any:
    """k times the covariance of the mean of the Gⱼξⱼ, for independent ξ."""
    S = matrices.matrix(noise)
    return sum((G * S * G.transpose() for G in gains), S * 0) / len(gains)


def averages_of_td(gamma: F, alphas: Sequence[F]) -> Comparison:
    setup, total = setup_for(noisy_loop(gamma), "td", "1"), F(0)
    for outcomes in product((0, 1), repeat=len(alphas)):
        iterates = tables_along(setup, [Draw(0, o) for o in outcomes], alphas)[1:, 0, 0]
        total += sum(iterates) ** 2 / len(alphas) / 2 ** len(alphas)
    [stated] = matrices.vector_of(covariance_of(noise_gains([[1 - gamma]], alphas), [[F(1)]]))
    return equal(total, stated, ("k·E(the mean of TD's iterates)²", "the recursion"))


def mean_error_nears_mean_noise(A: Rows, noise: Rows, counts: Sequence[int]) -> Comparison:
    """A⁻¹·(mean noise) has the stated covariance, and the mean error comes ever nearer to it.

    The steps are 1/⌈k^(2/3)⌉, which keeps them rational.
    """
    alphas = [F(1, next(n for n in count(1) if n**3 >= k**2)) for k in range(1, max(counts) + 1)]
    inverse = matrices.matrix(A).inv()

    def gap(k: int, factor: Any) -> F:
        """k·E‖mean error − factor·(mean noise)‖², rounded up to six places."""
        spread = covariance_of([G - factor for G in noise_gains(A, alphas[:k])], noise)
        trace = sum(matrices.fraction(spread[i, i]) for i in range(len(A)))
        return F(ceil(trace * 10**6), 10**6)

    gaps = [gap(k, inverse) for k in counts]
    return all_of(
        [
            less(gaps[-1], gap(counts[-1], inverse.transpose()), ("the gap", "that with A⁻ᵀ")),
            less(gaps[1:], gaps[:-1], ("k·E‖mean error − A⁻¹·mean noise‖²", "that at k/4")),
        ]
    )


@claim(
    "averaging",
    "Averaged iterates have the best rate, whatever the eigenvalues",
    source="Polyak and Juditsky (1992), SIAM J. Control Optim. 30(4): the abstract, and the rest "
    "second-hand",
    assumptions=[
        STABLE,
        r"steps $k^{-\beta}$ with $1/2 < \beta < 1$",
        r"the noise has mean 0 given the past, and the long-run covariance $\Sigma$",
    ],
    uses=["rate"],
    idea="Summing the updates gives A·(mean error) = mean noise, up to terms that slow steps make "
    "small. The evidence here is at finite k; the limit is cited.",
)
def averaging(trial: Trial) -> Findings:
    r"""The mean of the first $k$ iterates has, in the limit, the covariance
    $A^{-1}\Sigma A^{-\top}/k$."""
    generated = cases(gamma=discounts(), alphas=st.lists(rationals(0, 1), min_size=1, max_size=4))
    yield trial.for_all(averages_of_td, "loops and steps, over all runs", generated, share=0.2)
    counts = trial.by_effort([16, 64, 256], [16, 64, 256], [16, 64, 256, 1024])
    noise = [[F(1), F(0)], [F(0), F(4)]]
    for scope, A in [
        ("I − γP of a state that leads to a loop", [[F(1), -HALF], [F(0), HALF]]),
        ("an A with complex eigenvalues", [[F(1), -HALF], [HALF, HALF]]),
    ]:
        scope += f", up to k = {counts[-1]:,}"
        yield trial.example(mean_error_nears_mean_noise, scope, A=A, noise=noise, counts=counts)
    k, replicas = 256, 4096
    setup = setup_for(noisy_loop(F(1, 4)), "td", "(k+1)^(-2/3)", average=True)
    squares = k * trial.learner(setup, replicas=replicas, steps=k).run(k).reported[:, 0] ** 2
    gains = noise_gains([[F(3, 4)]], [setup.step_size.bounds(j, j)[0] for j in range(k)])
    mean = float(matrices.vector_of(covariance_of(gains, [[F(1)]]))[0])
    # The square of a weighted sum of signs has a variance of at most twice its mean squared.
    excess = partial(bounds.mean_excess, squares, mean, 2 * mean**2, inf)
    scope = f"compiled TD's average on a loop, against its exact variance at k = {k}"
    yield trial.statistical("the variance of the average", scope, excess, replicas=replicas)

"""Section 6.6: three schedules side by side, counting visits, and a schedule with no sure bound."""

from collections.abc import Sequence
from fractions import Fraction as F
from functools import partial
from itertools import product
from math import prod

import numpy as np
from hypothesis import strategies as st

from tdcheck.algorithms import Engine, ExactLearner, Learner
from tdcheck.algorithms.setups import SOURCES
from tdcheck.algorithms.steps import Array
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, bounds, claim, equal, less
from tdcheck.checks.catalogue.shared.curves import curve, history
from tdcheck.checks.catalogue.shared.models import STANDARD, signs
from tdcheck.checks.catalogue.shared.runs import sample_weights
from tdcheck.checks.convergence.moves import exact_moments
from tdcheck.checks.convergence.sampler import cdf
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.results.records import Figure, Panel
from tdcheck.checks.strategies import cases
from tdcheck.theory import analyse, parse
from tdcheck.theory.models.builtin import normal
from tdcheck.theory.schedules.verdicts import per_entry, sums

SCHEDULES, STEPS = ("1/10", "1/(k+1)", "1/(k+1)^2"), 1000


def variances_are_exact(k: int) -> Comparison:
    """Independent samples of variance 1 give the variance Σ weight²."""
    found = [sum(w**2 for w in sample_weights(size, k)) for size in SCHEDULES]
    recursion = [exact_moments(setup_for(normal(), "td", size), k)[k] for size in SCHEDULES]
    closed = [
        (1 - F(81, 100) ** k) / 19,
        F(1, k),
        sum(F(k + 1, k * j * (j + 1)) ** 2 for j in range(1, k + 1)),
    ]
    return all_of(
        [
            equal([law.covariance[0, 0] for law in recursion], closed, ("the law", "closed forms")),
            equal(found, closed, ("the variances of the code", "the closed forms")),
        ]
    )


def only_the_harmonic_schedule_serves() -> Comparison:
    found = {size: list(sums(parse(size))[:2]) for size in SCHEDULES}
    stated = dict(zip(SCHEDULES, ([False, False], [False, True], [True, True]), strict=True))
    return equal(found, stated, ("whether Σα and Σα² are finite", "as stated"))


def squares_sum_to_pi_squared_over_six() -> Comparison:
    import sympy

    total = analyse("1/(k+1)^2").sum
    assert total.enclosure is not None
    low, high = map(sympy.Rational, total.enclosure)
    return at_most(
        [low, sympy.pi**2 / 6],
        [sympy.pi**2 / 6, high],
        ("Σα from below; π²/6", "π²/6; Σα from above"),
    )


def _deviations(step_size: str) -> Array:
    """The standard deviation after 0, …, `STEPS` updates."""
    schedule, variances = parse(step_size), [0.0]
    for k in range(STEPS):
        alpha = float(schedule.bounds(k, k)[0])
        variances.append((1 - alpha) ** 2 * variances[-1] + alpha**2)
    return np.sqrt(variances)


@claim(
    "fig-6.1",
    "Steps too large, too small and just right",
    source="Chapter, Section 6.6 and Figure 6.1",
    assumptions=[r"independent $\mathcal{N}(0, 1)$ samples, and $V_0 = 0$"],
    uses=["noise-average"],
    idea="The variance is the sum of the squared weights. A constant step keeps a large weight on "
    "the latest sample, 1/(k+1)² keeps one on the first, and 1/(k+1) spreads the weight evenly.",
)
def three_schedules(trial: Trial) -> Findings:
    r"""After $k$ updates the estimate is normal with mean 0. Its variance is $(1 - 0.81^k)/19$ for
    $\alpha = 0.1$, and $1/k$ for $\alpha_k = 1/(k+1)$. For $\alpha_k = 1/(k+1)^2$, whose sum is
    only $\pi^2/6$, it stays above $1/4$."""
    yield trial.example(variances_are_exact, "the three schedules, after 10 updates", k=10)
    yield trial.example(only_the_harmonic_schedule_serves, "the Robbins–Monro conditions")
    yield trial.example(squares_sum_to_pi_squared_over_six, "a certified sum of 1/(k+1)²")
    replicas, shared = trial.by_effort(2**11, 2**13, 2**15), trial.next_seed()
    shown, paths, spreads = [*range(1, 20), *range(20, STEPS + 1, 4)], [], []
    for size in SCHEDULES:
        setup, deviations = setup_for(normal(), "td", size), _deviations(size)
        last = trial.learner(setup, replicas=replicas, steps=STEPS).run(STEPS).tables.ravel()
        yield trial.statistical(
            f"normal under {size}",
            f"under α = {size}, V is normal with its exact variance after {STEPS:,} updates",
            partial(bounds.uniformity_excess, cdf(STANDARD, last / deviations[-1])),
            replicas=replicas,
        )
        path = history(Learner(Engine(setup, STEPS), seed=shared), shown).ravel()
        paths.append(curve(f"α = {size}", shown, path))
        spreads.append(curve(f"α = {size}", shown, deviations[shown], style="exact"))
    truth = curve("the mean", [0, STEPS], [0, 0], style="guide")
    yield Figure(
        name="three-schedules",
        caption="Three schedules average the same normal samples. The constant step never settles, "
        "1/(k+1)² settles on a wrong value, and only under 1/(k+1) does the spread fall to 0.",
        panels=[
            Panel(title="One run", x_label="updates", y_label="estimate", series=[*paths, truth]),
            Panel(
                title="Exact spread",
                x_label="updates",
                y_label="standard deviation",
                series=spreads,
                log_x=True,
                log_y=True,
            ),
        ],
    )


def three_deviations_round_to(printed: F, k: int) -> Comparison:
    """Squares are compared, to stay in fractions."""
    variance = exact_moments(setup_for(normal(), "td", "1/(k+1)"), k)[k].covariance[0, 0]
    least = printed - F(1, 2000)
    working = [
        f"Var V = {variance} after {k} updates, so (3σ)² = {9 * variance}",
        f"3σ ≈ {3 * float(variance) ** 0.5:.4f}",
        f"to round to {float(printed)} it would have to be at least {least}",
    ]
    return at_most(least**2, 9 * variance, ("the least square that rounds so", "(3σ)²"), working)


@claim(
    "fig-6.1/footnote-51",
    "Three deviations after 1,000 samples",
    expected="refuted",
    source="Chapter, footnote 51",
    correction="The range should be ±0.095. The footnote's reasoning is right, and the published "
    "book may differ.",
    idea="The square root of 1,000 is about 31.6, and 3/31.6 is 0.0949.",
)
def footnote_51(trial: Trial) -> Findings:
    r"""After 1,000 updates with $\alpha_k = 1/(k+1)$, three standard deviations are
    $3/\sqrt{1000} = 0.111$."""
    yield trial.example(variances_are_exact, "the variance is 1/k", k=6)
    yield trial.refute(three_deviations_round_to, "k = 1,000", printed=F(111, 1000), k=STEPS)


def each_state_gets_the_harmonic_steps(visits: Sequence[int]) -> Comparison:
    """A step is read off the code as the move towards a target that lies 1 above the estimate."""
    learner, comparisons = ExactLearner(setup_for(signs(3), "td", "1/(n+1)")), []
    steps: dict[int, list[F]] = {x: [] for x in visits}
    for x in visits:
        before = learner.table[x, 0]
        learner.feed(learner.step(x, 0, reward=before + 1))
        steps[x].append(learner.table[x, 0] - before)
    for taken in steps.values():
        n = len(taken)
        comparisons += [
            at_most(F(n.bit_length() + 1, 2), sum(taken), ("1 + ⌊log₂ N⌋/2", "Σα")),
            at_most(sum(a**2 for a in taken), 2 - F(1, n), ("Σα²", "2 − 1/N")),
            equal(taken, [F(1, i + 1) for i in range(n)], ("one state's steps", "1, 1/2, 1/3, …")),
        ]
    return all_of(comparisons)


def every_source_serves(step_size: str) -> Comparison:
    found = {source: per_entry(step_size, source, 3).holds for source in SOURCES}
    return equal(found, dict.fromkeys(SOURCES, True), ("Robbins–Monro for each state", "holds"))


@claim(
    "ex-6.7",
    "Counting visits meets the Robbins–Monro conditions",
    source="Chapter, eq. 6.21 and Exercise 6.7",
    assumptions=["every state is updated infinitely often"],
    idea="However the visits interleave, each state sees the steps 1, 1/2, 1/3, …. Every doubling "
    "of its visits adds at least 1/2 to their sum, while their squares never add up to 2.",
)
def counting_visits(trial: Trial) -> Findings:
    r"""With $\alpha_k = 1/(N_k(X_k) + 1)$, the steps of each state have an infinite sum and a
    finite sum of squares."""
    orders = cases(visits=st.lists(st.integers(0, 2), min_size=1, max_size=40))
    yield trial.for_all(each_state_gets_the_harmonic_steps, "orders of visits", orders)
    yield trial.example(every_source_serves, "the verdict on 1/(n+1)", step_size="1/(n+1)")


def _catching_up(visited: Sequence[int]) -> list[tuple[int, bool, F]]:
    """For each time at which a state is visited: that time, whether it was stale, and its step."""
    times = [k for k, here in enumerate(visited) if here]
    stale = [n == 0 or 2 * times[n - 1] < k for n, k in enumerate(times)]
    return [(k, stale[n], F(1, 1 if stale[n] else n + 1)) for n, k in enumerate(times)]


def stale_visits_are_rare(p: F, steps: int) -> Comparison:
    """Over every run, for a state that is drawn with probability p."""
    chances, squares = [F(0)] * steps, F(0)
    for run in product((0, 1), repeat=steps):
        probability = prod(p if here else 1 - p for here in run)
        for k, stale, alpha in _catching_up(run):
            chances[k] += probability * stale
            squares += probability * alpha**2
    geometric = [p * (1 - p) ** (k // 2) for k in range(steps)]
    return all_of(
        [
            less(squares, 1 + sum(geometric), ("E Σα²", "1 + the mean number of stale visits")),
            equal(chances, geometric, ("P(a stale visit at time k)", "p(1 − p)^⌊k/2⌋")),
        ]
    )


def some_run_passes(bound: int) -> Comparison:
    """The state is drawn just at the times 2ʲ − 1. Any finite run has a positive probability."""
    run = [k & (k + 1) == 0 for k in range(2**bound)]
    squares = sum(alpha**2 for _, _, alpha in _catching_up(run))
    return less(bound, squares, ("the bound B", "Σα² on that run"))


@claim(
    "ex-6.13",
    "A finite sum of squares need not have a sure bound",
    source="Chapter, Exercise 6.13",
    assumptions=["two states or more, drawn independently from a law that misses none"],
    uses=["ex-6.7"],
    idea="Missing a state for half of all time is exponentially unlikely, so it happens finitely "
    "often. Yet it can happen any number of times, and each time adds 1 to the sum.",
)
def no_uniform_bound(trial: Trial) -> Findings:
    r"""Let the step be $1/(N_k(X_k)+1)$ if $X_k$ was last updated at time $k/2$ or later, and
    otherwise 1. Then $\sum_k \alpha_k(x)^2$ is finite with probability 1, but passes any bound $B$
    with positive probability."""
    for p in F(1, 2), F(1, 5):
        yield trial.example(stale_visits_are_rare, f"all runs of 8 draws, p = {p}", p=p, steps=8)
    for bound in 3, 12:
        yield trial.example(some_run_passes, f"a run that passes B = {bound}", bound=bound)

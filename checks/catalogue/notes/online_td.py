"""The notes, section 1: TD with a constant step, and how it compares with Monte Carlo."""

from fractions import Fraction as F
from itertools import product
from math import prod
from typing import Any

import numpy as np

from tdcheck.algorithms import ExactLearner, Setup
from tdcheck.algorithms.steps import Array
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, bounds, claim, equal
from tdcheck.checks.bounds import mean_interval
from tdcheck.checks.catalogue.shared.assumptions import DISCOUNTED
from tdcheck.checks.catalogue.shared.cases import POSITIVE_STEPS, TWO_REWARDS, state_table
from tdcheck.checks.catalogue.shared.curves import curve
from tdcheck.checks.catalogue.shared.experiments import by_episode, is_below, rms_error
from tdcheck.checks.catalogue.shared.models import HALF, PAIR, surely
from tdcheck.checks.catalogue.shared.runs import tables_along
from tdcheck.checks.catalogue.shared.targets import column, distance
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.convergence.law import STEPS, check_law
from tdcheck.checks.convergence.moves import exact_moments
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.results.records import Evidence, Figure, Panel
from tdcheck.checks.strategies import Rows, cases, chains, discounts
from tdcheck.checks.windows import Draw, draws
from tdcheck.theory.affine_forms import CONSTANT, AffineReader
from tdcheck.theory.exact.linear import solve
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.model import Model, Outcome, chain_of
from tdcheck.theory.models.builtin import random_walk

SOURCE = "Notes, section 1, Convergence"
INDEPENDENT = "each transition starts from a state that is drawn afresh"


def mean_error_shrinks(chain: Model, V: Rows, alpha: F) -> Comparison:
    """Over every run of two updates, from uniform states."""
    setup, size, limit = setup_for(chain, "td", str(alpha), initial=V), len(V), values(chain)
    steps = [(p / size, draw) for x in range(size) for p, draw in draws(setup, V, x)]
    mean = np.zeros(size, object)
    for run in product(steps, repeat=2):
        *_, last = tables_along(setup, [draw for _, draw in run], [alpha] * 2)
        mean += prod(p for p, _ in run) * last[:, 0]
    bound = (1 - alpha * (1 - chain.discount) / size) ** 2 * distance((v for (v,) in V), limit)
    return all_of(
        [
            equal(
                mean, exact_moments(setup, 2)[-1].mean, ("the mean of all runs", "the exact law")
            ),
            at_most(
                distance(mean, limit), bound, ("‖E V₂ − V^π‖", "(1 − α(1 − γ)/|X|)²‖V₀ − V^π‖")
            ),
        ]
    )


def mean_settles(trial: Trial, setup: Setup, limit: list[F], name: str) -> Findings:
    """The compiled code follows its exact law, and its mean ends at the limit.

    The chain has two states, γ = 1/2 and rewards in [−1, 1], and the step is 1/2. So tables stay in
    [−2, 2], and each update brings the mean closer by the factor 7/8.
    """
    job = Job(setup, 4 * STEPS, 1, trial.next_seed(), trial.next_level(), trial.effort)
    part, known = check_law(job)
    about = f"td on {setup.model.name} ({setup.source}, α = {setup.step_size})"
    unless_passed: Any = "refuted" if known else "inconclusive"
    yield Evidence(
        kind="statistical",
        scope=f"{about}: the mean and covariance of the iterates",
        outcome="holds" if part.status == "passed" else unless_passed,
        check="law",
        detail=part.reason,
    )
    steps, replicas = max(step for step in known if step <= 100), 2**15
    last = trial.learner(setup, replicas=replicas, steps=steps).run(steps).tables[:, :, 0]
    exact, variance = np.array(limit, float), np.diag(known[steps].covariance)
    left = (7 / 8) ** steps
    yield trial.statistical(
        "mean",
        f"{about}: after {steps} updates the mean is {name} = {written(limit)}",
        lambda level: bounds.mean_excess(last, exact, variance, 4, level, 2 * left),
        replicas=replicas,
    )


@claim(
    "td-mean",
    "With a constant step, TD converges in the mean",
    source=SOURCE,
    assumptions=[DISCOUNTED, r"a constant step $\alpha \in (0, 1]$", INDEPENDENT],
    uses=["eq-6.4", "bellman-contraction"],
    idea="The update is linear and the next transition is independent of the table, so the mean "
    "table follows the expected update, which contracts. The table itself never stops moving.",
)
def td_converges_in_the_mean(trial: Trial) -> Findings:
    r"""With a constant step and independent transitions, $\mathbb{E}[V_k] \to v_\pi$. For uniform
    states, each update multiplies the worst error of the mean by at most
    $1 - \alpha(1-\gamma)/|\mathcal{X}|$."""
    generated = cases(chain=chains(outcomes=2), V=state_table, alpha=POSITIVE_STEPS)
    yield trial.for_all(
        mean_error_shrinks, "chains, over all runs of 2 updates", generated, share=0.3
    )
    yield from mean_settles(trial, setup_for(PAIR, "td", "1/2"), values(PAIR), "V^π")


def coin_flips(rewards: list[F], discount: F) -> Model:
    """Two states, every move with probability 1/2, and a reward for leaving each."""
    laws = [[Outcome(HALF, reward, 0), Outcome(HALF, reward, 1)] for reward in rewards]
    return chain_of(laws, discount, name="coin flips")


def online_means(chain: Model, alpha: F) -> Rows:
    """The limits of E[V | the next update is at y], for y = 0 and 1, on a chain of `coin_flips`.

    Whatever y is, the last state was 0 or 1 with equal chances, so these means follow an affine
    map. It is read off the code, and its fixed point solved for.
    """
    setup = setup_for(chain, "td", "1")

    def advanced(means: Array) -> Array:
        after = np.zeros((2, 2), object)
        for x, y in product((0, 1), repeat=2):
            learner = ExactLearner(setup, column(means.reshape(2, 2)[x]))
            learner.feed(learner.step(x, y), alpha)
            after[y] += HALF * learner.table[:, 0]
        return after.ravel()

    reader = AffineReader()
    before = np.array([reader.unknown(i) for i in range(4)])
    forms = reader.read(lambda: dict(enumerate(advanced(before))))
    assert forms is not None
    matrix = [{j: F(i == j) - forms[i].get(j, 0) for j in range(4)} for i in range(4)]
    constant = [forms[i][CONSTANT] for i in range(4)]
    means = solve([{j: a for j, a in row.items() if a} for row in matrix], constant)
    return [means[:2], means[2:]]


def online_limit(chain: Model, alpha: F) -> list[F]:
    return [(a + b) / 2 for a, b in zip(*online_means(chain, alpha), strict=True)]


def online_closed_form(alpha: F) -> Comparison:
    closed = [(12 + alpha) / (8 + alpha), (4 + alpha) / (8 + alpha)]
    limit = online_limit(coin_flips([F(1), F(0)], HALF), alpha)
    return equal(limit, closed, ("the limit of E V", "((12 + α)/(8 + α), (4 + α)/(8 + α))"))


def online_mean_is_unbiased(rewards: list[F], discount: F, alpha: F) -> Comparison:
    chain = coin_flips(rewards, discount)
    given, limit = online_means(chain, alpha), online_limit(chain, alpha)
    working = [
        *(f"Just before an update at state {y}, E V tends to {written(given[y])}." for y in (0, 1)),
        f"Each state is next half of the time, so E V tends to {written(limit)}.",
        f"But V^π = {written(values(chain))}.",
    ]
    return equal(limit, values(chain), ("the limit of E V", "V^π"), working)


@claim(
    "td-mean/online",
    "Along a trajectory the mean keeps a bias",
    expected="refuted",
    source=SOURCE,
    drops=INDEPENDENT,
    idea="The state that is updated next is the one that the last update looked at, so the table "
    "and the transition are correlated. That leaves a bias of the order of α.",
)
def online_bias(trial: Trial) -> Findings:
    r"""With a small constant step, $\mathbb{E}[V_k] \to v_\pi$ also when the transitions are those
    of one trajectory."""
    settles = (
        "The means of V given the next state follow an affine map that contracts by "
        "1 − α(1 − γ)/2, so they tend to its fixed point, which is solved for exactly."
    )
    check, rewards = online_mean_is_unbiased, [F(1), F(0)]
    yield trial.for_all(online_closed_form, "steps", cases(alpha=POSITIVE_STEPS), share=0.1)
    yield trial.refute(
        check,
        "two states, α = 1/10",
        settles=settles,
        rewards=rewards,
        discount=HALF,
        alpha=F(1, 10),
    )
    generated = cases(rewards=TWO_REWARDS, discount=discounts(), alpha=POSITIVE_STEPS)
    yield trial.search(check, "rewards, discounts and steps", generated, settles=settles)
    chain = coin_flips(rewards, HALF)
    setup = setup_for(chain, "td", "1/2", source="online")
    yield from mean_settles(trial, setup, online_limit(chain, HALF), "the biased limit")


EPISODES = 100
CAP = 1 / 8
"""Capping errors can only lower their mean, and the narrow range makes a lower bound cheap."""


def walk_errors(trial: Trial, algorithm: str, hundredths: int, replicas: int) -> Array:
    walk = random_walk()
    setup = setup_for(walk, algorithm, f"{hundredths}/100", source="online", initial=HALF)
    return by_episode(trial, setup, rms_error(values(walk)), episodes=EPISODES, replicas=replicas)


def learning_curves(title: str, errors: dict[int, Array]) -> Panel:
    shown = range(0, EPISODES + 1, 2)
    series = [curve(f"α = {h / 100}", shown, errors[h].mean(axis=1)[shown]) for h in sorted(errors)]
    return Panel(title=title, x_label="episodes", y_label="RMS error", series=series)


@claim(
    "td-vs-mc",
    "On the random walk, TD learns faster than Monte Carlo",
    source=SOURCE,
    assumptions=["the five-state walk, with every estimate starting at 1/2"],
    uses=["td-mean"],
    idea="A return is 0 or 1, while a TD target differs from the state's value by about 1/6. With "
    "less noise, TD can afford a larger step, and so forgets its start sooner.",
)
def td_beats_monte_carlo(trial: Trial) -> Findings:
    r"""After 100 episodes of the five-state walk, TD(0) with its best constant step from 0.01 to
    0.15 has a lower root-mean-square error, on average over runs, than every-visit Monte Carlo
    with its best: about 0.035 against 0.08."""
    grid = range(1, 16) if trial.effort == "thorough" else [1, 2, 3, 4, 5, 10, 15]
    replicas = 2048
    td = {5: walk_errors(trial, "td", 5, 4 * replicas)}
    monte_carlo = {h: walk_errors(trial, "monte-carlo", h, replicas) for h in grid}
    # Estimates stay in [0, 1], so no error is above 5/6.
    ours = mean_interval(td[5][-1], 5 / 6, trial.next_level())
    for h, errors in monte_carlo.items():
        low, _ = mean_interval(np.minimum(errors[-1], CAP), CAP, trial.next_level())
        _, high = mean_interval(errors[-1], 5 / 6, trial.next_level())
        scope = f"TD with α = 0.05 ends below Monte Carlo with α = {h / 100}"
        yield is_below(f"α = {h / 100}", scope, ours, (low, high), replicas)
    td |= {h: walk_errors(trial, "td", h, 256) for h in trial.by_effort([], [2, 15], [2, 10, 15])}
    yield Figure(
        name="td-vs-mc",
        caption="The error on the five-state walk, averaged over runs. A larger step falls sooner "
        "and levels off higher. Monte Carlo's noise holds it above the level that TD reaches.",
        panels=[
            learning_curves("TD(0)", td),
            learning_curves("Monte Carlo", {h: e for h, e in monte_carlo.items() if h <= 5}),
        ],
    )


def td_is_no_slower(rewards: list[F], alpha: F) -> Comparison:
    """One episode a → b → end with these rewards, γ = 1, from V = 0."""
    chain = chain_of([surely(rewards[0], 1), surely(rewards[1], None)], F(1), states="ab")
    errors, working = [], [f"The true values are {written(values(chain))}."]
    for algorithm in "td", "monte-carlo":
        setup = setup_for(chain, algorithm, "1", source="online")
        V = tables_along(setup, [Draw(0, 0), Draw(1, 0)], [alpha] * 2)[-1, :, 0]
        errors.append(sum((V - values(chain)) ** 2))
        working.append(f"{algorithm} ends at {written(V)}, with the squared error {errors[-1]}.")
    return at_most(errors[0], errors[1], ("TD's squared error", "Monte Carlo's"), working)


@claim(
    "td-vs-mc/always",
    "Monte Carlo can be the faster",
    expected="refuted",
    source=SOURCE,
    idea="TD passes news back one state an episode, while Monte Carlo tells every state at once. "
    "Where returns have no noise, that is all that matters. The notes claim only what is usual.",
)
def monte_carlo_can_win(trial: Trial) -> Findings:
    r"""On every task, after the same episodes with the same step, the squared error of TD(0) is at
    most that of Monte Carlo."""
    yield trial.refute(td_is_no_slower, "one episode, α = 1/2", rewards=[F(0), F(1)], alpha=HALF)
    generated = cases(rewards=TWO_REWARDS, alpha=POSITIVE_STEPS)
    yield trial.search(td_is_no_slower, "rewards and steps", generated)

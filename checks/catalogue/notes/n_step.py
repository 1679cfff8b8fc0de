"""The notes, section 2: n-step returns."""

from fractions import Fraction as F

import numpy as np
from hypothesis import strategies as st

from tdcheck.algorithms import Episodes, ExactLearner
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal, less
from tdcheck.checks.catalogue.shared.assumptions import DISCOUNTED, SAMPLING
from tdcheck.checks.catalogue.shared.cases import state_table
from tdcheck.checks.catalogue.shared.control import converge, on_fork
from tdcheck.checks.catalogue.shared.curves import curve
from tdcheck.checks.catalogue.shared.experiments import rms_error
from tdcheck.checks.catalogue.shared.models import HALF, surely
from tdcheck.checks.catalogue.shared.targets import (
    column,
    distance,
    iterated,
    mean_of,
    mean_targets,
    target_law,
    variance_of,
)
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.results.records import Figure, Panel
from tdcheck.checks.strategies import Rows, cases, chains, discounts, rationals, step_sizes
from tdcheck.theory.fixed_points.values import return_variance, values
from tdcheck.theory.model import Model, Outcome, chain_of, model_of
from tdcheck.theory.models.builtin import random_walk, random_walk_19
from tdcheck.theory.operators.returns import n_step_returns
from tdcheck.theory.operators.values import bellman

SOURCE = "Notes, section 2"
WORST_CASE = r"bias is measured at the worst state, and variance at $V = v_\pi$"
CHAINS_AND_WINDOWS = cases(chain=chains(outcomes=2), V=state_table, n=st.integers(1, 3))


def expected_returns(chain: Model, V: Rows, n: int) -> list[F]:
    """E[Gₜ:ₜ₊ₙ | Sₜ = x] from the code, for each x. For n = 0 it is V."""
    means = mean_targets(chain, "td", V, n_step=n) if n else V
    return [mean for (mean,) in means]


def worst_error(chain: Model, V: Rows, n: int) -> F:
    return distance(expected_returns(chain, V, n), values(chain))


def error_is_reduced(chain: Model, V: Rows, n: int) -> Comparison:
    means, bound = expected_returns(chain, V, n), chain.discount**n * worst_error(chain, V, 0)
    return all_of(
        [
            equal(column(means), iterated(bellman, chain, V, n), ("E[G]", "(T^π)ⁿV")),
            at_most(distance(means, values(chain)), bound, ("‖E[G] − v‖", "γⁿ‖V − v‖")),
        ]
    )


@claim(
    "error-reduction",
    "The n-step return reduces the worst error",
    source=f"{SOURCE}, Error reduction property",
    assumptions=[DISCOUNTED],
    uses=["bellman-contraction"],
    idea="The n rewards are real, so on average they add no error. Only the estimate at the end of "
    "the window is wrong, and it is discounted n times.",
)
def error_reduction(trial: Trial) -> Findings:
    r"""$\max_s |\mathbb{E}[G_{t:t+n} \mid S_t = s] - v_\pi(s)| \le
    \gamma^n \max_s |V(s) - v_\pi(s)|$, so the expected return is a strictly better estimate than
    any $V \ne v_\pi$."""
    yield trial.for_all(
        error_is_reduced, "generated chains, tables and n ≤ 3", CHAINS_AND_WINDOWS, share=0.6
    )


def error_falls_strictly(chain: Model, error: F, n: int) -> Comparison:
    """Every estimate is too high by `error`."""
    V = column(v + error for v in values(chain))
    worst = [worst_error(chain, V, m) for m in range(n + 2)]
    working = [
        f"v = {written(values(chain))}, and V = v + {error}.",
        f"For n = {n} the expected returns are {written(expected_returns(chain, V, n))}.",
        f"For n = 0 to {n + 1} the worst errors are {written(worst)}.",
    ]
    return less(worst[n], worst[0], ("the worst error of E[G]", "the worst error of V"), working)


@claim(
    "error-reduction/undiscounted",
    "Without a discount the worst error can stay",
    expected="refuted",
    source=f"{SOURCE}, Error reduction property",
    drops=DISCOUNTED,
    idea="At γ = 1 an error is lost only when the episode ends. From the middle of the walk, no "
    "episode ends within two steps.",
)
def undiscounted_error(trial: Trial) -> Findings:
    r"""Also at $\gamma = 1$, the expected $n$-step return has a strictly smaller worst error than
    any $V \ne v_\pi$."""
    check = error_falls_strictly
    yield trial.refute(check, "the five-state walk, n = 2", chain=random_walk(), error=F(1), n=2)
    walks = st.integers(1, 5).map(random_walk)
    generated = cases(chain=walks, error=rationals(1, 4), n=st.integers(1, 2))
    yield trial.search(check, "walks, errors and n", generated)


def updates_follow_the_equations(
    algorithm: str, episodes: Episodes, discount: F, alpha: F, n: int
) -> Comparison:
    """Any state may follow any, and each has two actions. An episode names rows of the table."""
    anywhere = [Outcome(F(1, 3), F(0), y) for y in (0, 1, None)]
    model = model_of([[anywhere] * 2] * 2, discount)
    learner = ExactLearner(setup_for(model, algorithm, "1", source="online", n_step=n, initial=1))
    V, sarsa, comparisons = list(learner.table[:, 0]), algorithm == "sarsa", []
    rows_a_state = 2 if sarsa else 1
    for episode in episodes:
        rows, rewards = [int(row) for row, _ in episode], [reward for _, reward in episode]
        T, counts = len(episode), []
        for x, reward, y in zip(rows, rewards, [*rows[1:], None], strict=True):
            outcome = 2 if y is None else y // rows_a_state
            step = learner.step(x, outcome, next_pair=y if sarsa else None, reward=reward)
            counts.append(len(learner.feed(step, alpha)))
        for t, x in enumerate(rows):
            ahead = [*(V[y] for y in rows[1:]), 0]
            V[x] += alpha * (
                n_step_returns(rewards, [discount] * T, ahead, [False] * T, n)[t] - V[x]
            )
        due = [int(t >= n) for t in range(1, T + 1)]
        due[-1] += min(n - 1, T)
        comparisons += [
            equal(counts, due, ("the updates made at each step", "those due")),
            equal(learner.table[:, 0].copy(), V, ("the table", "eqs. 7.1, 7.2 and 7.4")),
        ]
    return all_of(comparisons)


RING = chain_of(
    [[Outcome(F(2, 3), F(x - 1, 4), (x + 1) % 3), Outcome(F(1, 3), F(1, 4), x)] for x in range(3)],
    F(9, 10),
    name="a ring",
)


@claim(
    "n-step-online",
    "n-step methods run online, n steps behind",
    source=f"{SOURCE}, eqs. 7.1, 7.2 and 7.4",
    assumptions=SAMPLING,
    uses=["error-reduction", "ex-6.2"],
    idea="A state's return is known n steps after its visit. The updates that are missed at the "
    "start of an episode are made at its end, so each visit gets exactly one.",
)
def n_step_online(trial: Trial) -> Findings:
    r"""In an episode of $T$ steps, $n$-step TD and Sarsa make no update during the first
    $\min(n-1, T)$ steps, one at each later step, and $\min(n-1, T)$ more after the end. They
    converge to $v_\pi$ and $q_\pi$."""

    def episodes(case: dict[str, str]) -> st.SearchStrategy[Episodes]:
        rows = st.sampled_from("0123" if case["algorithm"] == "sarsa" else "01")
        episode = st.lists(st.tuples(rows, rationals()), min_size=1, max_size=6)
        return st.lists(episode, min_size=1, max_size=2)

    generated = cases(
        algorithm=st.sampled_from(["td", "sarsa"]),
        episodes=episodes,
        discount=discounts() | st.just(F(1)),
        alpha=step_sizes(),
        n=st.integers(1, 4),
    )
    yield trial.for_all(updates_follow_the_equations, "generated episodes and n ≤ 4", generated)
    yield from converge(
        trial,
        on_fork("sarsa", "1.2/(n+2)", "online", n_step=3),
        setup_for(RING, "td", "1/(n+1)", source="online", n_step=20),
        setup_for(random_walk(), "td", "1/(n+1)", source="online", n_step=18),
        on_fork("td", "2/(n+2)", "online", n_step=2),
    )


def bias_falls_and_variance_grows(chain: Model, V: Rows, n: int) -> Comparison:
    v = column(values(chain))

    def variances(n: int) -> list[F]:
        setup = setup_for(chain, "td", "1", n_step=n, initial=v)
        return [variance_of(target_law(setup, v, x)) for x in range(len(v))]

    shorter, longer = variances(n), variances(n + 1)
    biases = worst_error(chain, V, n + 1), worst_error(chain, V, n)
    return all_of(
        [
            at_most(*biases, ("the worst bias of n + 1 steps", "of n steps")),
            at_most(shorter, longer, ("the variance of n steps", "of n + 1 steps")),
            at_most(longer, return_variance(chain), ("the variance", "that of the whole return")),
        ]
    )


def error_against_step(trial: Trial) -> Figure:
    walk, checkpoints = random_walk_19(), range(100, 1001, 100)
    measure = rms_error(values(walk))
    quick = trial.effort == "quick"
    alphas = [0.1, 0.4, 0.8] if quick else [0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]

    def error(n: int, alpha: float) -> float:
        setup = setup_for(walk, "td", str(alpha), source="online", n_step=n)
        learner = trial.learner(setup, replicas=128, steps=checkpoints[-1])
        return float(np.mean([measure(learner.run(k).tables) for k in checkpoints]))

    windows = [1, 4, 32] if quick else [1, 2, 4, 8, 32]
    series = [curve(f"n = {n}", alphas, [error(n, alpha) for alpha in alphas]) for n in windows]
    return Figure(
        name="n-step-tradeoff",
        caption="n-step TD on the 19-state walk: the error over the first 1,000 updates, about ten "
        "episodes, averaged over 128 runs. A longer window needs a smaller step, and the lowest "
        "error belongs to a window in between.",
        panels=[Panel(x_label="step size α", y_label="RMS error", series=series)],
    )


@claim(
    "n-step-tradeoff",
    "A longer window trades bias for variance",
    source="Notes, section 1",
    assumptions=[WORST_CASE],
    uses=["error-reduction"],
    idea="One more step applies the Bellman operator once more, which cannot enlarge the worst "
    "error. At the true values it adds one more TD error, uncorrelated with those before it.",
)
def n_step_tradeoff(trial: Trial) -> Findings:
    r"""As $n$ grows, the worst bias of $G_{t:t+n}$ over states does not grow. At $V = v_\pi$ its
    variance does not fall at any state, and stays at most that of the whole return."""
    yield trial.for_all(
        bias_falls_and_variance_grows,
        "generated chains, tables and n ≤ 3",
        CHAINS_AND_WINDOWS,
        share=0.4,
    )
    yield error_against_step(trial)
    # From a flat table, the updates that are replayed would have nothing to change.
    slope = [[x] for x in range(19)]
    drawn = setup_for(random_walk_19(), "td", "0.4", source="online", n_step=4, initial=slope)
    yield trial.conforms(drawn, steps=1000, about="the walk that is drawn")


def bias_and_variance(chain: Model, V: Rows, n: int) -> tuple[F, F]:
    """Of the n-step return from the first state."""
    law = target_law(setup_for(chain, "td", "1", n_step=n, initial=V), V, 0)
    return abs(mean_of(law) - values(chain)[0]), variance_of(law)


def tradeoff_at_the_first_state(chain: Model, V: Rows, n: int) -> Comparison:
    found = {m: bias_and_variance(chain, V, m) for m in range(1, n + 3)}
    working = [
        f"From {chain.states[0]}, the {m}-step return has the bias {bias} and variance {variance}."
        for m, (bias, variance) in found.items()
    ]
    (bias, variance), (next_bias, next_variance) = found[n], found[n + 1]
    names = "the bias at n + 1, the variance at n", "the bias at n, the variance at n + 1"
    return at_most([next_bias, variance], [bias, next_variance], names, working)


@claim(
    "n-step-tradeoff/always",
    "At one state the trade can run backwards",
    expected="refuted",
    source="Notes, section 1",
    drops=WORST_CASE,
    idea="Errors at two successors can cancel in the mean and still add noise. One step further, "
    "both paths meet at a single wrong estimate: no noise, and all bias.",
)
def tradeoff_reversed(trial: Trial) -> Findings:
    r"""At every state and for every $V$, a larger $n$ gives $G_{t:t+n}$ no more bias and no less
    variance."""
    split = [Outcome(HALF, F(0), 1), Outcome(HALF, F(0), 2)]
    laws = [split, surely(F(0), 3), surely(F(0), 3), surely(F(0), None)]
    diamond, V = chain_of(laws, F(1), states="suwz"), column(map(F, (0, 1, -1, 1)))
    check = tradeoff_at_the_first_state
    yield trial.refute(check, "two paths that meet again", chain=diamond, V=V, n=1)
    generated = cases(chain=chains(states=2, outcomes=2), V=state_table, n=st.just(1))
    yield trial.search(check, "chains and tables", generated)

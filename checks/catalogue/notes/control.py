"""The notes, sections 3.2 and 3.4.1: Q-learning, maximization bias and double learning."""

from fractions import Fraction as F
from itertools import product

from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.steps import Array
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.bounds import mean_interval
from tdcheck.checks.catalogue.shared.assumptions import ON_PAIRS
from tdcheck.checks.catalogue.shared.cases import with_action_values
from tdcheck.checks.catalogue.shared.control import (
    BEHAVIOUR,
    FORK,
    converge,
    driver_acts_greedily,
    on_fork,
    told_apart,
)
from tdcheck.checks.catalogue.shared.curves import curve
from tdcheck.checks.catalogue.shared.experiments import by_episode, is_below
from tdcheck.checks.catalogue.shared.models import HALF
from tdcheck.checks.catalogue.shared.targets import column, mean_targets
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.updates import prove_update
from tdcheck.checks.results.records import Figure, Panel
from tdcheck.checks.strategies import Rows, cases, models, rationals, tables
from tdcheck.theory.fixed_points.control import (
    consistent_values,
    epsilon_greedy_values,
    optimal_values,
)
from tdcheck.theory.fixed_points.values import action_values
from tdcheck.theory.model import Model
from tdcheck.theory.models.builtin import maximization_bias
from tdcheck.theory.operators.backups import Row, Table, Transition, apply
from tdcheck.theory.operators.control import double, optimality

BIAS_SOURCE = "Notes, section 3.4.1"


def q_learning_is_unbiased(model: Model, Q: Rows) -> Comparison:
    best = column(optimal_values(model))
    means, kept = (mean_targets(model, "q-learning", U) for U in (Q, best))
    return all_of(
        [
            equal(means, apply(optimality, model, Q), ("the mean target", "T*Q")),
            equal(kept, best, ("the mean target at Q*", "Q*")),
        ]
    )


@claim(
    "q-learning",
    "Q-learning converges",
    source="Notes, section 3.2",
    assumptions=ON_PAIRS,
    uses=["thm-6.9", "bellman-contraction"],
    idea="Its target does not depend on the action that is taken next, and its mean is the "
    "optimality operator, which contracts. The behaviour has only to keep trying every action.",
)
def q_learning_converges(trial: Trial) -> Findings:
    r"""Q-learning converges to $Q^*$ with probability 1, however its actions are chosen."""
    yield prove_update(trial, "q-learning")
    generated = with_action_values()
    yield trial.for_all(q_learning_is_unbiased, "generated models and tables", generated, share=0.6)
    tied = column(map(F, (-3, -1, -1, -2)))
    yield trial.example(driver_acts_greedily, "a tie for the best", algorithm="q-learning", U=tied)
    best, exploring = optimal_values(FORK), epsilon_greedy_values(FORK, HALF)
    yield told_apart(trial, "Q*, Sarsa's limit and q_π", best, exploring, action_values(FORK))
    yield told_apart(trial, "Q* and the consistent limit", best, consistent_values(FORK))
    yield from converge(
        trial,
        on_fork("q-learning", "2/(n+2)", "online", epsilon=HALF, initial=-2),
        on_fork("q-learning", "2/(n+2)", "online", behaviour=BEHAVIOUR),
        on_fork("q-learning", "12/(k+12)", "iid"),
        on_fork("q-learning", "2/(n+2)", "prioritised", initial=3),
    )


def estimates_of(means: list[F], noise: F) -> list[tuple[F, ...]]:
    """The equally likely tables in which each action's estimate is its mean ± noise."""
    return list(product(*((mean - noise, mean + noise) for mean in means)))


def single_estimate(means: list[F], noise: F) -> F:
    """The mean of Q-learning's target for a free move to a state with these action values."""
    setup = setup_for(maximization_bias(len(means)), "q-learning", "1")
    learners = [ExactLearner(setup, column([F(0), F(0), *Q])) for Q in estimates_of(means, noise)]
    return F(sum(learner.target([learner.step(0, 0)])[0] for learner in learners), len(learners))


def double_estimate(means: list[F], noise: F) -> F:
    """The same for double Q-learning, with two independent tables."""
    learner = ExactLearner(setup_for(maximization_bias(len(means)), "double-q", "1"))
    targets = []
    for first, second in product(estimates_of(means, noise), repeat=2):
        learner.table[2:, 0], learner.table[2:, 1] = first, second
        targets += [learner.target([learner.step(0, 0, pick=pick)])[pick] for pick in (0, 1)]
    return F(sum(targets), len(targets))


def estimates_bracket_the_maximum(means: list[F], noise: F) -> Comparison:
    return all_of(
        [
            at_most(max(means), single_estimate(means, noise), ("max q", "E[max Q]")),
            at_most(double_estimate(means, noise), max(means), ("the double estimate", "max q")),
        ]
    )


def equal_actions(actions: int, value: F, noise: F) -> Comparison:
    """The maximum is value + noise unless every estimate is low."""
    means = [value] * actions
    biases = [single_estimate(means, noise) - value, double_estimate(means, noise) - value]
    closed = [noise * (1 - F(2, 2**actions)), 0]
    return equal(biases, closed, ("the single and the double bias", "(1 − 2¹⁻ᵐ)·noise, and 0"))


def means_and_noise(least: int) -> st.SearchStrategy[dict[str, object]]:
    means = st.lists(rationals(-2, 2), min_size=least, max_size=3)
    return cases(means=means, noise=rationals(0, 2))


def bias_while_learning(trial: Trial) -> Findings:
    """From A, `left` is worth −1/10 and `right` 0, but `left` leads to ten noisy actions."""
    episodes, replicas, model, epsilon = 300, 2048, maximization_bias(), 0.1

    def advantage(tables: Array) -> Array:
        return (tables[:, 0] - tables[:, 1]).mean(axis=1)

    found = {}
    for algorithm in "q-learning", "double-q":
        setup = setup_for(model, algorithm, "1/10", source="online", epsilon=epsilon)
        found[algorithm] = by_episode(trial, setup, advantage, episodes=episodes, replicas=replicas)
    single, paired = (
        mean_interval(1.0 * (a[50] > 0), 1, trial.next_level()) for a in found.values()
    )
    scope = "after 50 episodes, {} runs of {} rate the worse action higher"
    yield is_below("single", scope.format("most", "Q-learning"), (0.5, 0.5), single, replicas)
    yield is_below("double", scope.format("fewer", "double Q-learning"), paired, single, replicas)

    shown = range(0, episodes + 1, 5)
    left = {name: epsilon / 2 + (1 - epsilon) * (a >= 0) for name, a in found.items()}

    def panel(y_label: str, runs: dict[str, Array], ideal: str, y: float) -> Panel:
        series = [curve(name, shown, runs[name].mean(axis=1)[shown]) for name in runs]
        guide = curve(ideal, [0, episodes], [y, y], style="exact")
        return Panel(x_label="episodes", y_label=y_label, series=[*series, guide])

    yield Figure(
        name="maximization-bias",
        caption="Going left loses 1/10, but leads to ten noisy actions. Q-learning values it by "
        "the luckiest of them, and long prefers it; double Q-learning does not. Means of "
        f"{replicas:,} runs with α = ε = 0.1. Ties go left, so both start there.",
        panels=[
            panel("Q(A, left)", found, "true value", -0.1),
            panel("chance of going left", left, "best ε-greedy", epsilon / 2),
        ],
    )


@claim(
    "maximization-bias",
    "The maximum of estimates is too high",
    source=BIAS_SOURCE,
    assumptions=["each estimate is unbiased", "the two tables are independent"],
    uses=["q-learning"],
    idea="The maximum picks out whichever estimate was luckiest, and then counts the luck as "
    "value. A second table has no share in that luck.",
)
def maximum_is_biased(trial: Trial) -> Findings:
    r"""For unbiased estimates, $\mathbb{E}[\max_a Q(a)] \ge \max_a q(a) \ge
    \mathbb{E}[Q_2(\arg\max_a Q_1(a))]$. If the actions are equally good, noise makes the first
    inequality strict, and the second is an equality. Q-learning shows the bias while it learns."""
    yield trial.example(equal_actions, "three actions worth 0", actions=3, value=F(0), noise=F(1))
    yield trial.for_all(
        estimates_bracket_the_maximum, "action values and noises", means_and_noise(1), share=0.3
    )
    yield from bias_while_learning(trial)


def double_estimate_is_unbiased(means: list[F], noise: F) -> Comparison:
    mean = double_estimate(means, noise)
    working = [
        f"The actions are worth {written(means)}, and each estimate is off by ±{noise}.",
        *(
            f"Q₁ = {written(Q)} selects action {Q.index(max(Q))}."
            for Q in estimates_of(means, noise)
        ),
        f"On average Q₂ gives the selected action its true value, and these average {mean}.",
    ]
    return equal(mean, max(means), ("the mean of the double estimate", "max q"), working)


@claim(
    "maximization-bias/double-unbiased",
    "The double estimate can be too low",
    expected="refuted",
    source=BIAS_SOURCE,
    idea="The second table rates the selected action fairly, but the first sometimes selects a "
    "worse one. It is a tempting conclusion, which the notes do not draw.",
)
def double_estimate_is_low(trial: Trial) -> Findings:
    r"""Double learning removes all bias: $\mathbb{E}[Q_2(\arg\max_a Q_1(a))] = \max_a q(a)$."""
    check = double_estimate_is_unbiased
    yield trial.refute(check, "two actions, noise ±1", means=[F(0), F(1)], noise=F(1))
    yield trial.search(check, "action values and noises", means_and_noise(2))


def double_q_is_unbiased(model: Model, Q: Rows) -> Comparison:
    """A fair coin picks the table to update. Two copies of Q* stay where they are on average."""

    def either(U: Table, t: Transition) -> Row:
        first, second = (double(U, t._replace(pick=pick)) for pick in (0, 1))
        return [(a + b) / 2 for a, b in zip(first, second, strict=True)]

    image, twice = apply(either, model, Q), [[q, q] for q in optimal_values(model)]
    means, kept = (mean_targets(model, "double-q", U) for U in (Q, twice))
    return all_of(
        [
            equal(means, image, ("the mean target", "the operator")),
            equal(kept, twice, ("the mean target at (Q*, Q*)", "(Q*, Q*)")),
        ]
    )


@claim(
    "double-q",
    "Double Q-learning converges",
    source=BIAS_SOURCE,
    assumptions=[*ON_PAIRS, "a fair coin picks the table to update"],
    uses=["q-learning"],
    idea="The difference between the two tables shrinks to 0, and once they agree, each of them "
    "is doing Q-learning.",
)
def double_q_converges(trial: Trial) -> Findings:
    r"""With the target $R + \gamma Q_2(S', \arg\max_a Q_1(S', a))$ for $Q_1$, and its mirror image
    for $Q_2$, both tables converge to $Q^*$ with probability 1."""
    yield prove_update(trial, "double-q")
    generated = cases(model=models(), Q=lambda case: tables(len(case["model"].outcomes), 2))
    yield trial.for_all(double_q_is_unbiased, "generated models and tables", generated, share=0.4)
    split = [[F(3), F(-2)], [F(1), F(1)], [F(-2), F(3)]]
    yield trial.example(driver_acts_greedily, "tables that disagree", algorithm="double-q", U=split)
    apart = [[F(pair % 3 - 1), F(pair % 2)] for pair in range(len(FORK.outcomes))]
    yield from converge(
        trial,
        on_fork("double-q", "4/(n+4)", "online", epsilon=HALF, initial=apart),
        on_fork("double-q", "24/(k+24)", "iid"),
        steps=2**16,
    )

"""The notes, sections 3.1 to 3.3: Sarsa and Expected Sarsa, and how they differ from Q-learning."""

from dataclasses import replace
from fractions import Fraction as F
from itertools import product

from hypothesis import strategies as st

from tdcheck.algorithms import Engine, ExactLearner, Learner
from tdcheck.algorithms.rules.control import expected_sarsa_control
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import ON_PAIRS
from tdcheck.checks.catalogue.shared.cases import (
    POSITIVE_STEPS,
    TWO_REWARDS,
    covering_policy,
    with_action_values,
)
from tdcheck.checks.catalogue.shared.control import BEHAVIOUR, FORK, converge, on_fork, told_apart
from tdcheck.checks.catalogue.shared.models import HALF, loops
from tdcheck.checks.catalogue.shared.targets import (
    column,
    mean_of,
    mean_targets,
    target_law,
    variance_of,
)
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.updates import prove_update, window_lengths
from tdcheck.checks.proofs.values import prove_expected_sarsa
from tdcheck.checks.strategies import Case, Rows, cases, rationals, tables
from tdcheck.checks.windows import greedy_pair
from tdcheck.theory import Model, apply
from tdcheck.theory.fixed_points.control import epsilon_greedy_values, optimal_values
from tdcheck.theory.fixed_points.values import action_values
from tdcheck.theory.operators.control import epsilon_greedy
from tdcheck.theory.operators.values import averaged

EPSILON = HALF
ONE_UPDATE = "the methods are compared on one update, from the same table"
TWO_LOOPS = cases(rewards=TWO_REWARDS, Q=tables(2), alpha=POSITIVE_STEPS, discount=st.just(HALF))


def sarsa_is_unbiased(model: Model, Q: Rows, epsilon: F | None) -> Comparison:
    """With no ε, the methods evaluate the model's policy."""
    backup = averaged(model.policy) if epsilon is None else epsilon_greedy(epsilon)
    image = apply(backup, model, Q)
    return all_of(
        equal(
            mean_targets(model, algorithm, Q, epsilon=epsilon),
            image,
            (f"the mean target of {algorithm}", "the operator"),
        )
        for algorithm in ("sarsa", "expected-sarsa")
    )


@claim(
    "sarsa",
    "Sarsa and Expected Sarsa converge",
    source="Notes, sections 3.1 and 3.3",
    assumptions=ON_PAIRS,
    uses=["thm-6.9", "bellman-contraction"],
    idea="Both are TD on state-action pairs. Under ε-greedy control they value the policy that "
    "they follow, exploration included, so their limit lies below Q*.",
)
def sarsa_converges(trial: Trial) -> Findings:
    r"""For a fixed policy, Sarsa and Expected Sarsa converge to $q_\pi$, the latter also
    off-policy. Acting $\varepsilon$-greedily with a fixed $\varepsilon > 0$, both converge to the
    solution of $Q = \mathbb{E}[R + \gamma((1-\varepsilon)\max_a Q(S',a) +
    \varepsilon\,\mathrm{mean}_a Q(S',a))]$."""
    yield prove_update(trial, "sarsa", steps=window_lengths(trial))
    generated = with_action_values(epsilon=st.none() | rationals(0, 1))
    yield trial.for_all(sarsa_is_unbiased, "generated models, tables and ε", generated, share=0.6)
    ours, followed = action_values(FORK), action_values(replace(FORK, policy=tuple(BEHAVIOUR)))
    exploring = epsilon_greedy_values(FORK, EPSILON)
    yield told_apart(trial, "q_π and q_b", ours, followed)
    yield told_apart(trial, "q_π, the ε-greedy limit and Q*", ours, exploring, optimal_values(FORK))
    yield from converge(
        trial,
        on_fork("sarsa", "16/(k+16)", "online"),
        on_fork("expected-sarsa", "16/(k+16)", "online", behaviour=BEHAVIOUR),
        on_fork("sarsa", "12/(k+12)", "iid", initial=2),
        on_fork("expected-sarsa", "2/(n+2)", "round-robin"),
    )
    yield from converge(
        trial,
        on_fork("sarsa", "2/(n+2)", "online", epsilon=EPSILON),
        on_fork("expected-sarsa", "2/(n+2)", "online", epsilon=EPSILON),
        on_fork("sarsa", "2/(n+2)", "iid", epsilon=F(1, 3)),
        steps=2**16,
    )


def greedy_play(
    algorithm: str, rewards: list[F], Q: Rows, alpha: F, discount: F
) -> tuple[list[int], str]:
    """The first two actions of a greedy learner on loops, and how it came by them."""
    setup = setup_for(
        loops(rewards, discount), algorithm, "1", source="online", epsilon=0, initial=Q
    )
    learner, ahead = ExactLearner(setup), setup.algorithm.looks_ahead
    first = greedy_pair(setup, learner.table, 0)
    learner.feed(learner.step(first, 0, next_pair=first if ahead else None), alpha)
    second = first if ahead else greedy_pair(setup, learner.table, 0)
    update = f"updates Q to {written(learner.table[:, 0])}"
    story = (
        f"chooses {second}, and then {update}" if ahead else f"{update}, and then chooses {second}"
    )
    return [first, second], f"{algorithm} plays {first}, {story}."


def driver_plays_the_same(rewards: list[F], Q: Rows, alpha: F, discount: F) -> Comparison:
    """Nothing is random here, and small dyadic fractions are exact in floats."""
    model, driven, exact = loops(rewards, discount), {}, {}
    for algorithm in "sarsa", "q-learning":
        setup = setup_for(model, algorithm, str(alpha), source="online", epsilon=0, initial=Q)
        driven[algorithm] = Learner(Engine(setup, 2), trace=2).run(2).take_trace()["entry"]
        exact[algorithm], _ = greedy_play(algorithm, rewards, Q, alpha, discount)
    return equal(driven, exact, ("the actions of the compiled driver", "those on fractions"))


def greedy_methods_agree(rewards: list[F], Q: Rows, alpha: F, discount: F) -> Comparison:
    sarsa, first = greedy_play("sarsa", rewards, Q, alpha, discount)
    q_learning, second = greedy_play("q-learning", rewards, Q, alpha, discount)
    return equal(sarsa, q_learning, ("Sarsa's actions", "Q-learning's"), [first, second])


@claim(
    "sarsa/greedy-is-q-learning",
    "Greedy Sarsa is not Q-learning",
    expected="refuted",
    source="Notes, section 3.2",
    correction="The notes rightly answer no, but have the reason the other way round: it is Sarsa "
    "that chooses its next action before the update, and Q-learning that chooses after it.",
    idea="Sarsa needs its next action for its target, so it is committed before the update. If the "
    "state repeats and the update changes which action is best, the two part ways.",
)
def greedy_sarsa(trial: Trial) -> Findings:
    r"""With greedy actions, Sarsa and Q-learning choose the same actions and make the same
    updates."""
    case: Case = {
        "rewards": [F(-1), F(0)],
        "Q": [[F(0)], [F(-1, 4)]],
        "alpha": HALF,
        "discount": HALF,
    }
    yield trial.example(driver_plays_the_same, "two loops, compiled", **case)
    yield trial.refute(greedy_methods_agree, "two loops, α = γ = 1/2", **case)
    yield trial.search(greedy_methods_agree, "rewards, tables and steps", TWO_LOOPS)


def made_greedy(model: Model, Q: Rows) -> Model:
    """The model whose policy takes the first best action of Q."""
    best = {max(model.pairs(x), key=Q.__getitem__) for x in range(len(model.states))}
    return replace(model, policy=tuple(F(pair in best) for pair in range(len(Q))))


def greedy_target_is_q_learning(model: Model, Q: Rows) -> Comparison:
    """Outcome by outcome, for a greedy policy that is given and for ε = 0."""
    q_learning, fixed, following = (
        [target_law(setup, Q, pair) for pair in range(len(Q))]
        for setup in (
            setup_for(model, "q-learning", "1", initial=Q),
            setup_for(made_greedy(model, Q), "expected-sarsa", "1", initial=Q),
            setup_for(model, "expected-sarsa", "1", epsilon=0, initial=Q),
        )
    )
    names = "Expected Sarsa's targets", "Q-learning's"
    return all_of([equal(fixed, q_learning, names), equal(following, q_learning, names)])


def averaging_removes_variance(model: Model, Q: Rows) -> Comparison:
    setups = [setup_for(model, name, "1", initial=Q) for name in ("sarsa", "expected-sarsa")]

    def spread(state: int | None) -> F:
        return variance_of([(model.policy[pair], Q[pair][0]) for pair in model.pairs(state)])

    comparisons = []
    for pair, law in enumerate(model.outcomes):
        sampled, expected = (target_law(setup, Q, pair) for setup in setups)
        saved = variance_of(sampled) - variance_of(expected)
        formula = model.discount**2 * sum(p * spread(state) for p, _, state in law)
        comparisons += [
            equal(mean_of(expected), mean_of(sampled), ("Expected Sarsa's mean", "Sarsa's")),
            equal(saved, formula, ("the variance saved", "γ²E[Var_π Q(S′, ·)]")),
        ]
    return all_of(comparisons)


@claim(
    "expected-sarsa",
    "Expected Sarsa includes Q-learning, and has less noise than Sarsa",
    source="Notes, section 3.3",
    assumptions=[ONE_UPDATE],
    uses=["sarsa"],
    idea="Its target is Sarsa's, averaged over the next action. Averaging keeps the mean and "
    "removes that action's share of the variance. A greedy policy's average is the maximum.",
)
def expected_sarsa(trial: Trial) -> Findings:
    r"""With a greedy target policy, Expected Sarsa is Q-learning. For any policy its target has the
    mean of Sarsa's, and a variance that is lower by
    $\gamma^2\mathbb{E}[\mathrm{Var}_\pi Q(S', \cdot)]$."""
    yield prove_update(trial, "expected-sarsa")
    yield prove_update(trial, "expected-sarsa", expected_sarsa_control)
    yield from prove_expected_sarsa(trial)
    for check in greedy_target_is_q_learning, averaging_removes_variance:
        yield trial.for_all(check, "generated models and tables", with_action_values(), share=0.5)


def expected_sarsa_is_closer(rewards: list[F], Q: Rows, alpha: F, discount: F) -> Comparison:
    """Two updates along one trajectory on two loops, averaged over the eight ways to act."""
    model, means = loops(rewards, discount), []
    limit = action_values(model)
    working = [f"q_π = {written(limit)}. The runs have the actions 000, 001, …, 111."]
    for algorithm in "expected-sarsa", "sarsa":
        setup, errors = setup_for(model, algorithm, "1", source="online", initial=Q), []
        for actions in product((0, 1), repeat=3):
            learner = ExactLearner(setup)
            for t in 0, 1:
                ahead = actions[t + 1] if setup.algorithm.looks_ahead else None
                learner.feed(learner.step(actions[t], 0, next_pair=ahead), alpha)
            errors.append(sum((learner.table[:, 0] - limit) ** 2))
        means.append(sum(errors) / 8)
        working.append(f"{algorithm}: the squared errors {written(errors)} average {means[-1]}.")
    return at_most(means[0], means[1], ("Expected Sarsa's mean squared error", "Sarsa's"), working)


@claim(
    "expected-sarsa/always-better",
    "Less noise in each target need not mean less error",
    expected="refuted",
    source="Notes, section 3.3",
    drops=ONE_UPDATE,
    idea="Along a trajectory, the action in Sarsa's target is also the one that is updated next. "
    "Its noise is then correlated with the next update, and can happen to help.",
)
def sarsa_can_win(trial: Trial) -> Findings:
    r"""After the same number of steps along a trajectory, the expected sum of squared errors of
    Expected Sarsa is at most that of Sarsa."""
    check = expected_sarsa_is_closer
    yield trial.refute(
        check,
        "two loops, two updates, α = γ = 1/2",
        rewards=[F(0), F(1)],
        Q=column([F(1), F(0)]),
        alpha=HALF,
        discount=HALF,
    )
    yield trial.search(check, "rewards, tables and steps", TWO_LOOPS)


def off_policy_sarsa_is_q_learning(model: Model, Q: Rows, b: list[F]) -> Comparison:
    sarsa = mean_targets(made_greedy(model, Q), "sarsa", Q, behaviour=b)
    names = "the mean target of off-policy Sarsa", "of Q-learning"
    return equal(sarsa, mean_targets(model, "q-learning", Q), names)


@claim(
    "off-policy-sarsa",
    "On average, Q-learning is one-step off-policy Sarsa",
    source="Notes, section 3.2 and eq. 7.11",
    assumptions=[r"$\pi$ is greedy in the table, and $b$ takes every action"],
    uses=["importance-sampling", "expected-sarsa"],
    idea="Off-policy Sarsa waits until b happens to take the greedy action, and scales that update "
    "up. Q-learning looks the greedy action up, and needs no ratio.",
)
def off_policy_sarsa(trial: Trial) -> Findings:
    r"""For a greedy $\pi$, one-step Sarsa with the ratio $\rho_{t+1}$ has the expected update of
    Q-learning, whatever the behaviour policy."""
    generated = with_action_values(b=covering_policy)
    yield trial.for_all(
        off_policy_sarsa_is_q_learning, "models, tables and behaviours", generated, share=0.4
    )

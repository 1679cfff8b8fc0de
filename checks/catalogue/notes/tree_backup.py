"""The notes' last two sections: tree backup, Q(σ), and backing up several actions at once."""

from fractions import Fraction as F
from itertools import product
from math import prod
from typing import Any

from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import ON_PAIRS
from tdcheck.checks.catalogue.shared.cases import covering_policy, with_action_values
from tdcheck.checks.catalogue.shared.control import BEHAVIOUR, converge, on_fork
from tdcheck.checks.catalogue.shared.models import HALF, surely
from tdcheck.checks.catalogue.shared.targets import column, mean_targets, target_law
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.proving import Unknowns, prove
from tdcheck.checks.proofs.updates import prove_update, window_lengths
from tdcheck.checks.proofs.values import prove_sigma_ends
from tdcheck.checks.strategies import Rows, cases, distributions, models, rationals
from tdcheck.theory.fixed_points.values import action_values
from tdcheck.theory.model import Model, Outcome, model_of

QUESTION = "Notes, section 5"


def leaf_weights(policy: Rows, taken: list[int]) -> Comparison:
    """Level d of the tree is a state of its own, so each leaf is one entry. γ = 1, no rewards."""
    n = len(taken)
    levels = [[surely(F(0), d + 1 if d < n else None)] * (3 if d else 1) for d in range(n + 1)]
    model = model_of(levels, F(1), policy=[F(1), *(p for row in policy for p in row)])
    setup = setup_for(model, "tree-backup", "1", n_step=n, behaviour="uniform")
    path, size = [0, *(1 + 3 * d + a for d, a in enumerate(taken))], len(model.outcomes)

    def weight(leaf: int) -> Any:
        learner = ExactLearner(setup, column(F(pair == leaf) for pair in range(size)))
        window = [learner.step(path[t], 0, next_pair=path[t + 1]) for t in range(n)]
        return learner.target(window)[0]

    weights = [weight(leaf) for leaf in range(1, size)]
    expected = [
        0
        if a == taken[d] and d < n - 1
        else prod(policy[j][taken[j]] for j in range(d)) * policy[d][a]
        for d, a in product(range(n), range(3))
    ]
    return all_of(
        [
            equal(weights, expected, ("the weights in the code", "the chances of the leaves")),
            equal(sum(weights), 1, ("their sum", "one")),
        ]
    )


def q_pi_is_fixed(model: Model, b: list[F], sigma: F, n: int) -> Comparison:
    q = column(action_values(model))
    tree = mean_targets(model, "tree-backup", q, n_step=n, behaviour=b)
    blend = mean_targets(model, "q-sigma", q, n_step=n, behaviour=b, sigma=sigma)
    means = {"tree-backup": tree, "q-sigma": blend}
    return all_of(equal(means[name], q, (f"{name}'s mean target at q_π", "q_π")) for name in means)


def sigma_has_two_ends(model: Model, Q: Rows, n: int) -> Comparison:
    """On-policy, window by window."""

    def targets(algorithm: str, sigma: int | None = None) -> list[object]:
        setup = setup_for(model, algorithm, "1", n_step=n, sigma=sigma, initial=Q)
        return [target_law(setup, Q, pair) for pair in range(len(Q))]

    return all_of(
        [
            equal(targets("q-sigma", 0), targets("tree-backup"), ("Q(0)", "tree backup")),
            equal(targets("q-sigma", 1), targets("sarsa"), ("Q(1)", "Sarsa")),
        ]
    )


@claim(
    "tree-backup",
    "Tree backup learns off-policy without ratios",
    source="Notes, section 4, The n-step Tree Backup Algorithm",
    assumptions=ON_PAIRS,
    uses=["thm-6.9", "expected-sarsa"],
    idea="At each level the actions not taken enter by their estimates, and the one taken hands "
    "its probability down to the next level. The weights are all π's, so b needs no correction.",
)
def tree_backup(trial: Trial) -> Findings:
    r"""In the tree-backup target, a leaf has the weight $\pi(A_{t+1}|S_{t+1}) \cdots
    \pi(a|S_{t+d})$ before discounting, and these weights sum to 1. The method converges to $q_\pi$
    under any behaviour that tries every action, and so does $Q(\sigma)$ with its ratios. On-policy,
    $Q(\sigma)$ is tree backup at $\sigma = 0$ and Sarsa at $\sigma = 1$."""
    for algorithm in "tree-backup", "q-sigma":
        yield prove_update(trial, algorithm, steps=window_lengths(trial))
    yield prove_sigma_ends(trial)

    def any_tree(s: Unknowns) -> dict[str, Any]:
        levels = range(s.choice(window_lengths(trial)))
        policy = [s.weights(f"π[{d}]", 3) for d in levels]
        return {"policy": policy, "taken": [s.choice(range(3)) for _ in levels]}

    depth = window_lengths(trial)[-1]
    scope = f"the leaf weights and their sum, for all policies; fixed: 3 actions, n ≤ {depth}"
    yield prove(
        trial, leaf_weights, scope, any_tree, part=f"the weights to depth {depth}", size=depth
    )
    trees = cases(
        taken=st.lists(st.integers(0, 2), min_size=1, max_size=4),
        policy=lambda case: st.tuples(*[distributions(3)] * len(case["taken"])).map(list),
    )
    yield trial.for_all(leaf_weights, "trees of up to 4 levels", trees, share=0.3)
    off_policy = cases(
        model=models(actions=2, outcomes=2),
        b=covering_policy,
        sigma=rationals(0, 1),
        n=st.integers(1, 3),
    )
    yield trial.for_all(q_pi_is_fixed, "models, behaviours, σ and n ≤ 3", off_policy, share=0.25)
    on_policy = with_action_values(actions=2, outcomes=2, n=st.integers(1, 3))
    yield trial.for_all(sigma_has_two_ends, "models, tables and n ≤ 3", on_policy, share=0.25)
    yield from converge(
        trial,
        on_fork("tree-backup", "9/(k+9)", "iid", n_step=2, behaviour=BEHAVIOUR),
        on_fork("q-sigma", "1.5/(n+2)", "round-robin", n_step=2, behaviour=BEHAVIOUR, sigma="1/3"),
        on_fork("tree-backup", "1.5/(n+2)", "online", n_step=4, behaviour=BEHAVIOUR),
        on_fork("q-sigma", "1.5/(n+2)", "online", n_step=3, sigma="3/4"),
    )


def last_choice(noise: F) -> Model:
    """A free move, then one of two actions that end with the reward ±noise. All values are 0."""
    gamble = [Outcome(HALF, -noise, None), Outcome(HALF, noise, None)]
    return model_of([[surely(F(0), 1)], [gamble, gamble]], F(1))


def expanded_targets(noise: F, error: F, k: int) -> list[F]:
    """The equally likely targets of the first move, when k of the last actions are simulated.

    Expanding an action puts its sampled return in the place of its estimate: an update with α = 1.
    """
    setup, targets = setup_for(last_choice(noise), "tree-backup", "1"), []
    for outcomes in product((0, 1), repeat=k):
        learner = ExactLearner(setup, [[error]] * 3)
        for action, outcome in enumerate(outcomes):
            learner.feed(learner.step(1 + action, outcome))
        targets += learner.target([learner.step(0, 0, next_pair=1)])
    return targets


def mean_squared_error(noise: F, error: F, k: int) -> F:
    return sum(target**2 for target in expanded_targets(noise, error, k)) / F(2**k)


def expansion_formula(noise: F, error: F) -> Comparison:
    found = [mean_squared_error(noise, error, k) for k in range(3)]
    closed = [(k * noise**2 + (2 - k) ** 2 * error**2) / 4 for k in range(3)]
    learner = ExactLearner(
        setup_for(last_choice(noise), "tree-backup", "1", n_step=2), [[error]] * 3
    )
    first = learner.step(0, 0, next_pair=1)
    tree = [learner.target([first, learner.step(1, outcome)])[0] for outcome in (0, 1)]
    return all_of(
        [
            equal(expanded_targets(noise, error, 1), tree, ("one expansion", "2-step tree backup")),
            equal(found[2] < found[1], noise**2 < error**2, ("the second one helps", "σ² < e²")),
            equal(found, closed, ("the mean squared errors", "(kσ² + (2 − k)²e²)/4")),
        ]
    )


NOISES_AND_ERRORS = cases(noise=rationals(F(1, 10), 4), error=rationals())


@claim(
    "multi-action-backup",
    "Expanding an action trades its error for noise",
    source=QUESTION,
    assumptions=[
        "a simulator can try several actions from one state",
        r"two equally likely last actions, and $\gamma = 1$",
        r"independent rewards of variance $\sigma^2$, and the same error $e$ in both estimates",
    ],
    uses=["tree-backup"],
    idea="The notes ask whether several actions could be taken at once. With a simulator they can: "
    "each expansion replaces the error of an estimate by the noise of a sample.",
)
def multi_action_backup(trial: Trial) -> Findings:
    r"""A backup that expands $k$ of the two actions has the mean squared error
    $(k\sigma^2 + (2-k)^2e^2)/4$. Tree backup is $k = 1$, and $k = 2$ is more accurate just when
    $\sigma^2 < e^2$."""
    yield prove(
        trial,
        expansion_formula,
        "all errors e, and rewards ±σ for all σ",
        lambda s: {"noise": s.real("σ"), "error": s.real("e")},
        part="the case of rewards ±σ",
    )
    yield trial.example(expansion_formula, "σ = 1, e = 2", noise=F(1), error=F(2))
    yield trial.for_all(expansion_formula, "noises and errors", NOISES_AND_ERRORS, share=0.5)


def second_expansion_helps(noise: F, error: F) -> Comparison:
    one, both = (mean_squared_error(noise, error, k) for k in (1, 2))
    working = [
        f"The true value is 0. Rewards are ±{noise}, and both estimates are {error}.",
        f"One expansion gives the targets {written(expanded_targets(noise, error, 1))}.",
        f"Two give {written(expanded_targets(noise, error, 2))}.",
        f"Their mean squares are {one} and {both}.",
    ]
    return at_most(both, one, ("the mean squared error with both expanded", "with one"), working)


@claim(
    "multi-action-backup/always",
    "A good estimate beats a noisy sample",
    expected="refuted",
    source=QUESTION,
    idea="An estimate may be the average of many past samples. Once its error is below the noise "
    "of one reward, a fresh sample in its place makes the target worse.",
)
def more_expansion_can_hurt(trial: Trial) -> Findings:
    r"""Expanding more actions never makes the target less accurate."""
    yield trial.refute(second_expansion_helps, "σ = 1, e = 1/2", noise=F(1), error=HALF)
    yield trial.search(second_expansion_helps, "noises and errors", NOISES_AND_ERRORS)

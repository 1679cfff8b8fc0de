"""The notes, sections 2 and 4: learning about one policy from the actions of another."""

from dataclasses import replace
from fractions import Fraction as F

from hypothesis import strategies as st

from tdcheck.algorithms import ExactLearner, Setup
from tdcheck.algorithms.rules.off_policy import off_policy_td
from tdcheck.checks import Comparison, Findings, Trial, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import ON_PAIRS
from tdcheck.checks.catalogue.shared.cases import TWO_REWARDS, covering_policy
from tdcheck.checks.catalogue.shared.control import BEHAVIOUR, FORK, converge, on_fork, told_apart
from tdcheck.checks.catalogue.shared.models import HALF, surely
from tdcheck.checks.catalogue.shared.targets import iterated, mean_targets, target_law
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.proofs.updates import prove_update, window_lengths
from tdcheck.checks.strategies import Case, Rows, cases, distributions, models, tables
from tdcheck.checks.windows import as_step, windows
from tdcheck.theory.errors import ModelError
from tdcheck.theory.fixed_points.values import action_values, values
from tdcheck.theory.model import Model, model_of
from tdcheck.theory.operators.values import averaged, bellman
from tdcheck.theory.rewards import mean
from tdcheck.theory.transforms import state_chain

SOURCE = "Notes, sections 2 and 4, eqs. 7.9 to 7.11"
COVERAGE = r"$b(a|s) > 0$ wherever $\pi(a|s) > 0$"
MIXED = distributions(2, positive=True)


def off_policy_mean(model: Model, b: list[F], algorithm: str, U: Rows, n: int) -> Comparison:
    means = mean_targets(model, algorithm, U, n_step=n, behaviour=b)
    if algorithm == "sarsa":
        image = iterated(averaged(model.policy), model, U, n)
    else:
        image = iterated(bellman, state_chain(model), U, n)
    return equal(means, image, ("the mean target under b", "(T^π)ⁿU"))


def unreached_state_is_harmless(model: Model, b: list[F]) -> Comparison:
    """The set-up drops the first state. In the others, b draws the actions and π weighs them."""
    setup, zeros = setup_for(model, "td", "1", behaviour=b), [[F(0)]] * (len(model.states) - 1)
    found = [target_law(setup, zeros, x) for x in range(len(zeros))]
    rewards = [mean(law[0].reward) for law in model.outcomes]
    expected = [
        [(b[e], model.policy[e] / b[e] * rewards[e]) for e in model.pairs(x)]
        for x in range(1, len(model.states))
    ]
    return equal(found, expected, ("the law of the target at V = 0", "ρR under b"))


@claim(
    "importance-sampling",
    "Ratios restore the on-policy update",
    source=SOURCE,
    assumptions=[COVERAGE, *ON_PAIRS],
    uses=["error-reduction", "thm-6.9"],
    idea="A window's chance under b, times its product of ratios, is its chance under π. Sarsa's "
    "product starts one step later, because its first action is given.",
)
def importance_sampling(trial: Trial) -> Findings:
    r"""Weighted by $\rho_{t:t+n-1}$ for TD and by $\rho_{t+1:t+n}$ for Sarsa, the $n$-step update
    has the same expectation under $b$ as the plain update has under $\pi$. So the two methods
    converge to $v_\pi$ and $q_\pi$."""

    def table(case: Case) -> st.SearchStrategy[Rows]:
        model = case["model"]
        return tables(len(model.outcomes if case["algorithm"] == "sarsa" else model.states))

    generated = cases(
        model=models(actions=2, outcomes=2),
        b=covering_policy,
        algorithm=st.sampled_from(["td", "sarsa"]),
        U=table,
        n=st.integers(1, 3),
    )
    yield trial.for_all(off_policy_mean, "models, behaviours and n ≤ 3", generated, share=0.5)
    policy = [F(1, 2), F(1, 2), F(1, 4), F(3, 4), F(2, 3), F(1, 3)]
    yield trial.example(
        unreached_state_is_harmless,
        "a corridor that is entered at its second state",
        model=replace(
            corridor(3, [F(1), F(2)], []), policy=tuple(policy), start=(F(0), F(1), F(0))
        ),
        b=[F(1, 3), F(2, 3), F(1, 5), F(4, 5), F(3, 7), F(4, 7)],
    )
    followed = replace(FORK, policy=tuple(BEHAVIOUR))
    yield told_apart(trial, "v_π and v_b", values(FORK), values(followed))
    yield told_apart(trial, "q_π and q_b", action_values(FORK), action_values(followed))
    yield from converge(
        trial,
        on_fork("td", "5/(k+5)", "iid", n_step=2, behaviour=BEHAVIOUR),
        on_fork("sarsa", "1.5/(n+2)", "round-robin", n_step=2, behaviour=BEHAVIOUR),
        on_fork("td", "8/(k+8)", "online", behaviour=BEHAVIOUR),
        on_fork("sarsa", "1.5/(n+2)", "online", n_step=2, behaviour=BEHAVIOUR),
        steps=2**16,
    )
    for algorithm in "td", "sarsa":
        yield prove_update(trial, algorithm, off_policy_td, steps=window_lengths(trial))


def corridor(length: int, rewards: list[F], policy: list[F]) -> Model:
    """States in a row, undiscounted. In each, the actions pay these rewards and lead on."""
    ahead = [*range(1, length), None]
    laws = [[surely(reward, y) for reward in rewards] for y in ahead]
    return model_of(laws, F(1), policy=policy * length)


def resting_point(setup: Setup, *, first_ratio: bool = False) -> tuple[F, list[str]]:
    """Where the first state's expected update is 0, if windows are whole episodes, and the working.

    The code's target is ρG + (1 − ρ)V, so its values at V = 0 and V = 1 give ρG and ρ.
    """
    size = len(setup.model.states)
    zero, one = (ExactLearner(setup, [[F(v)]] * size) for v in (0, 1))
    weighted, weight, working = F(0), F(0), []
    for p, window in windows(setup, None, 0, 100) or []:
        steps = [as_step(zero, draw) for draw in window]
        if first_ratio:
            steps = [step._replace(ratio=steps[0].ratio) for step in steps]
        product = zero.target(steps)[0]
        ratio = 1 + product - one.target(steps)[0]
        weighted, weight = weighted + p * product, weight + p * ratio
        rewards = ", ".join(str(step.reward) for step in steps)
        working.append(f"With chance {p} the rewards are {rewards}: ρ = {ratio}, ρG = {product}.")
    limit = weighted / weight
    return limit, [*working, f"E[ρG]/E[ρ] = ({weighted})/({weight}) = {limit}."]


def two_steps_are_unbiased(rewards: list[F], policy: list[F], as_printed: bool) -> Comparison:
    """Two states in a row, and a uniform behaviour."""
    model = corridor(2, rewards, policy)
    setup = setup_for(model, "td", "1", n_step=2, behaviour=[HALF] * 4)
    limit, working = resting_point(setup, first_ratio=as_printed)
    return equal(limit, values(model)[0], ("the first state's fixed point", "v_π"), working)


ONLY_FIXED_POINT = (
    "The expected update of the first state is α(E[ρG] − E[ρ]V), which depends on no other "
    "estimate and is 0 at one value alone."
)


@claim(
    "importance-sampling/as-printed",
    "Each step needs its own ratio",
    expected="refuted",
    source="Notes, section 2, eq. 7.10",
    correction=r"The factors should be $\pi(A_k|S_k)/b(A_k|S_k)$, as they are where section 4 "
    "repeats the equation. This is a slip of the pen in the notes; the published book may differ.",
    idea="With t in every factor, the first action is corrected for again and again, and the "
    "later actions never.",
)
def ratio_as_printed(trial: Trial) -> Findings:
    r"""Off-policy $n$-step TD has the fixed point $v_\pi$ with the ratio
    $\rho_{t:h} = \prod_{k=t}^{h} \pi(A_t|S_t)/b(A_t|S_t)$."""
    check, settles = two_steps_are_unbiased, ONLY_FIXED_POINT
    case = {"rewards": [F(1), F(0)], "policy": [F(3, 4), F(1, 4)]}
    yield trial.example(check, "two steps, with k in each factor", **case, as_printed=False)
    yield trial.refute(check, "two steps, with t", settles=settles, **case, as_printed=True)
    generated = cases(rewards=TWO_REWARDS, policy=MIXED, as_printed=st.just(True))
    yield trial.search(check, "rewards and policies", generated, settles=settles)


def one_step_is_unbiased(rewards: list[F], policy: list[F], b: list[F]) -> Comparison:
    """One choice, and the end. The behaviour is put in by hand, as `setup_for` may refuse it."""
    model = corridor(1, rewards, policy)
    setup = replace(setup_for(model, "td", "1", behaviour=policy), behaviour=tuple(b))
    limit, working = resting_point(setup)
    return equal(limit, values(model)[0], ("the fixed point", "v_π"), working)


def missing_action_is_refused(rewards: list[F], policy: list[F], b: list[F]) -> Comparison:
    refused = False
    try:
        setup_for(corridor(1, rewards, policy), "td", "1", behaviour=b)
    except ModelError:
        refused = True
    missed = any(p > 0 and q == 0 for p, q in zip(policy, b, strict=True))
    return equal(refused, missed, ("the setup is refused", "b misses an action of π"))


@claim(
    "importance-sampling/no-coverage",
    "No ratio makes up for an action that is never taken",
    expected="refuted",
    source=SOURCE,
    drops=COVERAGE,
    idea="Ratios reweigh what was seen. The method learns the value of π restricted to the "
    "actions that b takes.",
)
def no_coverage(trial: Trial) -> Findings:
    r"""Off-policy TD has the fixed point $v_\pi$ under any behaviour policy."""
    check, settles = one_step_is_unbiased, ONLY_FIXED_POINT
    case = {"rewards": [F(0), F(1)], "policy": [HALF, HALF], "b": [F(1), F(0)]}
    yield trial.example(missing_action_is_refused, "a run with this behaviour is refused", **case)
    yield trial.refute(check, "b never takes the action that pays", settles=settles, **case)
    generated = cases(rewards=TWO_REWARDS, policy=MIXED, b=distributions(2))
    yield trial.search(check, "rewards and pairs of policies", generated, settles=settles)


def share_of_useful_windows(b: list[F], length: int, n: int) -> Comparison:
    """π always takes the first action. Every reward is 1 and V = 0, so no error is 0 by luck."""
    model, V = corridor(length, [F(1), F(1)], [F(1), F(0)]), [[F(0)]] * length
    setup = setup_for(model, "td", "1", n_step=n, behaviour=b * length)
    moved = sum(p for p, target in target_law(setup, V, 0) if target != 0)
    return equal(moved, b[0] ** min(n, length), ("the chance that V moves", "b(π's action)ⁿ"))


@claim(
    "exploratory-actions",
    "Exploration wastes long windows",
    source="Notes, section 1",
    assumptions=[r"$\pi$ is deterministic, and $b$ follows it with probability $p$ in each state"],
    uses=["importance-sampling"],
    idea="One exploratory action makes the whole product of ratios 0. Monte Carlo needs the rest "
    "of the episode to be free of them, and TD(0) only the step in hand.",
)
def exploratory_actions(trial: Trial) -> Findings:
    r"""With $T$ steps left, off-policy $n$-step TD learns from a visit with probability
    $p^{\min(n, T)}$. That is $p$ for TD(0), whatever is done later, and $p^T$ for Monte Carlo."""
    generated = cases(b=MIXED, length=st.integers(1, 4), n=st.integers(1, 5))
    yield trial.for_all(
        share_of_useful_windows, "behaviours, T ≤ 4 and n ≤ 5", generated, share=0.3
    )

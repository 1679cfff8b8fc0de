"""Theorems 6.9, 6.10 and 6.12 with steps, noise or samples that they do not allow."""

from fractions import Fraction as F
from typing import Any

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.registry import Algorithm
from tdcheck.algorithms.steps import Array, Constants, Window
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal, less
from tdcheck.checks.catalogue.chapter.template_failures import meets_robbins_monro
from tdcheck.checks.catalogue.shared.assumptions import (
    DISCOUNTED,
    FINITE_VARIANCE,
    GROWTH,
    ON_POLICY,
    ROBBINS_MONRO,
)
from tdcheck.checks.catalogue.shared.models import HALF, signs, surely
from tdcheck.checks.catalogue.shared.runs import paying, tables_along
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.own_rules import rule
from tdcheck.checks.proofs.proving import Unknowns, prove
from tdcheck.checks.windows import possible_tables
from tdcheck.theory import Model, chain_of, parse
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.model import model_of
from tdcheck.theory.models.builtin import coin
from tdcheck.theory.operators.backups import Row, Table, Transition
from tdcheck.theory.schedules.verdicts import sums


def after_each_outcome(chain: Model, algorithm: str | Algorithm, U: F, alpha: F) -> Row:
    """The two values to which one update can take U, on a state with two outcomes."""
    setup = setup_for(chain, algorithm, "1")
    return [table[0, 0] for _, table in possible_tables(setup, [[U]], 0, alpha)]


def faces_are_a_step_apart(V: F, alpha: F) -> Comparison:
    tails, heads = after_each_outcome(coin(), "td", V, alpha)
    return equal(heads - tails, alpha, ("the gap between the two updates", "α"))


def both_faces_stay_near(alpha: F) -> Comparison:
    after = after_each_outcome(coin(), "td", HALF, alpha)
    working = [
        f"even from V = V^π = 1/2, the two faces give {written(after)}",
        "from any other V they are just as far apart",
    ]
    error = max(abs(value - HALF) for value in after)
    return less(error, alpha / 2, ("the larger error", "half the step"), working)


@claim(
    "thm-6.9/constant-step",
    "The steps must shrink",
    expected="refuted",
    source="Chapter, Theorem 6.9",
    drops=ROBBINS_MONRO,
    idea="With a constant step, the latest toss of a coin always moves TD's estimate as much as "
    "the first one did.",
)
def constant_step_on_a_coin(trial: Trial) -> Findings:
    r"""The template converges if each state's steps have an infinite sum, whatever the sum of their
    squares."""
    settles = (
        "So whatever came before, each update has a chance of at least 1/2 to end α/2 or more from "
        "V^π. With probability 1 that happens infinitely often."
    )
    yield prove(
        trial,
        faces_are_a_step_apart,
        "for all values and steps, the two faces of a coin leave TD a step apart",
        lambda s: {"V": s.real("V"), "alpha": s.unit("α")},
        part="one update",
    )
    yield trial.refute(both_faces_stay_near, "a fair coin", settles=settles, alpha=F(1, 10))


def zero(U: Table, t: Transition) -> Row:
    return [0 * t.reward]


@rule(zero)
def squared_noise(U: Array, window: Window, constants: Constants, target: Array) -> None:
    """𝒪U = 0, with the centred noise ±U²."""
    step = window[0]
    target[0] = step.reward * U[step.entry, 0] * U[step.entry, 0]


def large_values_double(U: F, alpha: F) -> Comparison:
    after = after_each_outcome(signs(), squared_noise, U, alpha)
    return all_of(
        [
            equal(sum(after) / 2, (1 - alpha) * U, ("E[U′]", "the update without noise")),
            at_most(2 * abs(U), [abs(value) for value in after], ("2|U|", "|U′|")),
        ]
    )


def large_value(s: Unknowns) -> dict[str, Any]:
    U, alpha = s.real("U"), s.unit("α")
    s.assume(alpha * abs(U) >= 3)
    return {"U": U, "alpha": alpha}


def some_run_comes_closer(start: F) -> Comparison:
    reached, working = {start}, ["𝒪U = 0 contracts, the noise is ±U², and α = 1/(k+1)"]
    for k in range(3):
        after = (after_each_outcome(signs(), squared_noise, U, F(1, k + 1)) for U in reached)
        reached = set().union(*after)
        working.append(f"after update {k + 1}, U is one of {written(sorted(reached))}")
    names = "the least error after three updates", "the first error"
    return less(min(map(abs, reached)), abs(start), names, working)


@claim(
    "thm-6.9/growing-noise",
    "Noise that outgrows the estimate carries it away",
    expected="refuted",
    source="Chapter, Theorem 6.9",
    drops=GROWTH,
    idea="Noise of ±U² has mean 0. But far from 0 either sign throws U further out than the "
    "contraction pulls it in, and that makes the next noise larger still.",
)
def growing_noise(trial: Trial) -> Findings:
    r"""The template converges for any centred noise whose variance is finite at each $U$."""
    settles = (
        "While α|U| ≥ 3, either sign at least doubles |U|, and the next step is at least half of "
        "this one. So from U = 3 that stays true, and every run diverges."
    )
    scope = "for all U and steps with α|U| ≥ 3, the noise is centred and |U| at least doubles"
    yield prove(trial, large_values_double, scope, large_value, part="one update")
    yield trial.example(meets_robbins_monro, "α = 1/(k+1)", step_size="1/(k+1)")
    yield trial.refute(some_run_comes_closer, "noise ±U², from U = 3", settles=settles, start=F(3))


def only_the_mean_is_finite(power: F) -> Comparison:
    """If P(|R| ≥ t) = t^−power, then E|R|ʲ is finite just when Σ tʲ⁻¹·P(|R| ≥ t) is."""
    finite = [sums(parse(f"(k+1)^({j - 1 - power})")).finite for j in (1, 2)]
    return equal(finite, [True, False], ("whether E|R| and E[R²] are finite", "only the first"))


def jumps_die_out(step_size: str, power: F) -> Comparison:
    chances = sums(parse(f"({step_size})^({power})"))
    working = [
        f"one state ends at once, with a symmetric reward: P(|R| ≥ t) = t^(−{power}), t ≥ 1",
        "so V^π = 0, and an update takes V to (1 − α)V + αR",
        f"a jump, |αR| ≥ 1, has the chance α^({power})",
    ]
    if chances.finite is None:
        raise ValueError(chances.reason)
    total = "finite" if chances.finite else "infinite"
    return equal(total, "finite", ("the sum of these chances", "what convergence needs"), working)


@claim(
    "thm-6.10/heavy-tails",
    "A finite mean is not enough",
    expected="refuted",
    source="Chapter, Theorem 6.10",
    drops=FINITE_VARIANCE,
    idea="The steps shrink, but the record rewards grow just as fast. However late it is, one more "
    "will come that throws the estimate off.",
)
def heavy_tails(trial: Trial) -> Findings:
    r"""Under the Robbins–Monro conditions TD converges, if the rewards have a finite mean."""
    settles = (
        "The rewards are independent, so by the second Borel–Cantelli lemma the jumps never stop. "
        "If V tended to 0, so would αR = V′ − (1 − α)V."
    )
    size, power = "(k+1)^(-2/3)", F(3, 2)
    yield trial.example(meets_robbins_monro, f"α = {size}", step_size=size)
    yield trial.example(only_the_mean_is_finite, f"tails of the power {power}", power=power)
    yield trial.refute(jumps_die_out, f"α = {size}", settles=settles, step_size=size, power=power)


def one_action_teaches_the_value(rewards: list[F]) -> Comparison:
    model = model_of([[surely(reward, None) for reward in rewards]], F(0))
    setup = setup_for(model, "td", "1/(k+1)", initial=HALF)
    path = tables_along(setup, paying([rewards[0]] * 3))[1:, 0, 0]
    working = [
        f"π picks evenly among actions that pay {written(rewards)} and end the episode",
        f"the samples all take the first, so with α = 1/(k+1), V goes through {written(path)}",
    ]
    return equal(path[-1], values(model)[0], ("V", "V^π"), working)


@claim(
    "thm-6.10/other-policy",
    "TD evaluates the policy that it watches",
    expected="refuted",
    source="Chapter, Theorem 6.10",
    drops=ON_POLICY,
    idea="The update never reads π. It knows the policy only by the actions in its samples.",
)
def other_policy(trial: Trial) -> Findings:
    r"""TD converges to $V^\pi$, whichever policy chooses the actions."""
    settles = "V has reached its target, which never changes, so it stays there."
    yield trial.refute(
        one_action_teaches_the_value, "two actions", settles=settles, rewards=[F(0), F(1)]
    )


def start_is_forgotten(algorithm: str, starts: list[Row]) -> Comparison:
    """One state leads to itself for ever with the reward 0, so every return is 0."""
    loop = chain_of([surely(F(0), 0)], F(1))
    settings: dict[str, Any] = {"support": (0, 1), "atoms": 2} if algorithm == "ctd" else {}
    setup, ends = setup_for(loop, algorithm, "1", **settings), []
    working = ["one state leads to itself with the reward 0, and γ = 1"]
    for start in starts:
        learner = ExactLearner(setup, [start])
        ends.append(learner.target([learner.step(0, 0)]))
        working.append(f"the estimate {written(start)} has the target {written(ends[-1])}")
    return equal(ends[0], ends[1], ("the first limit", "the second limit"), working)


AT_REST = "Each estimate is its own target, so no step moves it. The limit depends on the start."


@claim(
    "thm-6.10/undiscounted",
    "Without a discount or an end, the first guess stays",
    expected="refuted",
    source="Chapter, Theorem 6.10",
    drops=DISCOUNTED,
    idea="On a loop that pays nothing, the target is the estimate itself.",
)
def undiscounted_td(trial: Trial) -> Findings:
    r"""With $\gamma = 1$, TD converges to $V^\pi$ from any start, if the returns are bounded."""
    starts = [[F(0)], [F(1)]]
    yield trial.refute(start_is_forgotten, "a loop", settles=AT_REST, algorithm="td", starts=starts)


@claim(
    "thm-6.12/undiscounted",
    "Without a discount or an end, any distribution is a fixed point",
    expected="refuted",
    source="Chapter, Theorem 6.12",
    drops=DISCOUNTED,
    idea="On a loop that pays nothing, the atoms are neither shifted nor squeezed.",
)
def undiscounted_ctd(trial: Trial) -> Findings:
    r"""With $\gamma = 1$, CTD converges to one and the same limit from any start."""
    starts = [[F(1), F(0)], [F(0), F(1)]]
    yield trial.refute(
        start_is_forgotten, "a loop", settles=AT_REST, algorithm="ctd", starts=starts
    )

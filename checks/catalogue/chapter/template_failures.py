"""Theorem 6.9 with a hypothesis removed, and two things that it is tempting to read into it."""

from fractions import Fraction as F

from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.steps import Array, Constants, Window
from tdcheck.checks import Comparison, Findings, Trial, at_most, claim, equal, less
from tdcheck.checks.catalogue.shared.assumptions import CONTRACTION, PREDICTABLE, ROBBINS_MONRO
from tdcheck.checks.catalogue.shared.models import PAIR, signs
from tdcheck.checks.catalogue.shared.runs import tables_along
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.own_rules import rule
from tdcheck.checks.strategies import cases, chains, rationals, step_sizes
from tdcheck.checks.windows import Draw
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.model import Model, Outcome, chain_of
from tdcheck.theory.models.builtin import coin
from tdcheck.theory.operators.backups import Row, Table, Transition
from tdcheck.theory.schedules.verdicts import per_entry

SOURCE = "Chapter, Theorem 6.9"


def meets_robbins_monro(step_size: str) -> Comparison:
    verdict = per_entry(step_size, "iid", 1)
    return equal(
        verdict.holds, True, ("Robbins–Monro, over all updates", "holds"), [verdict.reason]
    )


def visited_state_is_learnt(bias: F) -> Comparison:
    """Of two states that pay bias ± 1 and end, the first is updated once with each reward."""
    *_, V = tables_along(setup_for(signs(2, bias), "td", "1/(k+1)"), [Draw(0, 0), Draw(0, 1)])
    return equal(V[:, 0], [bias, 0], ("V", "V^π at the first state, 0 at the other"))


def other_states_are_learnt(chain: Model) -> Comparison:
    """Only the first state is ever updated, with α = 1/(k+1)."""
    draws = [Draw(0, k % len(chain.outcomes[0])) for k in range(4)]
    path = tables_along(setup_for(chain, "td", "1/(k+1)"), draws)[1:, :, 0]
    working = [f"V^π = {written(values(chain))}, and V starts at 0"]
    working += [f"after update {k}, V = {written(V)}" for k, V in enumerate(path, 1)]
    return equal(path[-1, 1:], values(chain)[1:], ("V at the other states", "V^π"), working)


@claim(
    "thm-6.9/unvisited-state",
    "Every state needs its own steps",
    expected="refuted",
    source=SOURCE,
    drops=ROBBINS_MONRO,
    idea="The steps can add up to infinity while all of them are spent on one state.",
)
def unvisited_state(trial: Trial) -> Findings:
    r"""The template converges if $\sum_k \alpha_k = \infty$ and $\sum_k \alpha_k^2 < \infty$ over
    all updates, whichever states receive them."""
    settles = (
        "An update changes only its own state, so the others keep their first values for ever."
    )
    yield trial.example(meets_robbins_monro, "α = 1/(k+1)", step_size="1/(k+1)")
    yield trial.example(visited_state_is_learnt, "the same steps do teach their state", bias=F(3))
    yield trial.refute(other_states_are_learnt, PAIR.name, settles=settles, chain=PAIR)
    generated = cases(chain=chains(states=2, outcomes=1).filter(lambda c: len(c.states) == 2))
    yield trial.search(other_states_are_learnt, "chains of two states", generated, settles=settles)


def stretched(U: Table, t: Transition, parameters: list[F]) -> Row:
    return [parameters[0] * U[t.entry][0]]


@rule(stretched)
def stretch(U: Array, window: Window, constants: Constants, target: Array) -> None:
    """𝒪U = cU, without noise. Unless c is 1, its only fixed point is 0."""
    target[0] = constants.parameters[0] * U[window[0].entry, 0]


def stretched_path(c: F, alphas: list[F] | None = None) -> list[F]:
    """From U = 1, with these steps or else six of 1/(k+1)."""
    setup = setup_for(signs(), stretch, "1/(k+1)", parameters=[c], initial=1)
    return list(tables_along(setup, [Draw(0, 0)] * 6, alphas).flat)


def doubling_counts_up() -> Comparison:
    return equal(stretched_path(F(2)), list(range(1, 8)), ("Uₖ", "k + 1"))


def stretch_approaches_zero(c: F) -> Comparison:
    path = stretched_path(c)
    working = [
        f"𝒪U = {c}·U has the one fixed point 0",
        f"each update multiplies U by 1 + ({c} − 1)/(k + 1)",
        f"so U goes through {written(path)}",
    ]
    return less(abs(path[-1]), path[0], ("the error after six updates", "the first error"), working)


@claim(
    "thm-6.9/no-contraction",
    "A unique fixed point is not enough",
    expected="refuted",
    source=SOURCE,
    drops=CONTRACTION,
    idea="A fixed point can repel. Steps towards 2U lead away from 0, however small they are.",
)
def no_contraction(trial: Trial) -> Findings:
    r"""The template converges for any operator $\mathcal{O}$ that has exactly one fixed point."""
    settles = (
        "Every update multiplies the error by more than 1, so it never returns below its start."
    )
    yield trial.example(doubling_counts_up, "with 𝒪U = 2U, U grows by 1 at each update")
    yield trial.refute(stretch_approaches_zero, "𝒪U = 2U, α = 1/(k+1)", settles=settles, c=F(2))
    generated = cases(c=rationals(0, 4).filter(lambda c: c != 1))
    yield trial.search(stretch_approaches_zero, "operators cU", generated, settles=settles)


def mean_after_peeking(chain: Model, V: F, alpha: F) -> F:
    """E[V′] on one state, if the step is halved whenever the first outcome is drawn."""
    mean = F(0)
    for index, outcome in enumerate(chain.outcomes[0]):
        learner = ExactLearner(setup_for(chain, "td", "1", initial=V))
        learner.feed(learner.step(0, index), alpha if index else alpha / 2)
        mean += outcome.probability * learner.table[0, 0]
    return mean


def peeking_contracts(V: F, alpha: F) -> Comparison:
    gap = mean_after_peeking(coin(), V, alpha) - F(2, 3)
    names = "E[V′] − 2/3", "(1 − 3α/4)(V − 2/3)"
    return equal(gap, (1 - 3 * alpha / 4) * (V - F(2, 3)), names)


def peeking_finds_the_value(chain: Model) -> Comparison:
    offset = mean_after_peeking(chain, F(0), F(1))
    rate = 1 + offset - mean_after_peeking(chain, F(1), F(1))
    working = [
        f"the step is halved when the reward is {chain.outcomes[0][0].reward}",
        f"so E[V′] = V + α({offset} − {rate}·V)",
        f"which rests at V = ({offset})/({rate}) = {offset / rate}",
    ]
    return equal(offset / rate, values(chain)[0], ("the limit of E[V]", "V^π"), working)


@claim(
    "thm-6.9/peeking-step",
    "A step must not look at its sample",
    expected="refuted",
    source=SOURCE,
    drops=PREDICTABLE,
    idea="Halving the step on a 0 gives each 1 twice the weight, so the odds look like 2 to 1.",
)
def peeking_step(trial: Trial) -> Findings:
    r"""The template converges to the fixed point even if $\alpha_k$ depends on the sample $Y_k$."""
    settles = (
        "The mean follows an affine recursion whose steps have an infinite sum, so it tends to its "
        "resting point. V is bounded, so if it tended to V^π its mean would too."
    )
    generated = cases(V=rationals(), alpha=step_sizes())
    yield trial.for_all(peeking_contracts, "updates on a fair coin", generated, share=0.3)
    yield trial.refute(peeking_finds_the_value, "a fair coin", settles=settles, chain=coin())
    coins = st.lists(rationals(), min_size=2, max_size=2, unique=True).map(
        lambda faces: chain_of([[Outcome(F(1, 2), face, None) for face in faces]], F(0))
    )
    yield trial.search(peeking_finds_the_value, "coins", cases(chain=coins), settles=settles)


def whole_step_is_fastest(c: F, alpha: F) -> Comparison:
    errors, working = [], [f"𝒪U = {c}·U contracts towards 0, and U starts at 1"]
    for size in F(1), alpha:
        _, after = stretched_path(c, [size])
        errors.append(abs(after))
        working.append(f"a step of {size} gives (1 − {size}) + {size}·({c}) = {after}")
    return at_most(errors[0], errors[1], ("the error with a step of 1", "with the step α"), working)


@claim(
    "noiseless-updates/fastest",
    "Without noise, a smaller step can be faster",
    expected="refuted",
    source="Chapter, Section 6.6",
    idea="A contraction may overshoot its fixed point, and then half a step lands nearer. The "
    "chapter says that smaller steps are slower “in some sense”: that fits the guaranteed rate.",
)
def fastest_step(trial: Trial) -> Findings:
    r"""For a contraction without noise, no step converges faster than $\alpha = 1$."""
    settles = "Every update multiplies the error by the same factor, so one update gives the rate."
    yield trial.refute(
        whole_step_is_fastest, "𝒪U = −0.9U", settles=settles, c=F(-9, 10), alpha=F(1, 2)
    )
    generated = cases(c=rationals(F(-9, 10), F(9, 10)), alpha=step_sizes())
    yield trial.search(whole_step_is_fastest, "operators cU and steps", generated, settles=settles)


def update_does_no_harm(chain: Model, alpha: F) -> Comparison:
    """The first outcome of the first state, starting from the right answer."""
    limit = values(chain)
    learner = ExactLearner(setup_for(chain, "td", "1", initial=[[value] for value in limit]))
    step = learner.step(0, 0)
    working = [f"V = V^π = {written(limit)}, and the sampled target is {learner.target([step])[0]}"]
    learner.feed(step, alpha)
    working.append(f"a step of {alpha} gives V = {written(learner.table[:, 0])}")
    error = abs(learner.table[0, 0] - limit[0])
    return at_most(error, 0, ("the error after the update", "the error before"), working)


@claim(
    "thm-6.10/every-update",
    "One update can make the estimate worse",
    expected="refuted",
    source="Chapter, introduction and Section 6.5",
    idea="As the chapter warns, only the mean target is sure to be nearer. One unusual reward "
    "moves even a perfect estimate, which is why the theorem speaks only of the limit.",
)
def every_update(trial: Trial) -> Findings:
    r"""Like dynamic programming, TD never increases $\|V_k - V^\pi\|_\infty$."""
    yield trial.refute(update_does_no_harm, "a fair coin", chain=coin(), alpha=F(1, 10))
    generated = cases(chain=chains(states=1, outcomes=2), alpha=step_sizes())
    yield trial.search(update_does_no_harm, "chains of one state", generated)

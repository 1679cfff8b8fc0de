"""Example 6.1 and Exercise 6.12: two operators that treat staying put specially."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction as F

from tdcheck.checks import Comparison, Findings, Trial, all_of, claim, equal, less
from tdcheck.checks.catalogue.shared.assumptions import SAMPLING
from tdcheck.checks.catalogue.shared.cases import state_table
from tdcheck.checks.catalogue.shared.models import HALF, LINGERING, PAIR
from tdcheck.checks.catalogue.shared.particles import without_cycles
from tdcheck.checks.catalogue.shared.targets import mean_targets
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.updates import prove_update
from tdcheck.checks.strategies import Rows, cases, chains, models
from tdcheck.checks.windows import expected_target
from tdcheck.theory import Model, Outcome, apply, merged
from tdcheck.theory.fixed_points.control import consistent_values, optimal_values
from tdcheck.theory.fixed_points.values import no_loop_values
from tdcheck.theory.operators.values import no_loop
from tdcheck.theory.transforms import without_loops

TWO_LOOPS = Model(
    states=("x",),
    actions=(("a", "b"),),
    outcomes=((Outcome(F(1), F(1), 0),), (Outcome(F(1), F(0), 0),)),
    discount=HALF,
    start=(F(1),),
    policy=(HALF, HALF),
    name="two loops",
)


def action_gaps(model: Model, Q: Sequence[F]) -> list[F]:
    """maxₐ Q(x,a) − Q(x,a), by pair."""
    groups = (model.pairs(x) for x in range(len(model.states)))
    return [max(Q[e] for e in pairs) - Q[pair] for pairs in groups for pair in pairs]


def chances_of_staying(model: Model) -> list[F]:
    return [
        F(sum(outcome.probability for outcome in model.outcomes[pair] if outcome.next == x))
        for x in range(len(model.states))
        for pair in model.pairs(x)
    ]


def gaps_are_stretched(model: Model) -> Comparison:
    limit = consistent_values(model)
    table = [[q] for q in limit]
    means = mean_targets(model, "consistent-q", table)
    usual = zip(action_gaps(model, optimal_values(model)), chances_of_staying(model), strict=True)
    stretched = [gap / (1 - model.discount * stays) for gap, stays in usual]
    return all_of(
        [
            equal(means, table, ("the mean target at Q*_C", "Q*_C")),
            equal(action_gaps(model, limit), stretched, ("the gaps of Q*_C", "gap*/(1 − γP)")),
        ]
    )


@claim(
    "example-6.1",
    "The consistent rule widens action gaps",
    source="Chapter, Example 6.1",
    assumptions=SAMPLING,
    uses=["thm-6.9", "bellman-contraction"],
    idea="A poor action that leaves the state unchanged must be taken again, so its loss is paid "
    "once for every repeat. The best action loses nothing, so the greedy policy is the same.",
)
def consistent_rule(trial: Trial) -> Findings:
    r"""The consistent update converges to $Q_C^*$, whose action gap at $(x, a)$ is that of $Q^*$
    divided by $1 - \gamma P(x \mid x, a)$."""
    yield prove_update(trial, "consistent-q")
    yield trial.for_all(gaps_are_stretched, "generated models", cases(model=models()), share=0.6)
    yield trial.example(gaps_are_stretched, LINGERING.name, model=LINGERING)
    for source, behaviour in [("iid", None), ("online", "uniform")]:
        setup = setup_for(LINGERING, "consistent-q", "3/(n+3)", source=source, behaviour=behaviour)
        yield trial.converges(setup, steps=2**15, resolution=1 / 8, about=LINGERING.name)


def gaps_grow_strictly(model: Model) -> Comparison:
    """At every pair that can stay put."""
    Q, consistent = optimal_values(model), consistent_values(model)
    before, after = action_gaps(model, Q), action_gaps(model, consistent)
    looping = [pair for pair, stays in enumerate(chances_of_staying(model)) if stays]
    working = [
        f"Q* = {written(Q)}, with the gaps {written(before)}",
        f"Q*_C = {written(consistent)}, with the gaps {written(after)}",
    ]
    names = "the gaps of Q* at the self-loops", "those of Q*_C"
    return less([before[e] for e in looping], [after[e] for e in looping], names, working)


@claim(
    "example-6.1/strict",
    "An optimal action has no gap to widen",
    expected="refuted",
    source="Chapter, Example 6.1",
    correction="The inequality is strict at a self-loop of an action that is not optimal, given "
    "γ > 0. The published book may differ.",
    idea="The gap is multiplied by a factor above 1, and at an optimal action it is 0.",
)
def strict_gap(trial: Trial) -> Findings:
    r"""The action gap of $Q_C^*$ is strictly larger than that of $Q^*$ whenever
    $P(x \mid x, a) > 0$."""
    yield trial.refute(gaps_grow_strictly, TWO_LOOPS.name, model=TWO_LOOPS)
    looping = models(states=2, actions=2, outcomes=1).filter(lambda m: any(chances_of_staying(m)))
    yield trial.search(gaps_grow_strictly, "models with a self-loop", cases(model=looping))


def no_loop_target_is_unbiased(chain: Model, V: Rows) -> Comparison:
    limit = [[v] for v in no_loop_values(chain)]
    means, kept = (mean_targets(chain, "no-loop-td", U) for U in (V, limit))
    return all_of(
        [
            equal(means, apply(no_loop, chain, V), ("the mean target", "T_NL V")),
            equal(kept, limit, ("the mean target at V_NL", "V_NL")),
        ]
    )


def cut_at_loops(chain: Model) -> Model:
    """The episode ends with the reward of its first self-loop."""
    laws = tuple(map(merged, without_loops(chain).outcomes))
    return replace(chain, outcomes=laws, name=f"{chain.name}, cut at a self-loop")


def cut_returns_are_a_fixed_point(chain: Model) -> Comparison:
    setup = setup_for(cut_at_loops(chain), "monte-carlo", "1")
    means = [expected_target(setup, [[F(0)]] * len(setup.rows), x) for x in setup.rows]
    return equal(means, apply(no_loop, chain, means), ("the mean cut return", "T_NL of it"))


@claim(
    "ex-6.12",
    "The no-loop rule converges",
    source="Chapter, Exercise 6.12",
    assumptions=SAMPLING,
    uses=["thm-6.9", "bellman-contraction", "ex-6.9"],
    idea="Not bootstrapping after a self-loop is the same as ending the episode there, so this is "
    "ordinary TD, or Monte Carlo, on a changed model.",
)
def no_loop_rule(trial: Trial) -> Findings:
    r"""The target $R + \gamma V(X')\mathbf{1}\{X' \neq x\}$ is unbiased for the no-loop operator,
    and its update converges to $V_{NL}^\pi$. So does Monte Carlo, if each return is cut after the
    reward of its first self-loop."""
    yield prove_update(trial, "no-loop-td")
    generated = cases(chain=chains(), V=state_table)
    yield trial.for_all(no_loop_target_is_unbiased, "generated chains", generated, share=0.5)
    forward = cases(chain=chains().map(lambda chain: without_cycles(chain, loops=True)))
    yield trial.for_all(
        cut_returns_are_a_fixed_point, "chains whose only cycles are loops", forward, share=0.4
    )
    for setup in [
        setup_for(PAIR, "no-loop-td", "4/(k+4)"),
        setup_for(cut_at_loops(PAIR), "monte-carlo", "1/(n+1)"),
    ]:
        yield trial.converges(setup, steps=2**14, resolution=1 / 12, about=setup.model.name)

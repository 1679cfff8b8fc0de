"""Exercises 6.1, 6.9 and 6.11: Monte Carlo, for values and for distributions, as the template."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction as F

from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.steps import Step
from tdcheck.checks import Comparison, Findings, Trial, all_of, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import ON_ATOMS, PREDICTABLE, ROBBINS_MONRO
from tdcheck.checks.catalogue.shared.cases import state_table
from tdcheck.checks.catalogue.shared.models import LADDER, PAIR
from tdcheck.checks.catalogue.shared.particles import return_law, without_cycles
from tdcheck.checks.catalogue.shared.targets import mean_targets
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.proofs.updates import prove_monte_carlo, prove_update, window_lengths
from tdcheck.checks.strategies import Rows, cases, chains, supports
from tdcheck.checks.windows import expected_target
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.model import Model
from tdcheck.theory.models.builtin import random_walk
from tdcheck.theory.operators.categorical import project
from tdcheck.theory.projected_returns import projected_returns

ACYCLIC = chains().map(without_cycles)


def mean_return_is_the_value(chain: Model, V: Rows) -> Comparison:
    means = [mean for (mean,) in mean_targets(chain, "monte-carlo", V)]
    return equal(means, values(chain), ("the mean target, from any table", "V^π"))


@claim(
    "ex-6.1",
    "Monte Carlo's operator is constant",
    source="Chapter, Exercise 6.1",
    idea="A sampled return never looks at the estimate, so one application of its mean lands on "
    "the answer.",
)
def constant_operator(trial: Trial) -> Findings:
    r"""The mean of Monte Carlo's target is $\mathcal{O}V = V^\pi$ for every $V$: a contraction of
    modulus 0."""
    generated = cases(chain=ACYCLIC, V=state_table)
    yield trial.for_all(mean_return_is_the_value, "chains without cycles", generated, share=0.6)


def estimates_average_the_returns(chain: Model, choices: Sequence[int], cut: int) -> Comparison:
    """Every-visit Monte Carlo with α = 1/(n+1), on episodes from state 0 of up to `cut` steps."""
    setup = setup_for(chain, "monte-carlo", "1/(n+1)", source="online", truncate=cut)
    returns: dict[int, list[F]] = {}
    learner, choose = ExactLearner(setup), iter(choices)
    for _ in range(len(choices) // cut):
        episode: list[Step] = []
        x = 0
        while not episode or not episode[-1].done:
            step = learner.step(x, next(choose) % len(chain.outcomes[x]))
            episode.append(step._replace(done=step.done or len(episode) + 1 == cut))
            learner.feed(episode[-1])
            x = step.next
        for t, step in enumerate(episode):
            total = sum(chain.discount**i * later.reward for i, later in enumerate(episode[t:]))
            returns.setdefault(step.entry, []).append(F(total))
    means = [sum(seen) / len(seen) for seen in returns.values()]
    return equal(learner.table[list(returns), 0], means, ("the estimates", "the mean returns"))


@claim(
    "ex-6.9",
    "Incremental Monte Carlo converges",
    source="Chapter, Exercise 6.9",
    assumptions=[ROBBINS_MONRO, PREDICTABLE, "returns have finite variance"],
    uses=["thm-6.9", "ex-6.1"],
    idea="It is the template with a constant operator, and its noise is the spread of the return, "
    "which does not grow with the estimate.",
)
def monte_carlo_converges(trial: Trial) -> Findings:
    r"""$V(X_k) \leftarrow (1-\alpha_k)V(X_k) + \alpha_k G_k$, with $G_k$ a fresh return from $X_k$,
    converges to $V^\pi$ with probability 1. With $\alpha = 1/(n+1)$ the estimate is the average of
    the returns, and it converges along trajectories too."""
    yield from prove_monte_carlo(trial)
    choices = st.lists(st.integers(0, 2), min_size=4, max_size=16)
    generated = cases(chain=chains(), choices=choices, cut=st.integers(1, 4))
    yield trial.for_all(estimates_average_the_returns, "generated episodes", generated, share=0.5)
    for setup in [
        setup_for(replace(LADDER, discount=F(3, 4)), "monte-carlo", "4/(k+4)", initial=2),
        setup_for(random_walk(), "monte-carlo", "1/(n+1)", source="online"),
        setup_for(PAIR, "monte-carlo", "1/(n+1)", source="round-robin", truncate=5),
        setup_for(PAIR, "monte-carlo", "1/(n+1)", source="online", truncate=10),
    ]:
        about = setup.model.name
        if setup.truncate:
            about += f", cut after {setup.truncate} steps"
        yield trial.converges(setup, steps=2**15, resolution=1 / 10, about=about)


def mean_target_is_the_projected_law(chain: Model, support: Sequence[F]) -> Comparison:
    setup = setup_for(chain, "categorical-mc", "1", support=support, atoms=len(support))
    means = [expected_target(setup, None, x) for x in setup.rows]
    projected = [project(return_law(chain, x), support) for x in setup.rows]
    return all_of(
        [
            equal(projected_returns(chain, support).rows, projected, ("the limit", "Π_C η^π")),
            equal(means, projected, ("the mean target", "Π_C η^π")),
        ]
    )


def mean_target_is_the_true_law(chain: Model, support: Sequence[F]) -> Comparison:
    setup = setup_for(chain, "categorical-mc", "1", support=support, atoms=len(support))
    laws = [return_law(chain, x) for x in setup.rows]
    chances = [[sum(p for z, p in law if z == atom) for atom in support] for law in laws]
    means = [expected_target(setup, None, x) for x in setup.rows]
    return equal(means, chances, ("the mean target", "P(G = atom)"))


@claim(
    "ex-6.11",
    "Categorical Monte Carlo converges",
    source="Chapter, Exercise 6.11",
    assumptions=[*ON_ATOMS, "episodes have a bounded length"],
    uses=["thm-6.9", "ex-6.1", "lemma-6.11"],
    idea="The target is one projected return, so the operator is constant and needs no discount. "
    "Unlike CTD it projects only once, so nothing is blurred on the way.",
)
def categorical_monte_carlo(trial: Trial) -> Findings:
    r"""Without discounting, categorical Monte Carlo converges to $\Pi_C\eta^\pi$ with probability
    1. That is $\eta^\pi$ itself if every possible return is an atom."""
    yield prove_update(trial, "categorical-mc", steps=window_lengths(trial))
    undiscounted = ACYCLIC.map(lambda chain: replace(chain, discount=F(1)))
    generated = cases(chain=undiscounted, support=supports())
    yield trial.for_all(
        mean_target_is_the_projected_law, "chains without cycles", generated, share=0.4
    )
    atoms = [F(i, 2) for i in range(4)]
    yield trial.example(mean_target_is_the_true_law, LADDER.name, chain=LADDER, support=atoms)
    for source, size, m, ends in [
        ("iid", "4/(k+4)", 3, (F(0), F(2))),
        ("online", "1/(n+1)", 4, (F(0), F(3, 2))),
    ]:
        setup = setup_for(LADDER, "categorical-mc", size, source=source, atoms=m, support=ends)
        yield trial.converges(setup, steps=2**15, resolution=1 / 20, about=LADDER.name)

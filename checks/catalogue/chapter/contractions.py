"""The contractions that the chapter's theorems rest on, and two metrics in which they fail."""

from collections.abc import Sequence
from fractions import Fraction as F

from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import DISCOUNTED, EVEN
from tdcheck.checks.catalogue.shared.cases import categorical_table, pair_table
from tdcheck.checks.catalogue.shared.distributional import (
    cramer_gap,
    ctd_mean_targets,
    quantile_gap,
)
from tdcheck.checks.catalogue.shared.particles import wasserstein
from tdcheck.checks.catalogue.shared.targets import mean_targets
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.proofs.values import prove_contraction
from tdcheck.checks.strategies import (
    Rows,
    cases,
    chains,
    distributions,
    models,
    rationals,
    supports,
    tables,
)
from tdcheck.theory import Model, Outcome, chain_of, modulus
from tdcheck.theory.models.builtin import coin
from tdcheck.theory.operators.quantile import quantile_operator

CRAMER, LARGEST_MOVE = "the distance is Cramér's", r"the distance is $W_\infty$"
OPERATORS = {
    "td": "v",
    "no-loop-td": "no-loop",
    "q-learning": "q-star",
    "consistent-q": "q-consistent",
}
SWAP = chain_of([[Outcome(F(1), F(1), 1)], [Outcome(F(1), F(0), 0)]], F(9, 10), name="a swap")


def gap_after(model: Model, algorithm: str, U: Rows, V: Rows) -> F:
    """‖𝒪U − 𝒪V‖, where 𝒪 is the mean of the algorithm's target."""
    first, second = (mean_targets(model, algorithm, table) for table in (U, V))
    return max(abs(u - v) for (u,), (v,) in zip(first, second, strict=True))


def mean_targets_contract(model: Model, first: Rows, second: Rows) -> Comparison:
    """The tables have a row for each pair. An algorithm for states reads their first rows."""
    comparisons = []
    for algorithm, operator in OPERATORS.items():
        rows = len(model.outcomes if operator.startswith("q") else model.states)
        U, V, factor = first[:rows], second[:rows], modulus(model, operator).upper
        before = max(abs(u[0] - v[0]) for u, v in zip(U, V, strict=True))
        after, names = gap_after(model, algorithm, U, V), ("‖𝒪U − 𝒪V‖", "the modulus·‖U − V‖")
        comparisons += [
            at_most(after, before * (factor or 0), names, [f"for {algorithm}"]),
            at_most(factor, model.discount, (f"the modulus of {operator}", "γ")),
        ]
    return all_of(comparisons)


def a_shift_attains_the_discount(chain: Model) -> Comparison:
    ones, zeros = ([[F(value)]] * len(chain.states) for value in (1, 0))
    gaps = [gap_after(chain, algorithm, ones, zeros) for algorithm in OPERATORS]
    return equal(gaps, [chain.discount] * len(gaps), ("‖𝒪1 − 𝒪0‖ for each operator", "γ"))


@claim(
    "bellman-contraction",
    "The Bellman operators contract",
    source="Chapter, Sections 6.2 and 6.5, and Exercise 6.12",
    assumptions=[DISCOUNTED],
    idea="The rewards cancel in a difference. What is left is γ times an average, a maximum or "
    "one entry of the tables, and none of those can widen their largest gap.",
)
def bellman_operators_contract(trial: Trial) -> Findings:
    r"""$\|\mathcal{O}U - \mathcal{O}V\|_\infty \le \gamma\|U - V\|_\infty$ for $T^\pi$, and for the
    optimality, consistent and no-loop operators."""
    yield from prove_contraction(trial, list(OPERATORS))
    generated = cases(model=models(), first=pair_table, second=pair_table)
    yield trial.for_all(mean_targets_contract, "generated models and tables", generated, share=0.6)
    yield trial.example(a_shift_attains_the_discount, "two states that swap", chain=SWAP)


def cramer_contracts(chain: Model, support: Sequence[F], first: Rows, second: Rows) -> Comparison:
    images = ctd_mean_targets(chain, support, first), ctd_mean_targets(chain, support, second)
    after, before = cramer_gap(*images, support), cramer_gap(first, second, support)
    return at_most(after, chain.discount * before, ("ℓ₂² of CTD's mean targets", "γ·ℓ₂² before"))


@claim(
    "categorical-contraction",
    "The categorical operator contracts",
    source="Chapter, proof of Theorem 6.12",
    assumptions=[DISCOUNTED, CRAMER, EVEN],
    uses=["prop-6.2"],
    idea="Scaling returns by γ squeezes the area between two distribution functions by γ. The "
    "projection is orthogonal in that geometry, so it cannot undo the gain.",
)
def categorical_operator_contracts(trial: Trial) -> Findings:
    r"""$\bar\ell_2(\Pi_C T^\pi\eta, \Pi_C T^\pi\eta') \le \sqrt\gamma\,\bar\ell_2(\eta, \eta')$,
    where $\bar\ell_2$ is the Cramér distance at the worst state."""
    generated = cases(
        chain=chains(), support=supports(), first=categorical_table, second=categorical_table
    )
    yield trial.for_all(cramer_contracts, "generated chains and tables", generated, share=0.6)
    yield trial.example(
        cramer_contracts,
        "a loop on which the bound is attained",
        chain=chain_of([[Outcome(F(1), F(0), 0)]], F(1, 2)),
        support=[F(0), F(1), F(2)],
        first=[[F(1), F(0), F(0)]],
        second=[[F(0), F(0), F(1)]],
    )


def projection_keeps_w2(support: Sequence[F], a: F, b: F) -> Comparison:
    """CTD's target for a last reward z is Π_C δ_z."""
    learner = ExactLearner(setup_for(coin(), "ctd", "1", support=support, atoms=len(support)))
    p, q = (learner.target([learner.step(0, 0, reward=z)]) for z in (a, b))
    after = wasserstein(list(zip(support, p, strict=True)), list(zip(support, q, strict=True)), 2)
    working = [
        f"W₂² between δ({a}) and δ({b}) is {(a - b) ** 2}",
        f"on the atoms {written(support)} they project to {written(p)} and {written(q)}",
        f"moving mass in order from one to the other costs W₂² = {after}",
    ]
    return at_most(after, (a - b) ** 2, ("W₂² after the projection", "W₂² before"), working)


@claim(
    "categorical-contraction/w2",
    "The categorical projection can expand W₂",
    expected="refuted",
    source="Chapter, Section 6.10",
    drops=CRAMER,
    idea="The projection turns a short move of all the mass into a long move of part of it, and "
    "W₂ charges for the square of the length.",
)
def categorical_w2(trial: Trial) -> Findings:
    r"""$W_2(\Pi_C\nu, \Pi_C\nu') \le W_2(\nu, \nu')$ for all laws $\nu$ and $\nu'$."""
    yield trial.refute(
        projection_keeps_w2,
        "two points between two atoms",
        support=[F(0), F(1)],
        a=F(1, 4),
        b=F(3, 4),
    )
    generated = cases(support=supports(atoms=3), a=rationals(-1, 2), b=rationals(-1, 2))
    yield trial.search(projection_keeps_w2, "supports and pairs of points", generated)


def quantiles_contract(chain: Model, first: Rows, second: Rows) -> Comparison:
    """For the least quantiles and for the greatest."""
    images = [
        [quantile_operator(chain, U, upper=end) for U in (first, second)] for end in (False, True)
    ]
    after = [quantile_gap(U, V, None) for U, V in images]
    bound = chain.discount * quantile_gap(first, second, None)
    return at_most(after, bound, ("W∞ after Π_Q T^π", "γ·W∞ before"))


@claim(
    "quantile-contraction",
    "The quantile operator contracts",
    source="Chapter, Section 6.4",
    assumptions=[DISCOUNTED, LARGEST_MOVE],
    idea="If no location moves by more than d, no atom of the target moves by more than γd, and "
    "so neither does any of its quantiles.",
)
def quantile_operator_contracts(trial: Trial) -> Findings:
    r"""$\bar W_\infty(\Pi_Q T^\pi\eta, \Pi_Q T^\pi\eta') \le \gamma\,\bar W_\infty(\eta, \eta')$,
    where the bar takes the worst state."""
    generated = cases(
        chain=chains(),
        first=lambda case: st.integers(1, 4).flatmap(
            lambda m: tables(len(case["chain"].states), m)
        ),
        second=lambda case: tables(len(case["first"]), len(case["first"][0])),
    )
    yield trial.for_all(quantiles_contract, "generated chains and tables", generated)


def fork(chances: Sequence[F]) -> Model:
    """x leads to y or to z, which end. Nothing is paid."""
    end = [Outcome(F(1), F(0), None)]
    split = [Outcome(chances[0], F(0), 1), Outcome(chances[1], F(0), 2)]
    return chain_of([split, end, end], F(9, 10), states="xyz", name="a fork")


def quantiles_contract_in_w1(chain: Model, first: Rows, second: Rows) -> Comparison:
    U, V = quantile_operator(chain, first), quantile_operator(chain, second)
    working = [
        f"{x}: {written(a)} and {written(b)} are {quantile_gap([a], [b], 1)} apart; they become "
        f"{written(u)} and {written(v)}, which are {quantile_gap([u], [v], 1)} apart"
        for x, a, b, u, v in zip(chain.states, first, second, U, V, strict=True)
    ]
    bound = chain.discount * quantile_gap(first, second, 1)
    return at_most(quantile_gap(U, V, 1), bound, ("W₁ after Π_Q T^π", "γ·W₁ before"), working)


@claim(
    "quantile-contraction/w1",
    "The quantile operator can expand W₁",
    expected="refuted",
    source="Chapter, Section 6.4",
    drops=LARGEST_MOVE,
    idea="W₁ averages over the locations, but the projection may keep just those that moved.",
)
def quantile_w1(trial: Trial) -> Findings:
    r"""$\Pi_Q T^\pi$ also contracts by $\gamma$ in $\bar W_1$."""
    first, second = (
        [[F(z) for z in row] for row in table]
        for table in ([[0, 0], [0, 2], [3, 5]], [[0, 0], [1, 2], [4, 5]])
    )
    chain = fork([F(2, 3), F(1, 3)])
    yield trial.refute(
        quantiles_contract_in_w1, chain.name, chain=chain, first=first, second=second
    )
    generated = cases(
        chain=distributions(2, positive=True).map(fork),
        first=tables(2, 2).map(lambda rows: [[F(0), F(0)], *rows]),
        second=lambda case: st.just([[a + 1, b] for a, b in case["first"]]),
    )
    yield trial.search(
        quantiles_contract_in_w1, "forks, with one location of each state moved", generated
    )

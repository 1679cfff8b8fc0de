"""Sections 6.6 and 6.7: the iterates stay in a box around the fixed point, and the boxes shrink."""

from collections.abc import Sequence
from fractions import Fraction as F
from itertools import product

import numpy as np
from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Array
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import CONTRACTION, UNIT_STEPS
from tdcheck.checks.catalogue.shared.cases import categorical_table, state_table
from tdcheck.checks.catalogue.shared.curves import curve, history
from tdcheck.checks.catalogue.shared.runs import tables_along
from tdcheck.checks.convergence.settings import largest_reward, setup_for
from tdcheck.checks.proofs.distributions import prove_targets_are_distributions
from tdcheck.checks.proofs.values import prove_bounded_values
from tdcheck.checks.results.records import Figure, Panel, Series
from tdcheck.checks.strategies import Rows, cases, chains, step_sizes, supports
from tdcheck.checks.windows import Draw, expected_target
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.model import Model, Outcome, chain_of
from tdcheck.theory.rewards import Reward, Uniform

UPDATES = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 2), step_sizes()), min_size=1, max_size=8
)
"""A state, an outcome and a step size. The first two are taken modulo how many there are."""
PAYING_LOOP = chain_of([[Outcome(F(1), F(1), 0)]], F(9, 10))
FIRST_BOX, SHRINK, SCHEDULE = F(5), F(9, 10), "(k+1)^-0.7"


def sweeps_contract(chain: Model, V: Rows, sweeps: Sequence[Sequence[int]]) -> Comparison:
    """Each update copies TD's mean target. A sweep updates every state at least once."""
    setup, limit = setup_for(chain, "td", "1", initial=V), np.array(values(chain))
    table = np.array(V)
    errors = [max(abs(table[:, 0] - limit))]
    for sweep in sweeps:
        for x in sweep:
            table[x] = expected_target(setup, table, x)
        errors.append(max(abs(table[:, 0] - limit)))
    bounds = [chain.discount * error for error in errors[:-1]]
    return at_most(errors[1:], bounds, ("the error after each sweep", "γ times the error before"))


def _sweeps(size: int) -> st.SearchStrategy[list[list[int]]]:
    repeats = st.lists(st.integers(0, size - 1), max_size=2)
    sweep = repeats.flatmap(lambda extra: st.permutations([*range(size), *extra]))
    return st.lists(sweep, min_size=1, max_size=3)


@claim(
    "noiseless-updates",
    "Without noise, a step of 1 converges",
    source="Chapter, Section 6.6",
    assumptions=[CONTRACTION, "every state is updated infinitely often"],
    uses=["bellman-contraction"],
    idea="An update leaves its state within γ times the largest error, and harms no other state. "
    "Once every state has had a turn, the largest error has shrunk by γ.",
)
def noiseless_updates(trial: Trial) -> Findings:
    r"""The updates $U(X_k) \leftarrow (\mathcal{O}U)(X_k)$, one state at a time and in any order,
    converge to the fixed point of $\mathcal{O}$."""
    generated = cases(chain=chains(), V=state_table, sweeps=lambda case: _sweeps(len(case["V"])))
    yield trial.for_all(sweeps_contract, "generated chains and orders", generated, share=0.6)


def _tables_after(setup: Setup, updates: Sequence[tuple[int, int, F]]) -> Array:
    laws = setup.dynamics.outcomes
    draws = (Draw(x % len(laws), i % len(laws[x % len(laws)])) for x, i, _ in updates)
    return tables_along(setup, draws, [alpha for *_, alpha in updates])[1:]


def values_stay_bounded(chain: Model, V: Rows, updates: Sequence[tuple[int, int, F]]) -> Comparison:
    found = _tables_after(setup_for(chain, "td", "1", initial=V), updates)
    bound = max(abs(np.array(V)).max(), (largest_reward(chain) or 0) / (1 - chain.discount))
    return at_most(abs(found).max(), bound, ("the largest ‖Vₖ‖", "max(‖V₀‖, Rₘₐₓ/(1 − γ))"))


def values_approach_the_bound(k: int) -> Comparison:
    """A loop pays 1 with γ = 9/10. From 0, steps of 1/2 close a twentieth of the gap to 10."""
    found = tables_along(setup_for(PAYING_LOOP, "td", "1/2"), [Draw(0, 0)] * k)[-1, 0, 0]
    return equal(found, 10 * (1 - F(19, 20) ** k), ("Vₖ", "10(1 − (19/20)ᵏ)"))


def rows_stay_distributions(
    chain: Model, support: Sequence[F], eta: Rows, updates: Sequence[tuple[int, int, F]]
) -> Comparison:
    setup = setup_for(chain, "ctd", "1", support=support, atoms=len(support), initial=eta)
    rows = _tables_after(setup, updates).reshape(-1, len(support))
    return all_of(
        [
            at_most(0, rows.min(), ("zero", "the least probability")),
            equal(rows.sum(axis=1), [1] * len(rows), ("the mass of each row", "one")),
        ]
    )


@claim(
    "bounded-iterates",
    "Bounded rewards give bounded iterates",
    source="Chapter, end of Section 6.10",
    assumptions=[r"$|R| \le R_{\max}$", UNIT_STEPS],
    uses=["eq-6.10"],
    idea="An update mixes the estimate with a target. If both lie in a convex set, such as a large "
    "enough interval or the distributions on the atoms, so does the mixture.",
)
def bounded_iterates(trial: Trial) -> Findings:
    r"""On every run, TD has $\|V_k\|_\infty \le \max(\|V_0\|_\infty, R_{\max}/(1-\gamma))$, and the
    iterates of CTD are probability distributions."""
    yield prove_bounded_values(trial)
    yield prove_targets_are_distributions(trial)
    generated = cases(chain=chains(), V=state_table, updates=UPDATES)
    yield trial.for_all(values_stay_bounded, "generated runs of TD", generated, share=0.5)
    yield trial.example(
        values_stay_bounded,
        "a loop that sits on the bound",
        chain=PAYING_LOOP,
        V=[[F(10)]],
        updates=[(0, 0, F(1, 2)), (0, 0, F(1))],
    )
    yield trial.example(values_approach_the_bound, "a loop that tends to the bound", k=8)
    generated = cases(chain=chains(), support=supports(), eta=categorical_table, updates=UPDATES)
    yield trial.for_all(rows_stay_distributions, "generated runs of CTD", generated, share=0.5)


def towards_second(noise: Reward, name: str = "") -> Model:
    """TD on this chain has the target (4/5)·U(x₂) + noise, in both states."""
    return chain_of([[Outcome(F(1), noise, 1)]] * 2, F(4, 5), states=["x₁", "x₂"], name=name)


def corners_move_inwards(level: int) -> Comparison:
    """The target is affine, so the corners of a box and the ends of the noise are the worst."""
    setup, comparisons = setup_for(towards_second(F(0)), "td", "1"), []
    for signs, x, noise in product(product((-1, 1), repeat=2), (0, 1), (-1, 1)):
        outer = ExactLearner(setup, [[sign * FIRST_BOX] for sign in signs])
        noisy = outer.target([outer.step(x, 0, reward=F(noise))])[0]
        corner = [[sign * FIRST_BOX * SHRINK**level] for sign in signs]
        mean = expected_target(setup, corner, x)[0]
        comparisons += [
            at_most(abs(noisy), FIRST_BOX, ("a noisy target from the first box", "B₀")),
            equal(mean, F(4, 5) * corner[1][0], ("the mean target", "(4/5)·U(x₂)")),
            at_most(abs(mean), FIRST_BOX * SHRINK ** (level + 1), ("the mean target", "Bₗ₊₁")),
        ]
    return all_of(comparisons)


def _boxes() -> list[Series]:
    square = np.array([[1, -1, -1, 1, 1], [1, 1, -1, -1, 1]]) * float(FIRST_BOX)
    return [
        curve(f"box {level}", *square * float(SHRINK) ** level, style="guide", group="boxes")
        for level in (14, 18, 22, 26, 30)
    ]


def _last_exits(name: str, paths: Array) -> Series:
    """For each box that every replica ends in, the last update after which it was outside."""
    sizes, levels, exits = np.abs(paths).max(axis=2), [], []
    for level in range(60):
        outside = sizes > float(FIRST_BOX * SHRINK**level)
        if outside[-1].any():
            break
        levels.append(level)
        exits.append((outside * np.arange(len(sizes))[:, None]).max(axis=0))
    low, median, high = np.quantile(exits, [0, 0.5, 1], axis=1)
    return curve(name, levels, median, low=low, high=high)


def _boxes_figure(trial: Trial, models: Sequence[Model]) -> Figure:
    steps, replicas = trial.by_effort(1000, 4000, 4000), 10
    shown = np.unique(np.geomspace(1, steps + 1, 250).astype(int)) - 1
    panels, exits = [], []
    for model in models:
        setup = setup_for(model, "td", SCHEDULE, initial=1)
        learner = trial.learner(setup, replicas=replicas, steps=steps)
        paths = history(learner, range(steps + 1))[..., 0]
        series = [*_boxes(), curve(model.name, *paths[shown, 0].T)]
        panels.append(
            Panel(title=model.name, series=series, square=True, x_label="U(x₁)", y_label="U(x₂)")
        )
        exits.append(_last_exits(model.name, paths))
    return Figure(
        name="shrinking-boxes",
        caption="From (1, 1), the iterates pass into boxes of half-width 5·0.9ˡ around the fixed "
        "point. Noise makes the path erratic and the exits later. The last panel has the median "
        f"and range over {replicas} runs of {steps:,} updates; a longer run may exit again.",
        panels=[
            *panels,
            Panel(title="Last exits", x_label="box l", y_label="last update outside", series=exits),
        ],
    )


@claim(
    "fig-6.2",
    "The iterates enter ever smaller boxes",
    source="Chapter, Section 6.7 and Figure 6.2",
    assumptions=[r"states are drawn uniformly, $\alpha_k = (k+1)^{-0.7}$ and $U_0 = (1, 1)$"],
    uses=["thm-6.9", "bounded-iterates"],
    idea="From inside a box, the operator aims at a box 0.8 times as wide. That leaves a margin of "
    "0.1 for what is left of the start and of the averaged noise.",
)
def shrinking_boxes(trial: Trial) -> Findings:
    r"""For $\mathcal{O}U = \frac45(U(x_2), U(x_2))$, with or without noise that is uniform on
    $[-1, 1]$, the iterates never leave the box $\|U\|_\infty \le 5$, and for each $l$ they end up
    staying in the box $\|U\|_\infty \le 5 \cdot 0.9^l$."""
    for level in 0, 30:
        yield trial.example(corners_move_inwards, f"the corners of box {level}", level=level)
    models = towards_second(F(0), "no noise"), towards_second(Uniform(F(-1), F(1)), "uniform noise")
    for model, level in zip(models, (50, 29), strict=True):
        setup, box = setup_for(model, "td", SCHEDULE, initial=1), float(FIRST_BOX * SHRINK**level)
        yield trial.converges(
            setup, steps=2**15, resolution=box, about=f"{model.name}, box {level}"
        )
    yield _boxes_figure(trial, models)

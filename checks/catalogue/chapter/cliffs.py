"""Exercise 6.6: TD, CTD, QTD and clipped TD on a reconstruction of the Cliffs domain."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction as F
from functools import partial
from typing import Any

import numpy as np

from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Array
from tdcheck.checks import Comparison, Findings, Trial, all_of, bounds, claim, equal, less
from tdcheck.checks.catalogue.shared.curves import curve
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.proofs.updates import prove_update
from tdcheck.checks.results.records import Evidence, Figure, Panel
from tdcheck.theory import Model, solve, state_chain, with_policy
from tdcheck.theory.fixed_points.categorical import categorical_fixed_point
from tdcheck.theory.fixed_points.values import clipped_values, return_variance, values
from tdcheck.theory.models.builtin import cliffs
from tdcheck.theory.operators.categorical import even_support

ATOMS, QUANTILES, TIGHT = 15, 4, F(1, 4)
SETTINGS: dict[str, dict[str, Any]] = {
    "td": {},
    "clipped-td": {"bound": TIGHT},
    "ctd": {"atoms": ATOMS, "support": (-1, 1)},
    "qtd": {"atoms": QUANTILES},
}
DRAWN: dict[str, dict[str, Any]] = {**SETTINGS, "ctd": {"support": (-1, 1)}, "qtd": {}}
"""The figures are of a few runs, so they can afford the default numbers of atoms."""
DECREASING = dict.fromkeys(SETTINGS, "6/(n+6)") | {"qtd": "(n+1)^-0.6"}
"""QTD's step is in units of reward, and it needs one that falls more slowly."""


def walk(policy: str = "quick", noise: F = F(1, 4)) -> Model:
    return state_chain(with_policy(cliffs(noise), policy))


def _setup(chain: Model, algorithm: str) -> Setup:
    return setup_for(chain, algorithm, DECREASING[algorithm], **SETTINGS[algorithm])


def _drawn(chain: Model, algorithm: str, step_size: str = "") -> Setup:
    return setup_for(chain, algorithm, step_size or DECREASING[algorithm], **DRAWN[algorithm])


def categorical_means(chain: Model, bound: F) -> list[F]:
    support = even_support(-bound, bound, 3)
    return list(np.array(categorical_fixed_point(chain, support)) @ support)


def wide_limits_change_nothing(bound: F) -> Comparison:
    """The limits at the start, after those of every state are compared."""
    chain = walk()
    V, clipped, means = values(chain), clipped_values(chain, bound), categorical_means(chain, bound)
    return all_of(
        [
            equal([clipped, means], [V, V], ("clipped TD's limit and CTD's mean", "V^π")),
            equal(means[0], V[0], ("the mean of CTD's limit at the start", "V^π")),
        ]
    )


def narrow_limits_differ(bound: F) -> Comparison:
    """Clipping cuts an average of returns, and CTD's support cuts each return."""
    chain = walk()
    V, clipped, means = values(chain), clipped_values(chain, bound), categorical_means(chain, bound)
    gaps = [abs(a[0] - b[0]) for a, b in ((V, clipped), (V, means), (clipped, means))]
    shown = [F(int(gap * 10**4), 10**4) for gap in gaps]
    return less(0, shown, ("zero", "the gaps at the start between V^π, clipped TD and CTD's mean"))


def _rollouts(trial: Trial, chain: Model, replicas: int) -> Array:
    """Returns [replica, state]. Monte Carlo with a step of 1 leaves one in each row."""
    setup = setup_for(chain, "monte-carlo", "1", source="round-robin")
    size = len(setup.rows)
    return trial.learner(setup, replicas=replicas, steps=size).run(size).tables[:, :, 0]


def _rollouts_agree(trial: Trial, policy: str, returns: Array) -> Evidence:
    mean, variance = (np.array(exact(walk(policy)), float) for exact in (values, return_variance))
    return trial.statistical(
        f"rollouts of {policy}",
        f"rollouts of the {policy} policy have the exact mean from every state",
        partial(bounds.mean_excess, returns, mean, variance, 1 + np.abs(mean)),
        replicas=len(returns),
    )


def _distributions(trial: Trial, policy: str, returns: Array) -> list[Panel]:
    """Distribution functions of the return from the start."""
    chain, steps = walk(policy), trial.by_effort(2**17, 2**19, 2**19)
    grid = np.linspace(-1, 1, 201)
    below = (returns[:, :1] <= grid).mean(axis=0)
    rollouts = curve("rollouts", [-1, *grid], [0, *below], style="steps")
    panels = []
    for algorithm, quantity in ("ctd", "categorical"), ("qtd", "quantile"):
        learner = trial.learner(_drawn(chain, algorithm), replicas=1, steps=steps)
        exact = solve(chain, quantity, enclose=True, **DRAWN[algorithm]).rows[0]
        rows = learner.run(steps).tables[0, 0], exact
        learnt, limit = (_staircase(row, algorithm) for row in rows)
        series = [
            rollouts,
            curve(algorithm, *learnt, style="steps"),
            curve(f"{algorithm}, exact limit", *limit, style="exact", group=algorithm),
        ]
        title = f"{algorithm.upper()}, the {policy} policy"
        panels.append(Panel(title=title, x_label="return", y_label="P(G ≤ return)", series=series))
    return panels


def _staircase(row: Sequence[Any], algorithm: str) -> tuple[Array, Array]:
    """The corners of the distribution function of a row of probabilities or of quantiles."""
    numbers = np.array(row, float)
    if algorithm == "ctd":
        locations, heights = np.linspace(-1, 1, len(row)), np.cumsum(numbers)
    else:
        locations, heights = np.sort(numbers), np.arange(1, len(row) + 1) / len(row)
    return np.repeat(locations, 2), np.repeat([0, *heights], 2)[1:-1]


def _value_error(trial: Trial, chain: Model, algorithm: str, step_size: str, steps: int) -> float:
    """The root mean square, over states and 4 runs, of the error of the estimate's mean."""
    setup = _drawn(chain, algorithm, step_size)
    tables = trial.learner(setup, replicas=4, steps=steps).run(steps).tables
    means = tables @ np.linspace(-1, 1, setup.width) if algorithm == "ctd" else tables.mean(axis=2)
    return float(np.sqrt(np.mean((means - np.array(values(setup.dynamics), float)) ** 2)))


def _errors(trial: Trial) -> Figure:
    steps, thin = trial.by_effort(2**14, 2**16, 2**16), slice(None, None, trial.by_effort(2, 1, 1))
    usual = walk()
    constants, powers = [0.003, 0.01, 0.03, 0.1, 0.3][thin], [0.55, 0.65, 0.75, 0.85, 1][thin]
    noises = [F(1, 20), F(1, 8), F(1, 4), F(1, 2), F(3, 4)][thin]
    sweeps: dict[str, tuple[Sequence[Any], list[tuple[Model, str]]]] = {
        "constant step α": (constants, [(usual, str(alpha)) for alpha in constants]),
        "power β of the step (n+1)^−β": (powers, [(usual, f"(n+1)^-{beta}") for beta in powers]),
        "action noise, with decreasing steps": (noises, [(walk(noise=p), "") for p in noises]),
    }
    panels = []
    for label, (x, runs) in sweeps.items():
        series = [
            curve(name, x, [_value_error(trial, chain, name, size, steps) for chain, size in runs])
            for name in SETTINGS
        ]
        panels.append(
            Panel(
                series=series, log_x=x is constants, log_y=True, x_label=label, y_label="RMS error"
            )
        )
    return Figure(
        name="cliffs-errors",
        caption=f"The quick policy after {steps:,} updates. Small steps are slow, and large "
        "ones stay noisy. CTD's mean follows TD, so they differ only by chance. QTD's outer "
        f"quantiles move slowly, and TD clipped to ±{TIGHT} is biased.",
        panels=panels,
    )


@claim(
    "ex-6.6",
    "Four algorithms on Cliffs",
    source="Chapter, Exercise 6.6",
    assumptions=[
        "the chapter does not define Cliffs, so this is a reconstruction: +1 at the goal, −1 for a "
        r"fall, action noise 1/4 and $\gamma = 19/20$"
    ],
    uses=["thm-6.10", "thm-6.12", "qtd-convergence"],
    idea="Each algorithm finds the fixed point of its own operator. Clipped TD limits an average "
    "of returns, whereas CTD's support limits each return, so narrow limits bias them differently.",
)
def four_algorithms(trial: Trial) -> Findings:
    r"""On Cliffs, TD, CTD, QTD and clipped TD each converge to their own fixed point. Limits of
    $\pm 1$ hold every return, so clipped TD and the mean of CTD then give $V^\pi$. With limits of
    $\pm 1/4$ they differ from it and from each other."""
    yield prove_update(trial, "clipped-td")
    yield trial.example(wide_limits_change_nothing, "limits of ±1", bound=F(1))
    yield trial.example(narrow_limits_differ, f"limits of ±{TIGHT}", bound=TIGHT)
    chain = walk()
    for setup, about, resolution in [
        (_setup(chain, "clipped-td"), f"Cliffs, clipped to ±{TIGHT}", 1 / 16),
        (replace(_setup(chain, "clipped-td"), bound=F(1)), "Cliffs, clipped to ±1", 1 / 8),
        (_setup(chain, "td"), "Cliffs", 1 / 8),
        (_setup(chain, "ctd"), "Cliffs", 1 / 12),
        (_setup(chain, "qtd"), "Cliffs", 1 / 4),
    ]:
        yield trial.converges(setup, steps=2**18, resolution=resolution, about=about)
    panels = []
    for policy in "quick", "safe":
        returns = _rollouts(trial, walk(policy), trial.by_effort(2**10, 2**13, 2**15))
        yield _rollouts_agree(trial, policy, returns)
        panels += _distributions(trial, policy, returns)
    yield Figure(
        name="cliffs-returns",
        caption="The return from the start: one run of CTD with 51 atoms and of QTD with 32 "
        "quantiles, beside their exact limits and rollouts. Atoms blur the law a little, and "
        "quantiles misjudge its rare falls. The safe policy falls less, and arrives later.",
        panels=panels,
    )
    yield _errors(trial)

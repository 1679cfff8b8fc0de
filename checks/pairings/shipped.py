"""The table that pairs each algorithm with its mathematics. A new algorithm needs one row here."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from tdcheck.algorithms.setups import Setup
from tdcheck.checks.pairings.pairing import Pairing, PosedProblem, Theorem, for_rule, posed
from tdcheck.checks.pairings.representations import (
    Probabilities,
    Quantiles,
    RewardQuantiles,
    Values,
)
from tdcheck.checks.pairings.theorems import (
    TEMPLATE,
    categorical_noise,
    overlap,
    quantile_theorem,
    template,
)
from tdcheck.checks.pairings.weights import of_weights
from tdcheck.theory.operators import categorical, control, quantile, values
from tdcheck.theory.operators.backups import Backup, Path, Row, Table
from tdcheck.theory.operators.linear import Linear
from tdcheck.theory.operators.updates import on_path
from tdcheck.theory.projected_returns import projected_returns
from tdcheck.theory.schedules.domain import Verdict
from tdcheck.theory.schedules.grammar import parse


def _of_values(
    setup: Setup, backup: Backup, problem: str, theorem: Theorem, **more: Any
) -> Pairing:
    return for_rule(Values(setup), on_path(backup), posed(setup, problem), theorem, **more)


def _td(setup: Setup) -> Pairing:
    plain = setup.behaviour is None and not setup.windowed
    theorem = template("Theorem 6.10" if plain else TEMPLATE, overlap(setup))
    if setup.behaviour is not None:
        return _of_values(setup, values.importance_weighted, "v", theorem, affine=True)
    return _of_values(setup, values.bellman, "v", theorem, affine=True, mean=values.bellman)


def _no_loop(setup: Setup) -> Pairing:
    theorem = template(f"{TEMPLATE}, as in Exercise 6.12")
    return _of_values(setup, values.no_loop, "no-loop", theorem, affine=True)


def _clipped(setup: Setup) -> Pairing:
    gap = (
        "Clipping the estimate takes the update outside the template of Theorem 6.9. It is a "
        "projected stochastic approximation, whose conditions tdcheck does not check."
    )
    return _of_values(setup, values.bellman, "clipped", template(gap=gap))


def _ignores_the_table() -> Verdict:
    return Verdict(True, "The target ignores the table: modulus 0.")


def _over_episodes(setup: Setup) -> tuple[str, str]:
    """The theorem for Monte Carlo, and any gap. Both depend on how episodes are used."""
    name, gap = f"{TEMPLATE}, as in Exercise 6.9", ""
    if setup.truncate is not None:
        gap = f"Episodes are cut after {setup.truncate:,} steps, which biases their returns."
    elif setup.source == "online" and setup.step_size.tree == parse("1/(n+1)").tree:
        name = "the strong law of large numbers, over episodes"
    elif setup.source == "online":
        gap = (
            "The returns of one episode depend on each other, so Theorem 6.9 does not cover "
            "every-visit Monte Carlo. With the step 1/(n+1), the strong law of large numbers does."
        )
    return name, gap


def _monte_carlo(setup: Setup) -> Pairing:
    problem = PosedProblem(posed(setup, "v").solve, _ignores_the_table)
    theorem = template(*_over_episodes(setup))
    return for_rule(Values(setup), on_path(values.sampled_return), problem, theorem, affine=True)


def _ctd(setup: Setup) -> Pairing:
    name = f"{TEMPLATE}, as in Exercise 6.3" if setup.windowed else "Theorem 6.12"
    rows, theorem = Probabilities(setup), template(name, overlap(setup), noise=categorical_noise)
    formula = on_path(categorical.categorical(rows.support))
    return for_rule(rows, formula, posed(setup, "categorical"), theorem, affine=True)


def _categorical_mc(setup: Setup) -> Pairing:
    rows = Probabilities(setup)
    formula = on_path(lambda U, t: categorical.project([(t.reward, 1)], rows.support))
    problem = PosedProblem(lambda: projected_returns(setup.model, rows.support), _ignores_the_table)
    theorem = template(*_over_episodes(setup), noise=categorical_noise)
    return for_rule(rows, formula, problem, theorem, affine=True)


def _qtd(setup: Setup) -> Pairing:
    gap = "Along a trajectory the windows overlap, which that theorem does not allow."
    theorem = quantile_theorem(setup, gap if overlap(setup) else "")
    formula = on_path(quantile.quantile_drift)
    return for_rule(Quantiles(setup), formula, posed(setup, "quantile"), theorem)


def _sampled_qtd(setup: Setup) -> Pairing:
    gap = "That theorem is stated for the full update. This one has the same expectation."
    formula, theorem = on_path(quantile.sampled_quantile_drift), quantile_theorem(setup, gap)
    return for_rule(Quantiles(setup), formula, posed(setup, "quantile"), theorem)


def _quantile_regression(setup: Setup) -> Pairing:
    myopic = replace(setup, model=replace(setup.model, discount=Fraction(0)))
    formula = on_path(lambda U, t: quantile.regression(U[t.entry], [t.reward]))
    theorem = quantile_theorem(setup)
    return for_rule(RewardQuantiles(myopic), formula, posed(myopic, "quantile"), theorem)


def _q_learning(setup: Setup) -> Pairing:
    return _of_values(setup, control.optimality, "q-star", template(), greedy="plain")


def _consistent_q(setup: Setup) -> Pairing:
    return _of_values(setup, control.consistent, "q-consistent", template(), greedy="consistent")


def _epsilon_greedy(setup: Setup, backup: Backup) -> Pairing:
    gap = "Over several steps the ε-greedy target does not contract." if setup.windowed else ""
    mean = None if setup.windowed else control.epsilon_greedy(setup.epsilon)
    return _of_values(
        setup, backup, "q-epsilon-greedy", template(gap=gap), greedy="plain", mean=mean
    )


def _sarsa(setup: Setup) -> Pairing:
    if setup.epsilon is not None:
        return _epsilon_greedy(setup, values.bellman)
    theorem = template(f"{TEMPLATE}, as in Exercise 6.8", overlap(setup))
    mean = values.averaged(setup.model.policy)
    return replace(_td(setup), problem=posed(setup, "q"), theorem=theorem, mean=mean)


def _expected_sarsa(setup: Setup) -> Pairing:
    if setup.epsilon is not None:
        return _epsilon_greedy(setup, control.epsilon_greedy(setup.epsilon))
    backup = values.averaged(setup.model.policy)
    return _of_values(setup, backup, "q", template(), affine=True)


def _q_sigma(setup: Setup) -> Pairing:
    sigma = setup.sigma or Fraction(0)

    def formula(U: Table, path: Path) -> Row:
        return values.sigma_return(U, path, setup.model.policy, sigma)

    problem = posed(setup, "q", operator="q-sigma")
    theorem = template(gap=overlap(setup))
    return for_rule(Values(setup), formula, problem, theorem, affine=True, sigma=sigma)


def _double_q(setup: Setup) -> Pairing:
    """Its mean update is not continuous, so Theorem 6.9 does not apply. This one asks the same."""
    gap = "That theorem assumes a discount below 1." if setup.model.discount == 1 else ""
    theorem = template("Theorem 1, whose conditions are taken second-hand", gap)
    theorem = replace(theorem, source="van Hasselt (2010)")
    return _of_values(setup, control.double, "q-star", theorem, greedy="plain")


def _with_features(
    tabular: Callable[[Setup], Pairing], formula: Callable[..., Any]
) -> Callable[[Setup], Pairing]:
    return lambda setup: (tabular if setup.features is None else of_weights(formula))(setup)


PAIRINGS: dict[str, Callable[[Setup], Pairing]] = {
    "td": _with_features(_td, Linear.td),
    "monte-carlo": _monte_carlo,
    "no-loop-td": _no_loop,
    "clipped-td": _clipped,
    "ctd": _ctd,
    "categorical-mc": _categorical_mc,
    "qtd": _qtd,
    "qtd-sampled": _sampled_qtd,
    "quantile-regression": _quantile_regression,
    "sarsa": _with_features(_sarsa, Linear.td),
    "expected-sarsa": _expected_sarsa,
    "q-learning": _with_features(_q_learning, Linear.q_learning),
    "double-q": _double_q,
    "consistent-q": _consistent_q,
    "tree-backup": _q_sigma,
    "q-sigma": _q_sigma,
    "td-lambda": of_weights(Linear.td_lambda),
    "true-online-td": of_weights(Linear.true_online_td),
    "emphatic-td": of_weights(Linear.emphatic_td),
    "sarsa-lambda": of_weights(Linear.td_lambda),
    "watkins-q": of_weights(Linear.watkins_q),
    "gtd2": of_weights(Linear.gtd2),
    "tdc": of_weights(Linear.tdc),
    "residual-gradient": of_weights(Linear.residual_gradient),
}

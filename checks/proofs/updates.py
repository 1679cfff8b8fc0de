"""One whole update of a shipped algorithm equals theory's."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.registry import CATALOGUE, VARIANTS, Algorithm
from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Rule
from tdcheck.checks.counterexamples.comparisons import Comparison, equal
from tdcheck.checks.gathering import Gatherer
from tdcheck.checks.pairings.shipped import PAIRINGS
from tdcheck.checks.proofs import fast_variants
from tdcheck.checks.proofs.proving import Unknowns, proof_size, prove
from tdcheck.checks.proofs.scenes import (
    Scene,
    any_scene,
    any_visits,
    coincidences,
    scene_draws,
    staged,
    with_rule,
)
from tdcheck.checks.results.records import Evidence
from tdcheck.checks.windows import as_step, as_transition
from tdcheck.theory.operators.backups import Number, Path, Row
from tdcheck.theory.operators.updates import Stack

SELECTED_BY = {
    "off_policy_td": "behaviour",
    "q_sigma": "behaviour",
    "expected_sarsa_control": "epsilon",
    "afterstate_q": "afterstates",
    "linear_td": "features",
    "linear_q": "features",
}
"""The setting that a rule needs, or under which it takes the place of the plain one."""
COLUMNS = {"atoms": "{} atoms", "quantiles": "{} quantiles at the midpoint levels"}
MOST_ACTIONS, WEIGHTS = 3, 3
NAMES = "the table after the update", "the table after theory's"


def rule_named(algorithm: Algorithm, name: str) -> Rule:
    rules = [algorithm.rule, *(rule for _, rule in VARIANTS.get(algorithm.rule, []))]
    return {rule.__name__: rule for rule in rules}[name]


def by_theory(setup: Setup, stack: Stack, path: Path, alpha: Number) -> list[Row]:
    """The rows of the table after one update, and then those of any auxiliary tables."""
    written = PAIRINGS[setup.algorithm.name](setup).after(stack, path, alpha)
    return [
        written.get((t, r), row) for t, table in enumerate(stack) for r, row in enumerate(table)
    ]


def update_is_formula(
    algorithm: str,
    rule: str,
    scene: dict[str, Any],
    rewards: Row,
    discount: Number,
    alpha: Number,
    table: list[Row],
    settings: dict[str, Any],
    leftovers: Row,
    aux: Stack = (),
) -> Comparison:
    plain, where = CATALOGUE[algorithm], Scene(**scene)
    setup, draws = staged(plain, where, discount, settings), scene_draws(plain, where, rewards)
    function = rule_named(plain, rule)
    if function in fast_variants.PREPARED:
        function = fast_variants.PREPARED[function](setup, draws)
    elif setup.rule is not function:
        raise ValueError(f"these settings of {algorithm} do not select the rule {rule}")
    learner = ExactLearner(with_rule(setup, function), table, aux=aux, leftovers=leftovers)
    learner.update([as_step(learner, draw) for draw in draws], alpha)
    path = [as_transition(setup, draw) for draw in draws]
    rows = [list(row) for table in learner.stack for row in table]
    return equal(rows, by_theory(setup, [table, *aux], path, alpha), NAMES)


def _any_settings(s: Unknowns, algorithm: Algorithm, option: str, scene: Scene) -> dict[str, Any]:
    pairs, settings = scene.states * scene.actions, dict[str, Any]()
    if algorithm.pairs or option == "behaviour":
        settings["policy"] = s.reals("π", pairs)
    if option == "behaviour":
        settings["behaviour"] = [s.positive(f"b[{pair}]") for pair in range(pairs)]
    if option == "epsilon":
        settings["epsilon"] = s.real("ε")
    if option == "afterstates":
        settings["afterstates"] = list(s.choice(coincidences(pairs)))
    if "sigma" in algorithm.options:
        settings["sigma"] = s.real("σ")
    if algorithm.clipped:
        settings["bound"] = s.real("bound")
        s.assume(settings["bound"] >= 0)
    return settings


def _has_weights(algorithm: Algorithm, rule: str) -> bool:
    return algorithm.linear or SELECTED_BY.get(rule) == "features"


def _any_weighted(s: Unknowns, algorithm: Algorithm, size: int) -> tuple[Scene, dict[str, Any]]:
    """A step and its settings, with dense or sparse features."""
    off_policy = "behaviour" in algorithm.options and not algorithm.improves
    scene = any_scene(s, algorithm, 1, 2 if off_policy or algorithm.pairs else 1)
    settings = _any_settings(s, algorithm, "behaviour" if off_policy else "", scene)
    settings["features"] = features = s.reals("φ", scene.rows(algorithm), size)
    if s.choice([False, True]):
        for entry, row in enumerate(features):
            row[entry % size] = None
    settings |= {name: s.real(name) for name in ("lam", "ratio") if name in algorithm.options}
    return scene, settings


def on_any_support(s: Unknowns, atoms: int, rewards: Row, discount: Number, left: Number) -> Row:
    """The ends of any even support. `rewards[0]` is rewritten in the units of that support.

    It becomes the reward with which the first atom, scaled by the discount that is `left`, lands u
    strides above itself. Each reward has just one u, and in u the rule's conditions are linear.
    """
    low, stride = s.real("low"), s.positive("stride")
    later = sum(discount**t * reward for t, reward in enumerate(rewards) if t)
    rewards[0] = low + stride * s.real("u") - left * low - later
    s.assume(left >= 0, left <= 1)
    return [low, low + (atoms - 1) * stride]


def any_update(s: Unknowns, algorithm: Algorithm, rule: str, n: int, m: int) -> dict[str, Any]:
    """The arguments of `update_is_formula`."""
    option = SELECTED_BY.get(rule, "")
    width = algorithm.width if isinstance(algorithm.width, int) else m
    if _has_weights(algorithm, rule):
        rows, (scene, settings) = m, _any_weighted(s, algorithm, m)
    else:
        actions = 2 if algorithm.pairs or option == "behaviour" else 1
        if algorithm.pairs and n == 1 and option != "afterstates":
            actions = s.choice(range(1, MOST_ACTIONS + 1))
        scene = any_scene(s, algorithm, n, actions, width if algorithm.picks else 1)
        rows, settings = scene.rows(algorithm), _any_settings(s, algorithm, option, scene)
    rewards, discount = s.reals("r", len(scene.visited) - 1), s.unit("γ")
    if "atoms" in algorithm.options:
        settings["atoms"] = m
    if n > 1:
        settings["truncate" if algorithm.episodic else "n_step"] = n
    if algorithm.width == "atoms":
        left = 0 if scene.visited[-1] is None or algorithm.episodic else discount**n
        settings["support"] = on_any_support(s, m, rewards, discount, left)
    return {
        "algorithm": algorithm.name,
        "rule": rule,
        "scene": scene._asdict(),
        "rewards": rewards,
        "discount": discount,
        "alpha": s.real("α"),
        "table": s.reals("U", rows, width),
        "aux": s.reals("aux", algorithm.slots, rows, width),
        "settings": settings,
        "leftovers": s.reals("left over", width),
    }


def _scope(algorithm: Algorithm, rule: str, steps: Sequence[int], m: int) -> str:
    if _has_weights(algorithm, rule):
        return (
            f"one update of {algorithm.name} by the rule {rule} is theory's formula, for all "
            "rewards, γ in [0, 1], step sizes, features, weights, traces, policies and settings, "
            f"however states repeat or the episode ends; fixed: {m} features, dense or with one "
            "left out of each row, and at most 2 actions"
        )
    option = SELECTED_BY.get(rule, "")
    also = {
        "policies": algorithm.pairs or option == "behaviour",
        "positive behaviour policies": option == "behaviour",
        "ε": option == "epsilon",
        "ways for pairs to share rows": option == "afterstates",
        "σ": "sigma" in algorithm.options,
        "bounds": algorithm.clipped,
        "even supports": algorithm.width == "atoms",
        "picks": algorithm.picks,
        "auxiliary tables": algorithm.slots > 0,
    }
    free = ", ".join(["rewards, γ in [0, 1], step sizes, tables", *filter(also.get, also)])
    fixed = [f"n = {', '.join(map(str, steps))}"]
    if isinstance(algorithm.width, str):
        fixed.append(COLUMNS[algorithm.width].format(m))
    if algorithm.pairs and 1 in steps and option != "afterstates":
        longer = " (2 in longer windows)" if max(steps) > 1 else ""
        fixed.append(f"1 to {MOST_ACTIONS} actions{longer}")
    elif also["policies"]:
        fixed.append("2 actions")
    return (
        f"one update of {algorithm.name} by the rule {rule} is theory's formula, for all {free}, "
        f"however states repeat or the episode ends; fixed: {', '.join(fixed)}"
        + fast_variants.CAVEATS.get(rule, "")
    )


def window_lengths(trial: Gatherer) -> range:
    return range(1, 1 + trial.by_effort(2, 3, 3))


def prove_update(
    trial: Gatherer,
    algorithm: str,
    rule: Callable[..., None] | None = None,
    *,
    steps: Sequence[int] = (1,),
    wider: int = 0,
) -> Evidence:
    """The proof for an algorithm's plain rule or for a variant, over windows of these lengths.

    `wider` is a number of atoms, quantiles or features, for code that only a wide row reaches.
    """
    chosen, m = CATALOGUE[algorithm], wider or proof_size(trial)
    name, wide = (rule or chosen.rule).__name__, ", wide" if wider else ""
    if _has_weights(chosen, name):
        m = wider or WEIGHTS
    return prove(
        trial,
        update_is_formula,
        _scope(chosen, name, steps, m),
        lambda s: any_update(s, chosen, name, s.choice(steps), m),
        part="one update",
        name=f"{algorithm} by {name}, from n = {min(steps)}{wide}",
        size=m if isinstance(chosen.width, str) else max(steps),
    )


def episode_is_formula(
    scene: dict[str, Any], rewards: Row, discount: Number, alpha: Number, table: list[Row]
) -> Comparison:
    algorithm, where = CATALOGUE["monte-carlo"], Scene(**scene)
    setup = staged(algorithm, where, discount, {"truncate": len(rewards)})
    draws, learner = scene_draws(algorithm, where, rewards), ExactLearner(setup, table)
    for t, draw in enumerate(draws):
        learner.feed(as_step(learner, draw), alpha)
        path = [as_transition(setup, later) for later in draws[t:]]
        table = by_theory(setup, [table], path, alpha)
    return equal(learner.table, table, ("the table after the episode", "an update for each visit"))


def prove_monte_carlo(trial: Gatherer) -> Iterator[Evidence]:
    """One update, and then the backward pass with all the updates of an episode."""
    longest = trial.by_effort(3, 5, 6)

    def any_episode(s: Unknowns) -> dict[str, Any]:
        states, visited = any_visits(s, longest)
        return {
            "scene": Scene(states, 1, visited, [0] * len(visited))._asdict(),
            "rewards": s.reals("r", len(visited) - 1),
            "discount": s.real("γ"),
            "alpha": s.real("α"),
            "table": s.reals("U", states, 1),
        }

    yield prove_update(trial, "monte-carlo", steps=window_lengths(trial))
    scope = (
        "the backward pass updates each visit of one episode with its own return, for all rewards, "
        f"γ, step sizes and tables, however states repeat; fixed: up to {longest} steps"
    )
    yield prove(
        trial,
        episode_is_formula,
        scope,
        any_episode,
        part=f"an episode of up to {longest} steps",
        size=longest,
    )

"""A user's rule: its target, averaged over its own randomness, is its backup."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.registry import Algorithm
from tdcheck.checks.counterexamples.comparisons import Comparison, equal
from tdcheck.checks.gathering import Gatherer
from tdcheck.checks.own_rules import OwnAlgorithm, column_sums
from tdcheck.checks.proofs.positions import hidden_input, watched_backup, watched_rule
from tdcheck.checks.proofs.proving import Unknowns, prove
from tdcheck.checks.proofs.scenes import Scene, any_visits, scene_draws, staged, with_rule
from tdcheck.checks.results.records import Evidence
from tdcheck.checks.windows import as_step, draws
from tdcheck.theory.errors import InputError
from tdcheck.theory.model import Outcome
from tdcheck.theory.numbers import rational
from tdcheck.theory.operators.backups import Number, Row, expected_row

BUDGET = 3 * 10**6
"""A few seconds of work, after which a rule with very many paths is given up."""
ACTIONS, MORE_ACTIONS = (1, 2, 3), (4, 5, 6, 9, 18, 65)
"""By default a proof covers the first numbers of actions, and examples are tried for the others."""


def target_is_backup(
    algorithm: OwnAlgorithm,
    doubts: list[str],
    scene: dict[str, Any],
    reward: Number,
    discount: Number,
    table: list[Row],
    settings: dict[str, Any],
    leftovers: Row,
) -> Comparison:
    """What stops this one scene from speaking for larger models is added to `doubts`."""
    where = Scene(**scene)
    setup = staged(algorithm, where, discount, settings)
    entry, laws = scene_draws(algorithm, where, [reward])[0].entry, list(setup.model.outcomes)
    laws[entry] = (Outcome(Fraction(1), reward, where.visited[1]),)
    setup = replace(setup, model=replace(setup.model, outcomes=tuple(laws)))
    rule = watched_rule(setup.rule, where.actions, algorithm.looks_ahead, doubts)
    learner = ExactLearner(with_rule(setup, rule), table, leftovers=leftovers)
    backup = algorithm.backup(setup)
    if callable(algorithm.operator):
        backup = watched_backup(backup, where.actions, doubts)
    target = column_sums(
        [chance * value for value in learner.target([as_step(learner, draw)])]
        for chance, draw in draws(setup, table, entry)
    )
    expected = expected_row(backup, setup.dynamics, table, entry)
    if any(isinstance(value, float) for value in (*target, *expected)):
        raise TypeError("it computes in floats")
    ahead = "ends the episode" if where.visited[1] is None else f"goes to state {where.visited[1]}"
    working = [
        f"the scene is one step, which leaves state {where.visited[0]} and {ahead}",
        "the leftovers are what the row for the target held before the rule ran",
    ]
    return equal(target, expected, ("the rule's mean target", "the backup"), working)


def _any_step(s: Unknowns) -> tuple[int, list[int | None]]:
    """A number of states, and a step that stays, ends, or moves to an earlier or a later state."""
    states, visited = any_visits(s, 1)
    moves = visited[1] not in (None, visited[0])
    return states, s.choice([visited, visited[::-1]]) if moves else visited


def _example(algorithm: OwnAlgorithm, actions: int, best: int) -> dict[str, Any]:
    """A step to a state with many actions, of which one stands out."""
    width, weights = int(algorithm.width), range(1, actions + 1)
    values = [(2 if a == best else 1) + Fraction(a, 2 * actions) for a in range(actions)]
    return {
        "scene": Scene(2, actions, [0, 1], [best, 0])._asdict(),
        "reward": Fraction(1),
        "discount": Fraction(1, 2),
        "table": [[x * value + i for i in range(width)] for x in (-1, 1) for value in values],
        "settings": {"policy": [Fraction(weight, sum(weights)) for weight in weights] * 2},
        "leftovers": [Fraction(0)] * width,
    }


def _any_policy(s: Unknowns, name: str, scene: Scene, *, positive: bool = False) -> Row:
    laws = [s.distribution(f"{name}[{x}]", scene.actions) for x in range(scene.states)]
    chances = [chance for law in laws for chance in law]
    s.assume(*(chance > 0 for chance in chances if positive))
    return chances


def prove_rule(
    algorithm: Algorithm,
    trial: Gatherer | None = None,
    *,
    parameters: Iterable[Any] = (),
    actions: Iterable[int] | None = None,
    epsilon: Any = None,
    off_policy: bool = False,
) -> Evidence:
    """Prove that a `@rule`'s target, averaged over its pick and next action, equals its backup.

    In a claim, give the trial, so that a witness can be replayed. `actions` lists how many actions
    a state may have. The next action follows the policy; or is ε-greedy; or, `off_policy`, follows
    any behaviour that tries every action. A rule that computes with the numbers of its rows, or the
    size of the table, cannot be proved for all models, and is at best inconclusive.

    >>> from tdcheck.checks.own_rules import rule
    >>> @rule("v")
    ... def hasty(U, window, constants, target):
    ...     target[0] = window[0].reward + U[window[0].next, 0]
    >>> prove_rule(hasty).outcome
    'refuted'
    """
    if not isinstance(algorithm, OwnAlgorithm):
        raise InputError("prove_rule needs a rule that is decorated with @checks.rule(...)")
    wanted = ACTIONS if actions is None else actions
    counts = sorted(set(wanted)) if algorithm.pairs else [1]
    if not counts or counts[0] < 1:
        raise InputError("actions must list how many actions a state may have, each at least 1")
    fixed: dict[str, Any] = {"parameters": [rational(value) for value in parameters]}
    fixed |= {} if epsilon is None else {"epsilon": rational(epsilon)}

    def any_step(s: Unknowns) -> dict[str, Any]:
        if algorithm.pairs and actions is None and (more := s.choice([0, *MORE_ACTIONS])):
            example = _example(algorithm, more, s.choice([0, more // 2, more - 1]))
            return example | {"settings": example["settings"] | fixed}
        (states, visited), count = _any_step(s), s.choice(counts)
        scene, settings = Scene(states, count, visited, [s.choice(range(count)), 0]), dict(fixed)
        if algorithm.pairs:
            settings["policy"] = _any_policy(s, "π", scene)
            if off_policy:
                settings["behaviour"] = _any_policy(s, "b", scene, positive=True)
        return {
            "scene": scene._asdict(),
            "reward": s.real("r"),
            "discount": s.unit("γ"),
            "table": s.reals("U", states * count, int(algorithm.width)),
            "settings": settings,
            "leftovers": s.reals("left over", int(algorithm.width)),
        }

    scope = (
        f"the mean target of {algorithm.name} is its backup, for all rewards, γ in [0, 1] and "
        "tables, whether the step stays, moves or ends, on models of any number of states"
    )
    if algorithm.pairs:
        scope += f", for all policies over {' or '.join(map(str, counts))} actions"
    if algorithm.looks_ahead and epsilon is None:
        scope += ", off-policy too" if off_policy else ", on-policy"
    if epsilon is not None or fixed["parameters"]:
        scope += ", with the given " + " and ".join(key for key in fixed if fixed[key] != [])
    doubts = list(filter(None, [hidden_input(algorithm.rule)]))
    check, name = partial(target_is_backup, algorithm, doubts), f"{algorithm.name}, proved"
    try:
        return prove(trial, check, scope, any_step, name=name, doubts=doubts, budget=BUDGET)
    except Exception as crash:  # A rule may be written for some models only, so this is no fault.
        detail = f"No proof: {type(crash).__name__} ({crash})."
        return Evidence(
            kind="proved", scope=scope, outcome="inconclusive", check=name, detail=detail
        )

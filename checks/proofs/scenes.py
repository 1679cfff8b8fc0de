"""The windows that a proof covers: every way in which their states can coincide, or end."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import cycle
from typing import Any, NamedTuple

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.registry import CATALOGUE, Algorithm
from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Rule
from tdcheck.checks.proofs.proving import Unknowns
from tdcheck.checks.windows import Draw, as_step
from tdcheck.theory.model import Model, Outcome, chain_of, model_of
from tdcheck.theory.models.features import Features
from tdcheck.theory.operators.backups import Number, Row
from tdcheck.theory.rewards import Normal
from tdcheck.theory.schedules.grammar import parse

UNUSED_STEP_SIZE = parse("1")


class Scene(NamedTuple):
    """A window without its numbers. The last of the states visited is None if the episode ends."""

    states: int
    actions: int
    visited: Sequence[int | None]
    taken: Sequence[int]
    """The action in each of those states."""
    pick: int = 0

    def rows(self, algorithm: Algorithm) -> int:
        return self.states * (self.actions if algorithm.pairs else 1)


@cache
def coincidences(length: int) -> list[tuple[int, ...]]:
    """Every way for so many things to be the same or to differ.

    >>> coincidences(3)
    [(0, 0, 0), (0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 1, 2)]
    """
    if length == 1:
        return [(0,)]
    return [(*head, last) for head in coincidences(length - 1) for last in range(max(head) + 2)]


def any_visits(s: Unknowns, steps: int) -> tuple[int, list[int | None]]:
    """A number of states, one of them a bystander, and a walk that takes `steps` or ends sooner.

    A last step points at state 0, so in a walk that ends, each state has its turn as state 0.
    """
    ends_after = s.choice(range(steps + 1))
    pattern = s.choice(coincidences(ends_after or steps + 1))
    states = max(pattern) + 2
    shift = s.choice(range(states)) if ends_after else 1
    visited: list[int | None] = [(x + shift) % states for x in pattern]
    return states, [*visited, None] if ends_after else visited


def any_scene(s: Unknowns, algorithm: Algorithm, steps: int, actions: int, picks: int = 1) -> Scene:
    states, visited = any_visits(s, steps)
    acting = len(visited) - (visited[-1] is None or not algorithm.looks_ahead)
    taken = [s.choice(range(actions)) for _ in range(acting)]
    return Scene(states, actions, visited, taken, s.choice(range(picks)))


@cache
def _complete_model(states: int, actions: int) -> Model:
    """Anything can follow anything. The rewards have a law, so each draw brings its own."""
    reward, chance = Normal(Fraction(0), Fraction(1)), Fraction(1, states + 1)
    law = tuple(Outcome(chance, reward, successor) for successor in (*range(states), None))
    return model_of([[law] * actions] * states, Fraction(0), start=[Fraction(1, states)] * states)


def staged(algorithm: Algorithm, scene: Scene, discount: Number, settings: dict[str, Any]) -> Setup:
    """A setup in which the scene can happen. `settings` are its fields, and perhaps a `policy`."""
    fields: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in settings.items()
    }
    model = _complete_model(scene.states, scene.actions)
    model = replace(model, discount=discount, policy=fields.pop("policy", model.policy))
    if "features" in fields:
        fields["features"] = _features(model.entries(pairs=algorithm.pairs), fields["features"])
    return Setup(model, algorithm, UNUSED_STEP_SIZE, **fields)


def _features(entries: tuple[Any, ...], matrix: Sequence[Row]) -> Features:
    """None stands for a zero that is left out."""
    rows = (tuple((i, x) for i, x in enumerate(row) if x is not None) for row in matrix)
    return Features(entries, tuple(rows), len(matrix[0]))


def with_rule(setup: Setup, rule: Rule) -> Setup:
    return replace(setup, algorithm=replace(setup.algorithm, rule=rule))


def scene_draws(algorithm: Algorithm, scene: Scene, rewards: Sequence[Number]) -> list[Draw]:
    draws = []
    for t, reward in enumerate(rewards):
        state, successor = scene.visited[t] or 0, scene.visited[t + 1]
        outcome = scene.states if successor is None else successor
        if not algorithm.pairs:  # The chain of states keeps the outcomes of its actions apart.
            outcome += scene.taken[t] * (scene.states + 1)
        entry = state * scene.actions + scene.taken[t] if algorithm.pairs else state
        next_pair = None
        if algorithm.looks_ahead and successor is not None:
            next_pair = successor * scene.actions + scene.taken[t + 1]
        draws.append(Draw(entry, outcome, next_pair, scene.pick, reward))
    return draws


def scene_target(
    algorithm: str,
    table: list[Row],
    scene: dict[str, Any],
    rewards: Row,
    discount: Number,
    alpha: Number = 1,
    **settings: Any,
) -> Row:
    """The row that an update leaves. With a step of 1, that is the rule's target."""
    chosen, where = CATALOGUE[algorithm], Scene(**scene)
    learner = ExactLearner(staged(chosen, where, discount, settings), table)
    window = [as_step(learner, draw) for draw in scene_draws(chosen, where, rewards)]
    return list(learner.table[learner.update(window, alpha)])


def on_chain(
    algorithm: str, states: int, chances: Row, rewards: Row, discount: Number, **settings: Any
) -> Setup:
    """A setup whose outcomes lead to each state and to the end, in turn."""
    law = list(map(Outcome, chances, rewards, cycle([*range(states), None])))
    chain = chain_of([law] * states, discount)
    return Setup(chain, CATALOGUE[algorithm], UNUSED_STEP_SIZE, **settings)

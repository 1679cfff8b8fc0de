"""A setup is held to the model that the user gave, by the names of its states and actions.

The run and its limit both come from a model that was cut down to what can be reached, and perhaps
turned into a chain. A slip there would move both alike, so this redoes it without the transforms.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, TypeAlias

from tdcheck.algorithms.setups import Setup
from tdcheck.theory.model import Model, Policy

Chances: TypeAlias = dict[Any, Fraction]
Facts: TypeAlias = dict[tuple[str, Any], Chances]
"""Laws over names, each under what it is the law of, and the name of its state or pair."""

START = "the start", None


def misfit(setup: Setup, given: Model, behaviour: Policy | None, state_action: bool) -> str:
    """Where the model of the limit, or the law that is sampled, is not the given one."""
    if setup.model.discount != given.discount or setup.dynamics.discount != given.discount:
        return "The run does not have the discount of the model that was given."
    if state_action:
        limit = sampled = _of_pairs(given)
    elif setup.algorithm.pairs:
        limit = sampled = _of_actions(given, behaviour)
    elif behaviour is None:
        limit = sampled = _of_states(given, given.policy)
    else:
        limit, sampled = _of_actions(given, behaviour), _of_states(given, behaviour)
    for found, right in zip(_in_force(setup), (limit, sampled), strict=True):
        for (what, name), law in found.items():
            if law != right.get((what, name)):
                place = "" if name is None else f" at {name!r}"
                return f"The run differs from the model that was given in {what}{place}."
    return ""


def _in_force(setup: Setup) -> Iterator[Facts]:
    """The model of the limit, and then what is sampled."""
    for model, ratios in (setup.model, None), (setup.dynamics, setup.ratios):
        if setup.algorithm.pairs or (setup.behaviour is not None and ratios is None):
            yield _of_actions(model, setup.behaviour)
        else:
            yield _of_states(model, model.policy, ratios)


def _of_actions(model: Model, behaviour: Policy | None) -> Facts:
    facts: Facts = {START: _law(zip(model.states, model.start, strict=True))}
    for x, state in enumerate(model.states):
        actions = dict(zip(model.actions[x], model.pairs(x), strict=True))
        facts["the policy", state] = {a: model.policy[e] for a, e in actions.items()}
        if behaviour is not None:
            facts["the behaviour", state] = {a: behaviour[e] for a, e in actions.items()}
    for name, law in zip(model.pair_names, model.outcomes, strict=True):
        facts["the outcomes", name] = _law(((r, _state(model, y)), p) for p, r, y in law)
    return facts


def _of_states(model: Model, acting: Policy, ratios: list[list[Fraction]] | None = None) -> Facts:
    """The law of the reward, the next state and π/b. A chain may bring its `ratios` along."""

    def steps(x: int) -> Iterator[tuple[Any, Fraction]]:
        for e in (e for e in model.pairs(x) if acting[e] != 0):
            own = model.policy[e] / acting[e]
            for i, (p, r, y) in enumerate(model.outcomes[e]):
                yield (r, _state(model, y), ratios[x][i] if ratios else own), acting[e] * p

    facts: Facts = {START: _law(zip(model.states, model.start, strict=True))}
    return facts | {("the outcomes", name): _law(steps(x)) for x, name in enumerate(model.states)}


def _of_pairs(model: Model) -> Facts:
    """As `_of_states` would have the chain whose states are the pairs."""
    names = [", ".join(pair) for pair in model.pair_names]

    def acts(x: int | None) -> list[tuple[str | None, Fraction]]:
        return [(names[e], model.policy[e]) for e in model.pairs(x)] or [(None, Fraction(1))]

    starts = ((pair, p * q) for x, p in enumerate(model.start) for pair, q in acts(x))
    facts: Facts = {START: _law(starts)}
    for name, law in zip(names, model.outcomes, strict=True):
        steps = (((r, pair, 1), p * q) for p, r, y in law for pair, q in acts(y))
        facts["the outcomes", name] = _law(steps)
    return facts


def _state(model: Model, state: int | None) -> str | None:
    return None if state is None else model.states[state]


def _law(chances: Iterable[tuple[Any, Fraction]]) -> Chances:
    law: Chances = {}
    for value, chance in chances:
        if chance != 0:
            law[value] = law[value] + chance if value in law else chance
    return law

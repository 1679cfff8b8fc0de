"""Optimal action values, by policy iteration. At discount 1 the best is over policies that end."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from tdcheck.theory.errors import LimitError, ModelError
from tdcheck.theory.exact.rationals import on_one_denominator
from tdcheck.theory.fixed_points.closed_forms import is_symbolic
from tdcheck.theory.fixed_points.values import SEARCH_STATES, confirmed, lookahead, values
from tdcheck.theory.model import Model, Outcome, Policy
from tdcheck.theory.operators.control import consistent, epsilon_greedy, optimality
from tdcheck.theory.termination import ending_choice, endless_state, ways_out


def optimal_values(model: Model) -> list[Fraction]:
    """Q*, by pair."""
    return confirmed(optimality, model, _policy_iteration(model, Fraction(0))[1])


def epsilon_greedy_values(model: Model, epsilon: Fraction) -> list[Fraction]:
    """Q of the best policy that takes a uniformly random action with probability ε."""
    return confirmed(epsilon_greedy(epsilon), model, _policy_iteration(model, epsilon)[1])


def consistent_values(model: Model) -> list[Fraction]:
    """The fixed point of the consistent operator, whose greatest value in each state is V*."""
    repeated = until_moved(model)
    V, _ = _policy_iteration(model, Fraction(0))
    return confirmed(consistent, model, lookahead(repeated, V))


def best_pairs(model: Model, Q: Sequence[Fraction]) -> list[list[int]]:
    """The pairs of each state that attain its greatest value."""
    whole, _ = on_one_denominator(Q)
    tops = (max(whole[e] for e in model.pairs(x)) for x in range(len(model.states)))
    return [[e for e in model.pairs(x) if whole[e] == top] for x, top in enumerate(tops)]


def optimal_policy(model: Model) -> Policy:
    """The first optimal action of each state; at discount 1, the one on a shortest way out."""
    try:
        best = best_pairs(model, optimal_values(model))
    except LimitError:
        raise LimitError(
            f"the optimal policy of {model.name} needs an exact solve, which is out of reach; "
            "`solve --for q-star --enclose` lists the actions that may be best, for a policy file"
        ) from None
    if model.discount != 1:
        return _policy(model, [pairs[0] for pairs in best], Fraction(0))
    ways = ways_out(model, (e for pairs in best for e in pairs))
    return _policy(model, list(ways.values()), Fraction(0))


def greedy_losses(model: Model, tables: NDArray[np.float64]) -> NDArray[np.float64]:
    """V* − V^greedy from the start, in floats, for each row of action values.

    Ties go to the first action. At discount 1 the loss is infinite if the episode may never end.
    """
    from tdcheck.theory.fixed_points.search import Choices

    choices = Choices.of(model)
    found = choices.best(np.array(first_choice(model)))
    V = np.array(_policy_iteration(model, Fraction(0))[0], float) if found is None else found[0]
    start = np.array(model.start, float)
    greedy = [choices.greedy(np.nan_to_num(table, nan=-np.inf)) for table in tables]
    distinct, which = np.unique(greedy, axis=0, return_inverse=True)
    losses = np.array([start @ V - choices.worth(choice, start) for choice in distinct])
    return np.asarray(np.maximum(losses, 0)[which.ravel()], float)


def until_moved(model: Model) -> Model:
    """The model in which an action repeats until the state changes, for `lookahead` alone.

    Its probabilities are expected discounted counts, and need not sum to 1.
    """

    def repeated(x: int, pair: int) -> tuple[Outcome, ...]:
        law = model.outcomes[pair]
        staying = [o.probability for o in law if o.next == x]
        if not staying:
            return law
        leaving = 1 - model.discount * sum(staying)
        if leaving == 0:
            state, action = model.pair_names[pair]
            raise ModelError(
                f"action {action!r} never leaves state {state!r}, so at discount 1 the consistent "
                "operator has no single finite fixed point; use a discount below 1"
            )
        return tuple(Outcome(p / leaving, r, None if y == x else y) for p, r, y in law)

    laws = (repeated(x, pair) for x in range(len(model.states)) for pair in model.pairs(x))
    return replace(model, outcomes=tuple(laws))


def first_choice(model: Model) -> list[int]:
    """One pair for each state, from which policy iteration can start."""
    if is_symbolic(model):
        raise ModelError("the best action depends on the symbols; give each symbol a number")
    return ending_choice(model) if model.discount == 1 else list(model.offsets[:-1])


def _policy_iteration(model: Model, epsilon: Fraction) -> tuple[list[Fraction], list[Fraction]]:
    """V and Q of the best ε-greedy policy.

    An action gives way only to a strictly better one. So a policy that ends is followed by one
    that does not only where a cycle has a positive mean reward.
    """
    choice = _searched(model, first_choice(model), epsilon)
    while True:
        acting = replace(model, policy=_policy(model, choice, epsilon))
        if model.discount == 1 and (state := endless_state(acting)) is not None:
            raise ModelError(
                f"at discount 1 the optimal values are infinite: from state "
                f"{model.states[state]!r} a cycle earns reward for ever; use a discount below 1"
            )
        V = values(acting)
        Q = lookahead(model, V)
        best = best_pairs(model, Q)
        improved = [e if e in pairs else pairs[0] for e, pairs in zip(choice, best, strict=True)]
        if improved == choice:
            return V, Q
        choice = improved


def _searched(model: Model, choice: list[int], epsilon: Fraction) -> list[int]:
    if len(model.states) > SEARCH_STATES and not model.is_chain:
        from tdcheck.theory.fixed_points.search import Choices

        with suppress(LimitError):
            if found := Choices.of(model).exploring(epsilon).best(np.array(choice)):
                return [int(pair) for pair in found[1]]
    return choice


def _policy(model: Model, choice: Sequence[int], epsilon: Fraction) -> Policy:
    shares = [share for names in model.actions for share in [epsilon / len(names)] * len(names)]
    for pair in choice:
        shares[pair] += 1 - epsilon
    return tuple(shares)

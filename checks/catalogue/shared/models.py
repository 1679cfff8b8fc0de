"""Small models that several claims use, and ways to build more."""

from collections.abc import Sequence
from fractions import Fraction as F

from tdcheck.theory.model import Model, Outcome, chain_of, model_of
from tdcheck.theory.rewards import Normal

HALF = F(1, 2)
STANDARD = Normal(F(0), F(1))
PAIR = chain_of(
    [
        [Outcome(HALF, F(1), 0), Outcome(HALF, F(0), 1)],
        [Outcome(F(1, 4), F(-1), 0), Outcome(F(3, 4), F(1), None)],
    ],
    HALF,
    name="two states",
)
SKEWED = chain_of(
    [[Outcome(F(1, 3), F(3), 0), Outcome(F(2, 3), F(0), 0)]], HALF, name="a skewed loop"
)
BITS = chain_of([[Outcome(HALF, F(0), 0), Outcome(HALF, F(1), 0)]], HALF, name="binary digits")
"""Its return is uniform on [0, 2]."""
LADDER = chain_of(
    [
        [Outcome(F(2, 3), HALF, 1), Outcome(F(1, 3), F(0), 2)],
        [Outcome(F(3, 4), HALF, 2), Outcome(F(1, 4), F(0), None)],
        [Outcome(HALF, HALF, None), Outcome(HALF, F(0), None)],
    ],
    F(1),
    name="a ladder",
)
LINGERING = Model(
    states=("x", "y"),
    actions=(("wait", "go"), ("wait", "go")),
    outcomes=(
        (Outcome(F(3, 4), F(-1, 2), 0), Outcome(F(1, 4), F(0), 1)),
        (Outcome(F(1, 4), F(0), 0), Outcome(F(3, 4), F(1), 1)),
        (Outcome(HALF, F(-1), 1), Outcome(HALF, F(0), 0)),
        (Outcome(F(2, 3), F(1), None), Outcome(F(1, 3), F(0), 0)),
    ),
    discount=HALF,
    start=(HALF, HALF),
    policy=(F(1, 4), F(3, 4), F(2, 3), F(1, 3)),
    name="two states with two actions",
)


def signs(states: int = 1, bias: F = F(0)) -> Model:
    """Each state ends at once, with the reward bias ± 1."""
    law = [Outcome(HALF, bias - 1, None), Outcome(HALF, bias + 1, None)]
    return chain_of([law] * states, F(0), name="signs")


def noisy_loop(gamma: F) -> Model:
    """One state that stays, with the rewards ±1: A = 1 − γ, the value is 0 and the noise is 1."""
    return chain_of([[Outcome(HALF, F(-1), 0), Outcome(HALF, F(1), 0)]], gamma, name="a loop")


def surely(reward: F, successor: int | None) -> list[Outcome]:
    return [Outcome(F(1), reward, successor)]


def loops(rewards: Sequence[F], discount: F) -> Model:
    """One state, with an action for each reward that stays there, and the uniform policy."""
    return model_of([[surely(reward, 0) for reward in rewards]], discount, name="loops")

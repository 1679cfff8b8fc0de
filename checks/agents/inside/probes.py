"""The false worlds that take the place of an environment's dynamics. They keep its spaces."""

from __future__ import annotations

import copy
import itertools
import multiprocessing
import os
from typing import Any

import numpy as np
from gymnasium import spaces

from . import journal

LONGEST, STRETCHED = 12, 190
"""A script that counts episodes may need some long ones to get through its warm-up."""
ENDINGS = ((True, False), (False, True), (True, False), (False, True), (True, True))
"""Terminated and truncated, for the episodes in turn."""
Response = tuple[Any, float, bool, bool]
"""An observation, a reward, terminated and truncated."""
_count = itertools.count()


def is_finite(space: Any) -> bool:
    if isinstance(space, spaces.Tuple):
        return all(map(is_finite, space.spaces))
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete)


def draw(space: Any, random: Any) -> Any:
    """A new observation. Real numbers stay near 0, so that values and errors are small."""
    if isinstance(space, spaces.Dict):
        return {name: draw(part, random) for name, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(draw(part, random) for part in space.spaces)
    if isinstance(space, spaces.Discrete):
        return int(space.start + random.integers(space.n))
    if not isinstance(space, spaces.Box):
        space = copy.deepcopy(space)
        space.seed(int(random.integers(2**31)))
        return space.sample()
    if np.dtype(space.dtype).kind != "f":
        low, high = int(space.low.max()), int(space.high.min())
        brightest = random.integers((low + high + 1) // 2, high + 1)
        return random.integers(low, brightest, space.shape, space.dtype, endpoint=True)
    centre = np.minimum(np.maximum(space.low, 0), space.high)
    lowest, highest = np.maximum(space.low, centre - 1), np.minimum(space.high, centre + 1)
    return (lowest + (highest - lowest) * random.random(space.shape)).astype(space.dtype)


def really(env: Any, method: str, *args: Any, **options: Any) -> Any:
    """Call the environment's own method, without drawing anything."""
    mode, env.render_mode = env.render_mode, None
    try:
        return getattr(type(env), method)(env, *args, **options)
    finally:
        env.render_mode = mode


def small_reward(random: Any) -> float:
    """Exact in single precision, and small enough for the quadratic part of Huber's loss."""
    return float(np.float32(random.uniform(0.02, 0.5) * (1 if random.random() < 0.5 else -1)))


class Fresh:
    """Every observation and reward is new, so a row of a batch names its transition."""

    def __init__(self, env: Any, random: Any) -> None:
        self.env, self.random = env, random
        self.endings = itertools.cycle(ENDINGS)
        self.left = 0

    def reset(self) -> Any:
        self.left = int(self.random.integers(2, LONGEST + 1))
        self.ending = next(self.endings)
        waiting = journal.settings().get("stretched") and not os.path.exists(
            journal.path("learning")
        )
        if waiting and self.random.random() < 0.5:
            self.left = STRETCHED
        return self.observe()

    def step(self, action: Any) -> Response:
        return self.observe(), self.reward(), *self.flags()

    def observe(self) -> Any:
        return draw(self.env.observation_space, self.random)

    def reward(self) -> float:
        """Now and then 0, to land on an atom, or large, to land beyond the support."""
        chance = self.random.random()
        if chance < 0.03:
            return 0.0
        return small_reward(self.random) * (16 if chance < 0.06 else 1)

    def flags(self) -> tuple[bool, bool]:
        self.left -= 1
        if self.left > 0:
            return False, False
        ending = self.ending
        self.left, self.ending = 3, (True, False)  # For a script that ignores the time limit.
        return ending


class Pooled(Fresh):
    """A few observations recur, so that a table over their bins fills up."""

    def __init__(self, env: Any, random: Any) -> None:
        super().__init__(env, random)
        self.pool = [draw(env.observation_space, random) for _ in range(12)]

    def observe(self) -> Any:
        return copy.deepcopy(self.pool[self.random.integers(len(self.pool))])

    def reward(self) -> float:
        return small_reward(self.random)


class Real(Fresh):
    """The real transitions from a few starts, with fresh rewards and short episodes.

    An episode that is to terminate jumps to a state in which real episodes do, because a loop with
    no mask relies on those.
    """

    def __init__(self, env: Any, random: Any) -> None:
        super().__init__(env, random)
        table = getattr(env, "P", None)
        rows = table.values() if isinstance(table, dict) else ()
        outcomes = (o for row in rows for listed in row.values() for o in listed)
        self.terminals = sorted({int(o[1]) for o in outcomes if len(o) == 4 and o[3]})
        self.listed = bool(self.terminals)

    def observe(self) -> Any:
        observation, self.info = really(self.env, "reset", seed=int(self.random.integers(8)))
        self.env.np_random = self.random
        return observation

    def step(self, action: Any) -> Response:
        observation, _, ended, cut, self.info = really(self.env, "step", action)
        terminated, truncated = self.flags()
        if ended and not self.listed and isinstance(observation, int | np.integer):
            self.terminals = sorted({*self.terminals, int(observation)})
        if terminated and not ended and self.terminals:
            observation = self.terminals[self.random.integers(len(self.terminals))]
        elif terminated and not ended:
            terminated, truncated, self.left = False, False, 100  # Let it find a real end.
            self.ending = (False, True)
        flags = bool(terminated or ended), bool(truncated or cut)
        return observation, small_reward(self.random), *flags


class Fixed:
    """For a network on few states: each state has one outcome, and so names its transition.

    Only in episodes of one step does the reward depend on the action, which shows a wrong one.
    """

    def __init__(self, env: Any, random: Any, states: list[Any]) -> None:
        self.random, self.states = random, states
        shared = np.random.default_rng(journal.settings()["seed"])
        lengths = (6, 4, 2, 1, 1) if len(states) >= 15 else (2, 2, 1, 1)
        self.starts = [0, *itertools.accumulate(lengths)][:-1]
        self.outcomes = [(i + 1, False, False) for i in range(sum(lengths))]
        endings = [(-1, True, False), (1, False, True), (-1, True, True)] + [(-1, True, False)] * 2
        for start, length, ending in zip(self.starts, lengths, endings, strict=False):
            self.outcomes[start + length - 1] = ending
        self.single = {start for start, n in zip(self.starts, lengths, strict=True) if n == 1}
        self.rewards = [[small_reward(shared) for _ in range(32)] for _ in self.outcomes]
        self.at = 0

    def reset(self) -> Any:
        self.at = self.starts[self.random.integers(len(self.starts))]
        return copy.deepcopy(self.states[self.at])

    def step(self, action: Any) -> Response:
        column = int(np.sum(action)) % 32 if self.at in self.single else 0
        reward = self.rewards[self.at][column]
        self.at, terminated, truncated = self.outcomes[self.at]
        return copy.deepcopy(self.states[self.at]), reward, terminated, truncated


def _some_states(space: Any) -> list[Any]:
    shared = np.random.default_rng(journal.settings()["seed"])
    drawn = (draw(space, shared) for _ in range(400))
    return list({repr(state): state for state in drawn}.values())[:15]


def world_for(env: Any) -> Any:
    """The world that suits the space, and whether the script has loaded PyTorch."""
    worker = multiprocessing.current_process()._identity
    random = np.random.default_rng([journal.settings()["seed"], next(_count), len(worker), *worker])
    networks = os.path.exists(journal.path("torch"))
    if not is_finite(env.observation_space):
        return Fresh(env, random) if networks else Pooled(env, random)
    states = _some_states(env.observation_space)
    return Fixed(env, random, states) if networks and len(states) >= 7 else Real(env, random)

"""Puts a probe into each environment, and logs it as the outermost single wrapper shows it.

So wrappers that change observations or rewards are followed, and vector wrappers, which reset by
themselves, lie above the log.
"""

from __future__ import annotations

import functools
import os
import time
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from . import journal, observations, probes, twins
from .journal import Step
from .startup import bypass, name_instances, wrap_methods

ATTRIBUTE = "_tdcheck_probe"


class Info(dict[str, Any]):
    """Notes whether the script reads an action mask, which changes what a maximum means."""

    def __getitem__(self, key: str) -> Any:
        if key == "action_mask":
            journal.note("masked")
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class Probe:
    def __init__(self, env: Any) -> None:
        self.env = env
        self.world: Any = None
        self.info: dict[str, Any] = {}
        self.owner = (0, 0)
        self.depth = self.steps = 0
        self.pending: list[Step] = []
        """What the probe has done during the present call of the outermost wrapper."""

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        twins.settle()
        if self.owner != (os.getpid(), id(self)):  # It is new, or a copy.
            self._begin()
        observation = self.world.reset()
        self._log(Step(time.monotonic_ns(), 0, [observation], None, 0.0, False, False))
        return observation, self._info()

    def step(self, action: Any) -> tuple[Any, ...]:
        twins.settle()
        if self.owner != (os.getpid(), id(self)):
            self._begin()
            self.world.reset()
        observation, reward, terminated, truncated = self.world.step(action)
        now = time.monotonic_ns()
        reward = twins.split(now, reward)
        self._log(Step(now, 0, [observation], _plain(action), reward, terminated, truncated))
        self.steps += 1
        if self.steps % 2000 == 0:
            journal.progress(0, f"{self.steps:,} steps")
        return observation, reward, terminated, truncated, self._info()

    def render(self) -> Any:
        frames = {"rgb_array": np.zeros((16, 16, 3), np.uint8), "ansi": ""}
        return frames.get(self.env.render_mode)

    def _info(self) -> Info:
        return Info(getattr(self.world, "info", self.info))

    def _begin(self) -> None:
        with suppress(Exception):  # One real step sets what a script may read beside the results.
            self.info = probes.really(self.env, "reset", seed=0)[1]
            action = probes.draw(self.env.action_space, np.random.default_rng(0))
            self.info = self.info | probes.really(self.env, "step", action)[4]
        self.owner, self.world = (os.getpid(), id(self)), probes.world_for(self.env)
        self.file = f"env-{self.world.random.integers(2**62):019}-{os.getpid()}"
        space = self.env.action_space
        discrete = isinstance(space, spaces.Discrete)
        size = int(np.prod(space.shape or ()))
        fixed = isinstance(self.world, probes.Fixed)
        journal.write(self.file, journal.World(int(space.n) if discrete else 0, size, fixed))

    def _log(self, step: Step) -> None:
        self.pending.append(step)
        if not self.depth:
            self._flush()

    def through(self, method: Any, wrapper: Any, args: Any, options: Any) -> Any:
        """Call a wrapper's `step` or `reset`, and let what it returns replace what lay beneath."""
        start = len(self.pending)
        self.depth += 1
        try:
            result = method(wrapper, *args, **options)
            if isinstance(result, tuple) and len(self.pending) > start:
                self.pending[start:] = _as_shown(self.pending[start:], result, args)
            return result
        finally:
            self.depth -= 1
            if not self.depth:
                self._flush()

    def _flush(self) -> None:
        steps, self.pending = self.pending, []
        for step in steps:
            twins.saw_reward(step.reward)
            key, forms = observations.describe(step.forms[0], self.env.observation_space)
            if not twins.is_twin():
                journal.write(self.file, step._replace(key=key, forms=forms))


def _plain(action: Any) -> Any:
    if hasattr(action, "detach"):
        action = action.detach().cpu()
    return tuple(x for leaf in observations.leaves(action) for x in leaf.ravel().tolist())


def _as_shown(beneath: list[Step], result: tuple[Any, ...], args: Any) -> list[Step]:
    last = beneath[-1]._replace(forms=[result[0]])
    if len(result) == 2:  # A reset, which may have taken steps of its own.
        return [last._replace(action=None, reward=0.0, terminated=False, truncated=False)]
    if any(step.action is None for step in beneath):  # A wrapper that resets by itself.
        return [*beneath[:-1], last]
    # A time limit stays one, even if a wrapper calls it a termination.
    terminated = last.terminated or (bool(result[2]) and not last.truncated)
    truncated = last.truncated or (len(result) == 5 and bool(result[3]))
    action = _plain(args[0]) if args else last.action
    reward = float(np.sum(result[1]))
    return [last._replace(action=action, reward=reward, terminated=terminated, truncated=truncated)]


def _around(method: Any, wrapper: Any, args: Any, options: Any) -> Any:
    probe = getattr(wrapper.unwrapped, ATTRIBUTE, None)
    if probe is None:
        return method(wrapper, *args, **options)
    return probe.through(method, wrapper, args, options)


def install(gymnasium: Any) -> None:
    registration = gymnasium.envs.registration
    real_make = registration.make

    @functools.wraps(real_make)
    def make(*args: Any, **options: Any) -> Any:
        env = real_make(*args, **options)
        core = env.unwrapped
        if not hasattr(core, ATTRIBUTE):
            probe = Probe(core)
            vars(core).update(step=probe.step, reset=probe.reset, render=probe.render)
            setattr(core, ATTRIBUTE, probe)
            journal.note("environment", getattr(core.spec, "id", type(core).__name__))
        return env

    gymnasium.make = gymnasium.envs.make = registration.make = make
    wrap_methods(
        gymnasium.Wrapper, lambda k: [n for n in ("step", "reset") if n in vars(k)], _around
    )
    if hasattr(registration, "make_vec"):
        gymnasium.make_vec = registration.make_vec = _with_single_envs(registration.make_vec)
    if hasattr(gymnasium.vector, "AutoresetMode"):
        from gymnasium.wrappers import vector

        name_instances(gymnasium.vector.VectorWrapper)
        bypass(vector.NormalizeObservation, "observations")
        bypass(vector.NormalizeReward, "step", lambda self, actions: self.env.step(actions))


def _with_single_envs(make_vec: Any) -> Any:
    """An environment's own vector form has no single ones to probe, so it is not used."""

    @functools.wraps(make_vec)
    def make(
        id: Any, num_envs: int = 1, vectorization_mode: Any = None, *args: Any, **options: Any
    ) -> Any:
        if getattr(vectorization_mode, "value", vectorization_mode) != "async":
            vectorization_mode = "sync"
        return make_vec(id, num_envs, vectorization_mode, *args, **options)

    return make

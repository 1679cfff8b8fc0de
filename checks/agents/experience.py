"""What the probes did, as arrays with an entry for each step. Observations are numbered."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from tdcheck.checks.agents.inside.journal import BLANK, UNKNOWN, Step, World
from tdcheck.checks.agents.inside.observations import LARGEST
from tdcheck.checks.agents.records import Transition

Array: TypeAlias = Any
NO_STEP, AMBIGUOUS = -1, -2


@dataclass(frozen=True)
class Experience:
    """The steps of one environment stand together, in order."""

    world: World
    keys: Array
    """The key of each observation, sorted. The first two are `UNKNOWN` and `BLANK`."""
    forms: dict[int, tuple[int, bytes]]
    environment: Array
    episode: Array
    number: Array
    """Its place in the episode, from 0."""
    time: Array
    source: Array
    successor: Array
    restart: Array
    """The first observation of the next episode, or 0."""
    action: Array
    reward: Array
    terminated: Array
    truncated: Array
    left: Array
    """How many steps follow in the episode."""

    def __len__(self) -> int:
        return len(self.time)

    def numbered(self, keys: Array) -> Array:
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, UNKNOWN)

    def observation(self, number: int) -> list[float]:
        size, form = self.forms[int(self.keys[number])]
        return np.frombuffer(form, np.float32).tolist() if size <= LARGEST else []

    @cached_property
    def _only_step(self) -> Array:
        steps = np.full(len(self.keys), NO_STEP)
        steps[self.source] = np.arange(len(self))
        steps[np.bincount(self.source, minlength=len(steps)) > 1] = AMBIGUOUS
        return steps

    @cached_property
    def _visits(self) -> dict[tuple[int, int], tuple[Array, Array]]:
        """Steps and their times by state and action, or action −1 for any, if they end alike."""
        visits = defaultdict(list)
        for step in np.argsort(self.time):
            for action in -1, int(self.action[step, 0]):
                visits[int(self.source[step]), action].append(step)
        alike = {key: np.array(s) for key, s in visits.items() if np.ptp(self.reward[s]) == 0}
        return {key: (steps, self.time[steps]) for key, steps in alike.items()}

    def steps_from(self, observations: Array, actions: Array, time: int) -> Array:
        """The step that each row stands for in an update at `time`."""
        steps = self._only_step[observations]
        if not self.world.fixed:
            return steps
        for i in np.flatnonzero(steps != NO_STEP):
            state, steps[i] = int(observations[i]), AMBIGUOUS
            for action in int(actions[i]), -1:
                visits, times = self._visits.get((state, action), ((), ()))
                if count := np.searchsorted(times, time):
                    steps[i] = visits[count - 1]
                    break
        last = steps + self.left[steps]  # The rest of an episode must be known.
        return np.where((steps < 0) | (self.terminated | self.truncated)[last], steps, AMBIGUOUS)

    def newest(self, time: int) -> Array:
        """For each environment, its last step before `time`."""
        spans = pairwise(self.edges)
        return np.array([a + np.searchsorted(self.time[a:b], time) - 1 for a, b in spans])

    @cached_property
    def edges(self) -> Array:
        """Where the steps of each environment begin, and those of the last one end."""
        return np.searchsorted(self.environment, np.arange(self.environment.max() + 2))

    def transition(self, step: int) -> Transition:
        return Transition(
            environment=self.environment[step] + 1,
            episode=self.episode[step] + 1,
            step=self.number[step] + 1,
            observation=self.observation(self.source[step])[:8],
            action=self.action[step, :8].tolist(),
            reward=self.reward[step],
            terminated=self.terminated[step],
            truncated=self.truncated[step],
        )


def _episodes(entries: list[Step]) -> list[tuple[int, list[Step]]]:
    """The key of each first observation, with the steps from it."""
    episodes: list[tuple[int, list[Step]]] = [(UNKNOWN, [])]
    for entry in entries:
        if entry.action is not None:
            episodes[-1][1].append(entry)
        if entry.action is None or entry.terminated:
            episodes.append((entry.key, []))
    return [(key, steps) for key, steps in episodes if steps] + [(episodes[-1][0], [])]


def gather(files: list[list[Any]]) -> Experience | None:
    """None if no step was taken. Of environments with unlike actions, the busiest kind is kept."""
    stepped = [f for f in files if any(entry.action is not None for entry in f[1:])]
    if not stepped:
        return None
    world = max(stepped, key=len)[0]
    kept = [file[1:] for file in stepped if file[0] == world]
    table = []
    for environment, entries in enumerate(kept):
        episodes = _episodes(entries)
        for episode, (source, steps) in enumerate(episodes[:-1]):
            restart = episodes[episode + 1][0]
            for number, step in enumerate(steps):
                place = environment, episode, number, step.time, source, step.key, restart
                action = (*step.action, *[0] * world.action_size)[: world.action_size]
                outcome = step.reward, step.terminated, step.truncated, len(steps) - number - 1
                table.append((*place, action, *outcome))
                source = step.key
    forms = {entry.key: entry.forms[0] for entries in kept for entry in entries}
    keys = np.array(sorted([UNKNOWN, BLANK, *forms]))
    columns = [np.array(column) for column in zip(*table, strict=True)]
    columns[4:7] = [np.searchsorted(keys, column) for column in columns[4:7]]
    return Experience(world, keys, forms, *columns)

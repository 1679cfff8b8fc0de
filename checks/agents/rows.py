"""Rows: each is one prediction in one update, with all that its target could have been made of."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from tdcheck.checks.agents.experience import Array, Experience
from tdcheck.checks.agents.inside.journal import Output

EPS = 2.0**-23
"""The spacing of single-precision floats at 1."""
WINDOW = 15
"""The longest return that is followed. Column k of a row holds what was seen k + 1 steps later."""
RESTART, OWN = WINDOW, WINDOW + 1
"""The columns of the next episode's first observation, and of the row's own."""
Kind: TypeAlias = Literal["state", "action", "critic", "law"]
"""What a head gives: V(s), Q(s, ·), Q(s, a) for a given action, or a distribution for each."""


class Source(NamedTuple):
    """Values that a target may bootstrap from."""

    role: Literal["online", "twin", "target"]
    """The network that is trained here, another trained one, or one that is not trained."""
    which: int
    slot: int
    when: Literal["now", "rollout", "detached"] = "now"
    """The latest values, those of the first update after the step, or the latest with no graph."""


@dataclass(frozen=True)
class Rows:
    experience: Experience
    kind: Kind
    bank: Array
    """Every output that may have been bootstrapped from. The last is unknown, and all NaN."""
    each: dict[str, Array]
    """Arrays with an entry for each row, which are also its attributes:

    step, update   what it stands for, and when
    column         the action or critic that was trained
    prediction     what the head gave there
    target         y, as the derivatives imply it; NaN where Huber's loss is linear
    slack          how far y may be off, beyond the rounding of the target itself
    gradient       of the loss in the prediction
    age, rollout   how many steps had followed, at this update and at the first after the step
    """
    seen: dict[Source, Array]
    """For each row and column, an index into the bank."""
    terms: dict[str, Array] = field(default_factory=dict)
    """Other numbers for each row: log-probabilities, or a script's ε."""
    tabular: bool = False
    outputs: list[Output] = field(default_factory=list)
    """Those of a network that make up the bank."""

    def __len__(self) -> int:
        return len(self.each["step"])

    def __getattr__(self, name: str) -> Array:
        if name == "each" or name not in self.each:
            raise AttributeError(name)
        return self.each[name]

    def take(self, chosen: Array) -> Self:
        tables = (f.name for f in fields(self) if isinstance(getattr(self, f.name), dict))
        parts = {n: {key: a[chosen] for key, a in getattr(self, n).items()} for n in tables}
        return replace(self, **parts)  # type: ignore[arg-type]

    def adding(self, **arrays: Array) -> Self:
        return replace(self, each=self.each | arrays)

    def where(self, i: int) -> dict[str, Any]:
        """The fields of a witness that place it at a row."""
        return {"update": self.update[i], "transitions": [self.experience.transition(self.step[i])]}

    def look(self, source: Source, column: Array) -> Array:
        return self.bank[self.seen[source][np.arange(len(self)), column]].astype(float)

    @property
    def left(self) -> Array:
        return self.experience.left[self.step]

    def later(self, k: Array) -> Array:
        """The step k after each row's, or the last of its episode."""
        return self.step + np.minimum(k, self.left)

    def targets_at(self, steps: Array) -> Array:
        """The target that each of these steps was given, in the update nearest to each row's."""
        span = self.update.max() + 1
        known = np.flatnonzero(np.isfinite(self.target))
        known = known[np.argsort(self.step[known] * span + self.update[known])]
        if not len(known):
            return np.full(len(self), np.nan)
        places, wanted = self.step[known] * span + self.update[known], steps * span + self.update
        at = np.searchsorted(places, wanted)
        pair = known[np.clip([at, at - 1], 0, len(known) - 1)]
        distance = np.where(self.step[pair] == steps, abs(self.update[pair] - self.update), np.inf)
        nearest = pair[distance.argmin(0), np.arange(len(self))]
        return np.where(self.step[nearest] == steps, self.target[nearest], np.nan)


def windows(experience: Experience, steps: Array) -> Array:
    """The observation in each column, or 0."""
    ahead, left = np.arange(WINDOW), experience.left[steps, None]
    later = experience.successor[steps[:, None] + np.minimum(ahead, left)] * (ahead <= left)
    return np.column_stack([later, experience.restart[steps], experience.source[steps]])

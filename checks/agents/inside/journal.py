"""The record of a run: files that the script's processes append to, and tdcheck reads.

An observation is named by its key, a hash. The key 0 stands for a row that is no observation.
"""

from __future__ import annotations

import functools
import json
import os
import pickle
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

VARIABLE = "TDCHECK_WATCH"
UNKNOWN, BLANK = 0, 1
"""The keys of a row that was not recognised, and of a row of zeros."""
Site = tuple[str, int, int]
"""One output of one network: the method, slot and network of an `Output`."""
Origin = tuple[str, int]
"""What a number may be computed from: a "draw" or a "network", by its number, or `STATE`."""
Labels = dict[Origin, Any]
"""For each origin, which sample of the draw or which observation's key; 0 for none."""
STATE: Origin = ("state", 0)
MIXED = -1
"""The label of a number that comes from several, or from one that could not be told."""
FOLLOWED = 24
"""The backward passes of a critic through which origins are followed, which is slow."""


class World(NamedTuple):
    """The first entry of an environment's file."""

    actions: int
    """How many there are, or 0 if they are not discrete."""
    action_size: int
    fixed: bool
    """Whether states recur, each with its own fixed outcome."""

    def is_action(self, width: int) -> bool:
        """Whether so many numbers may be an action, or its one-hot code."""
        return width > 0 and width in (self.action_size, self.actions)


class Step(NamedTuple):
    """What a step returned to the script, or a reset if `action` is None."""

    time: int
    key: int
    forms: list[Any]
    """The shapes in which a network may meet the observation."""
    action: Any
    reward: float
    terminated: bool
    truncated: bool


class Output(NamedTuple):
    """What a network returned for some observations, with one row for each."""

    method: str
    slot: int
    """Its place among the tensors that the method returned."""
    network: int
    keys: Any
    values: Any
    actions: Any
    """The actions that went in with the observations, if any."""
    with_graph: bool
    ours: bool
    """Whether the recorder asked for it, and not the script."""
    origins: Labels
    """By row, those of the actions, or else of a single column. Empty if they were not followed."""

    @property
    def site(self) -> Site:
        return self.method, self.slot, self.network

    @property
    def name(self) -> str:
        return f"{self.method}[{self.slot}]"


class Gradient(NamedTuple):
    """The derivatives of a loss with respect to an `Output`."""

    output: Output
    first: Any
    second: Any
    """The Hessian times `direction`."""
    direction: Any
    behind: set[Site]
    """The outputs between this one and the loss."""
    line: str
    square: bool
    """Whether the way to the loss leads through a tensor with two axes as long as the batch."""


class Coupling(NamedTuple):
    """The other trained rows on which one row's gradient depends."""

    key: int
    others: list[tuple[int, float]]
    """The key of each, and the gradient that it got."""
    with_policy: bool
    """Whether the gradient of a state's value depends on the logarithms of a policy."""


@dataclass
class Update:
    """A backward pass, and what the networks returned since the one before."""

    time: int = 0
    outputs: list[Output] = field(default_factory=list)
    gradients: dict[Site, list[Gradient]] = field(default_factory=dict)
    couplings: dict[Site, Coupling] = field(default_factory=dict)
    weights: dict[int, list[Any]] = field(default_factory=dict)
    """For each network that ran, the first numbers of each parameter."""
    slopes: dict[str, float] = field(default_factory=dict)
    """The mean gradient of outputs in which the loss is linear."""
    vectors: dict[str, tuple[Any, Labels]] = field(default_factory=dict)
    """Tensors with a number for each row, and their origins. Some may be log-probabilities."""
    actors: dict[int, list[Any]] = field(default_factory=dict)
    """The same numbers as in `weights`, for the networks that critics get their actions from."""
    trained_actors: set[int] = field(default_factory=set)
    """Those of them that a loss has been seen to train through a critic."""
    batches: dict[bytes, bool] = field(default_factory=dict)
    """The keys of each batch that a network got with no actions, and whether it kept a graph."""
    factors: list[float] = field(default_factory=list)
    """The single numbers that multiply parts of the loss, among which may be SAC's α."""


class Change(NamedTuple):
    """What the script did to one table between a step and its next call of the environment."""

    time: int
    table: str
    start: Any
    """The table before the step: whole at first, then the cells that differ from the last time."""
    cells: dict[tuple[Any, ...], tuple[float, float]]
    """For each cell that changed, its new value and the derivative of that in the reward."""
    spacing: float
    scalars: dict[str, float]
    line: str


@functools.cache
def settings() -> dict[str, Any]:
    return dict(json.loads(os.environ[VARIABLE]))


def path(name: str) -> str:
    return os.path.join(settings()["journal"], name)


@functools.cache
def _descriptor(name: str) -> int:
    return os.open(path(name), os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def write(name: str, entry: Any = None) -> None:
    """Append in one piece, since several processes may share a file."""
    os.write(_descriptor(name), pickle.dumps(entry, protocol=4))


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """This module has one name in the script's processes, and another in tdcheck's."""
        return super().find_class(__name__ if module.endswith(".journal") else module, name)


def read(file: Any) -> Iterator[Any]:
    """The entries from a binary file's position on. It stops before one that is half written."""
    while True:
        start = file.tell()
        try:
            yield _Reader(file).load()
        except (EOFError, pickle.UnpicklingError):
            file.seek(start)
            return


@functools.cache
def note(topic: str, value: Any = None) -> None:
    write("notes", (topic, value))


def progress(share: float, doing: str) -> None:
    write("progress", (doing, share))


def finish() -> NoReturn:
    """Enough has been seen. Wait to be killed, so that the script's own ending does not run."""
    write("finished")
    while True:
        time.sleep(60)

"""Recognises the probes' observations in the inputs of a network."""

from __future__ import annotations

import functools
import hashlib
import math
import posix
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import journal
from .journal import BLANK, UNKNOWN, Step, World

LARGEST = 1024
"""A larger observation is an image, known by sums that transposing it does not change."""
BUCKET = 1e-4
Shape = tuple[int, ...]


def leaves(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        value = tuple(value.values())
    if isinstance(value, tuple):
        return [leaf for part in value for leaf in leaves(part)]
    return [np.asarray(value)]


def _single(numbers: Any) -> bytes:
    return bytes((numbers.astype(np.float32) + np.float32(0)).tobytes())  # −0 becomes 0.


def signature(row: Any) -> bytes:
    if row.size <= LARGEST:
        return _single(row)
    levels = row.astype(np.float32).ravel()
    levels = np.rint(levels * 255 if levels.max() <= 1 else levels).astype(np.float64)
    return np.array([levels.sum(), levels @ levels]).tobytes()


def describe(observation: Any, space: Any) -> tuple[int, list[tuple[int, bytes]]]:
    """The key, and the size and signature of the whole, its large parts and its one-hot form."""
    parts = [leaf.ravel() for leaf in leaves(observation) if leaf.dtype.kind in "biuf"]
    forms = [np.concatenate(parts or [np.zeros(1)])]
    if len(parts) > 1:
        forms += [part for part in parts if part.size > 1 and part.dtype.kind == "f"]
        forms += [part for part in parts if part.size > LARGEST]
    counts = [getattr(part, "n", 0) for part in getattr(space, "spaces", [space])]
    if (
        forms[0].dtype.kind in "iu"
        and len(counts) == forms[0].size
        and all(np.size(n) == 1 and n for n in counts)
    ):
        forms.append(
            np.concatenate([np.arange(n) == i for n, i in zip(counts, forms[0], strict=True)])
        )
    signed = [(form.size, signature(form)) for form in forms]
    digest = hashlib.blake2b(signed[0][1], digest_size=7).digest()
    return int.from_bytes(digest, "big") + 2, signed


class Sighting(NamedTuple):
    """Observations in an array."""

    keys: Any
    lead: Shape
    """The axes that count the rows."""
    columns: slice
    actions: Any
    """The rest of each row, if that is as wide as an action."""
    acted: Any = None
    """The origins of those actions, by row."""


@functools.lru_cache(maxsize=1024)
def _layouts(shape: Shape, sizes: tuple[int, ...], world: World) -> list[tuple[Shape, int]]:
    """The leading axes and the size of an observation, for each way to read a shape."""
    found = []
    for axis in range(len(shape) + 1):
        width = math.prod(shape[axis:])
        for size in sizes:
            with_action = world.is_action(width - size)
            stacked = 1 < size <= LARGEST and width in range(size, 9 * size, size)
            if width == size or (axis == len(shape) - 1 and (with_action or stacked)):
                found.append((shape[:axis], size))
    return sorted(found, key=lambda layout: (-layout[1], -len(layout[0])))


class Index:
    """Every observation so far, from the files of all the probes."""

    def __init__(self) -> None:
        self.files: dict[str, Any] = {}
        self.keys: dict[int, dict[bytes, int]] = defaultdict(dict)
        """By size and signature."""
        self.born: dict[int, int] = {}
        self.latest: dict[str, Step] = {}
        self.finals: dict[int, tuple[int, bytes]] = {}
        """For an observation from which a step met a time limit, the form of the last one."""
        self.world = World(0, 0, False)
        self.scaling = Scaling(self)
        self.recent: dict[tuple[Any, ...], Sighting | None] = {}
        """What was found since the last refresh. A network hands one input down many methods."""

    def refresh(self) -> None:
        self.recent.clear()
        for name in posix.listdir(journal.path("")):
            if name.startswith("env-") and name not in self.files:
                self.files[name] = open(journal.path(name), "rb")  # noqa: SIM115
        for name, file in self.files.items():
            for entry in journal.read(file):
                if isinstance(entry, World):
                    self.world = entry
                    continue
                for size, form in entry.forms:
                    self.keys[size][form] = entry.key
                self.born[entry.key] = entry.time
                if entry.truncated and not entry.terminated and name in self.latest:
                    self.finals[self.latest[name].key] = entry.forms[0]
                self.latest[name] = entry

    def may_hold(self, shape: Shape) -> bool:
        return not self.keys or bool(_layouts(shape, tuple(self.keys), self.world))

    def find(self, array: Any) -> Sighting | None:
        content = array.shape, array.dtype, hash(array.tobytes())
        if content not in self.recent:
            self.recent[content] = self._search(array)
        return self.recent[content]

    def _search(self, array: Any) -> Sighting | None:
        layouts = _layouts(array.shape, tuple(self.keys), self.world) if array.size else []
        for lead, size in layouts:
            rows = array.reshape(math.prod(lead), -1)
            width = rows.shape[1]
            ends = [slice(start, start + size) for start in sorted({0, width - size})]
            sample = rows[:: max(1, len(rows) // 4)]
            times = [max(self.born.get(k, 0) for k in self._look(sample[:, end])) for end in ends]
            if max(times):
                columns = ends[times.index(max(times))]  # In a stack, the newest frame.
                acted = self.world.is_action(width - size) and min(times) == 0
                actions = np.delete(rows, columns, axis=1) if acted else None
                return Sighting(np.array(self._look(rows[:, columns])), lead, columns, actions)
        return None

    def _look(self, rows: Any) -> list[int]:
        size = rows.shape[1]
        known = self.keys[size]
        if size <= LARGEST:
            data, length = _single(rows), 4 * size
            forms = [data[i : i + length] for i in range(0, len(data), length)]
        else:
            forms = [signature(row) for row in rows]
        keys = [known.get(form, UNKNOWN) for form in forms]
        for i in [i for i, key in enumerate(keys) if key == UNKNOWN]:
            keys[i] = self.scaling.undo(rows[i]) or (UNKNOWN if rows[i].any() else BLANK)
            if keys[i] > BLANK:
                known[forms[i]] = keys[i]
        return keys


class Scaling:
    """A fixed scale and shift of each coordinate, learnt from the inputs that are acted on."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.pairs: dict[Any, deque[Any]] = defaultdict(lambda: deque(maxlen=5))
        self.calls: dict[str, tuple[int, int]] = {}
        self.line: Any = None
        self.buckets: dict[int, list[tuple[Any, int]]] = defaultdict(list)
        self.filed = 0

    def learn(self, array: Any) -> None:
        """Pair an input that was not recognised with each environment's latest observation."""
        for name, step in self.index.latest.items():
            size, form = step.forms[0]
            if (
                self.line
                or size > LARGEST
                or array.size not in range(size, size * len(self.index.latest) + 1, size)
            ):
                continue
            seen, count = self.calls.get(name, (0, 0))
            self.calls[name] = step.time, (count + 1 if seen == step.time else 0)
            pairs = self.pairs[name, self.calls[name][1]]
            pairs.append((np.frombuffer(form, np.float32), array.ravel()[:size].copy()))
            if len(pairs) == pairs.maxlen:
                self._fit(*(np.array(side, float) for side in zip(*pairs, strict=True)))

    def _fit(self, real: Any, given: Any) -> None:
        spread = given - given.mean(0)
        if not spread.any(0).all() or len(np.unique(real, axis=0)) < 4:
            return
        slope = (spread * real).sum(0) / (spread**2).sum(0)
        shift = real.mean(0) - slope * given.mean(0)
        if np.abs(slope * given + shift - real).max() < BUCKET / 10:
            self.line = slope, shift
            journal.note("scaled", time.monotonic_ns())

    def undo(self, row: Any) -> int:
        if not self.line or len(row) != len(self.line[0]):
            return UNKNOWN
        known = self.index.keys[len(row)]
        if self.filed < len(known):
            newest = zip(range(len(known) - self.filed), reversed(known.items()), strict=False)
            for _, (form, key) in newest:
                real = np.frombuffer(form, np.float32)
                self.buckets[round(real[0] / BUCKET)].append((real, key))
            self.filed = len(known)
        wanted = self.line[0] * row + self.line[1]
        if not np.isfinite(wanted).all():
            return UNKNOWN
        at = round(wanted[0] / BUCKET)
        near = (entry for step in (0, -1, 1) for entry in self.buckets.get(at + step, ()))
        return next((key for real, key in near if np.abs(real - wanted).max() < BUCKET), UNKNOWN)

    def apply(self, real: Any) -> Any:
        return (real - self.line[1]) / self.line[0] if self.line else real

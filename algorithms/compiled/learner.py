"""A block of replicas of one setup, run by the compiled driver."""

import re
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tdcheck.algorithms.blocks import BLOCK
from tdcheck.algorithms.compiled import driver, step_sizes
from tdcheck.algorithms.compiled.compilation import aligned, compiled
from tdcheck.algorithms.compiled.sampling import streams
from tdcheck.algorithms.compiled.sources import named_laws, world_of
from tdcheck.algorithms.registry import Algorithm, named
from tdcheck.algorithms.setups import Setup, initial_table, validate
from tdcheck.algorithms.steps import SPARE_ROWS, Array
from tdcheck.theory.errors import InputError, LimitError, ScheduleError
from tdcheck.theory.model import Model
from tdcheck.theory.models.features import load_features
from tdcheck.theory.numbers import rational
from tdcheck.theory.options import Given, chosen, ends_of, read
from tdcheck.theory.schedules.grammar import parse

MAX_WINDOW = 2**20
WIDE = 32
"""Rows from this width on get code of their own. So do weights up to this many, which then fit in
registers: with more, the loops would unroll and spill.
"""
PAUSE = 0.1
"""The driver returns about this often, in seconds, for progress and Ctrl-C."""


class Engine:
    """A setup as tables and machine code, which all of its learners share."""

    def __init__(self, setup: Setup, steps: int) -> None:
        validate(setup)
        self.setup = setup
        laws = named_laws(setup)
        self._groups = {name: len(group) for name, group in laws.items()}
        self.world = world_of(setup, laws)
        constants = setup.constants(np.float64)
        features = constants.features._replace(values=aligned(constants.features.values))
        gather = constants.gather._replace(weights=aligned(constants.gather.weights))
        self.constants = constants._replace(features=features, gather=gather)
        self.initial = initial_table(setup, np.float64)
        sizes = step_sizes.program(setup.step_size)
        table = np.zeros(step_sizes.table_size(sizes, steps))
        compiled(step_sizes.fill, (sizes, table))(sizes, table)
        self.sizes = sizes._replace(table=table)
        if not (usable := np.isfinite(table) & (table >= 0)).all():
            raise ScheduleError(
                f"the step size {setup.step_size.text} is negative, undefined or beyond a float "
                f"after {np.argmin(usable):,} updates"
            )

    @cached_property
    def drive(self) -> Callable[..., None]:
        from numba.core.errors import NumbaError

        setup, algorithm = self.setup, self.setup.algorithm
        single, wide = algorithm.width == 1, setup.width >= WIDE
        traits = {
            "UPDATE": setup.update,
            "PAIRS": algorithm.pairs,
            "LOOKS_AHEAD": algorithm.looks_ahead,
            "PICKS": algorithm.picks,
            "EPISODIC": algorithm.episodic,
            "WINDOWED": setup.windowed,
            "SHARED": setup.afterstates is not None,
            "FEATURES": setup.features is not None,
            "WHOLE": setup.whole,
            "COUNTS_ALL": setup.counts_all,
            "AVERAGE": setup.average,
            "SYNCHRONOUS": setup.source == "synchronous",
            "DECAYS": setup.exploration is not None,
            # The rest only gain speed. Each value costs a compilation, so most setups share one.
            "WIDTH": setup.width if isinstance(algorithm.width, int) or wide else 0,
            "ONLY_ONLINE": setup.source == "online" and not setup.windowed and (single or wide),
        }
        if setup.features is not None and setup.size >= BLOCK:
            active, *others = set(np.diff(self.constants.features.starts).tolist())
            traits["WEIGHTS"] = setup.size if setup.size <= WIDE else 0
            traits["ACTIVE"] = active if active <= WIDE and not others else 0
        arguments = self.world, self.sizes, self.constants, self.memory(range(1), 0, 0), 0, 0
        try:
            return compiled(driver.drive, arguments, traits)
        except NumbaError as error:
            source = Path(setup.rule.__code__.co_filename)
            places = re.findall(r'File "(.+)", line (\d+):', str(error))
            own = [line for file, line in places if Path(file).name == source.name]
            raise InputError(
                f"{source.name}{f', line {own[0]}' if own else ''}: Numba cannot compile the rule "
                f"{setup.rule.__name__}. Use plain loops, whole numbers and arithmetic, and "
                "allocate nothing (constants.scratch is a spare row)"
            ) from error

    def memory(self, replicas: range, seed: int, trace: int) -> driver.Memory:
        count, setup = len(replicas), self.setup
        cursors = np.zeros(count, driver.CURSOR)
        cursors["at"] = driver.ENDED
        capacity = 16 if setup.windowed else 0
        nodes = 2 * self.world.entries if setup.source == "prioritised" else 0
        summed = setup.size if setup.average else 0
        held = 1 + setup.algorithm.slots if setup.source == "synchronous" else 0
        old = np.zeros((count, held, *self.initial.shape))
        old[:, :1] = self.initial
        return driver.Memory(
            tables=aligned(np.broadcast_to(self.initial, (count, *self.initial.shape))),
            aux=aligned(np.zeros((count, setup.algorithm.slots, *self.initial.shape))),
            visits=np.zeros((count, max(setup.rows) + 1), np.int64),
            streams=streams(seed, replicas),
            cursors=cursors,
            windows=np.zeros((count, capacity), driver.STEP),
            returns=np.zeros((count, capacity)),
            priorities=np.zeros((count, nodes)),
            sums=np.zeros((count, summed, setup.width)),
            since=np.zeros((count, summed), np.int64),
            old=old,
            moves=np.zeros_like(old),
            chances=np.zeros((count, 1)),
            counts=np.zeros(len(self.world.laws.slots), np.int64),
            trace=np.zeros(trace, driver.STEP),
            traced=np.zeros(1, np.int64),
            exploration=step_sizes.program(setup.exploration or setup.step_size),
        )

    def by_law(self, counts: Array) -> dict[str, list[Array]]:
        """Counts of draws, arranged as `sources.named_laws` arranges their probabilities."""
        rows = (counts[first : first + size] for first, size in self.world.laws.spans.tolist())
        return {name: [next(rows) for _ in range(size)] for name, size in self._groups.items()}


class Learner:
    """Replicas that can be run further and further. Their results do not depend on the pauses."""

    def __init__(
        self, engine: Engine, replicas: range = range(1), *, seed: int = 0, trace: int = 0
    ) -> None:
        self.engine = engine
        self.memory = engine.memory(replicas, seed, trace)
        # The engine is shared between threads, so each learner writes to scratch space of its own.
        spare = {name: aligned(getattr(engine.constants, name)) for name in (*SPARE_ROWS, "counts")}
        self._constants = engine.constants._replace(**spare)
        self._sizes = engine.sizes._replace(stack=engine.sizes.stack.copy())
        setup = engine.setup
        cost = (setup.size if setup.whole else setup.width**2) * (setup.horizon or MAX_WINDOW)
        self._budget = 1 + 2**20 // (cost * setup.sweep)

    @property
    def tables(self) -> Array:
        """The iterates, by replica, row and column."""
        return self.memory.tables

    @property
    def reported(self) -> Array:
        """The tables, or for an average their mean over steps 1 to k."""
        memory, k = self.memory, self.memory.cursors["k"][:, None, None]
        if not (self.engine.setup.average and k.all()):
            return memory.tables
        with np.errstate(all="ignore"):
            return (memory.sums + (k - memory.since[..., None]) * memory.tables) / k

    @property
    def stack(self) -> list[Array]:
        """The first replica's table, followed by its auxiliary tables."""
        return [self.memory.tables[0], *self.memory.aux[0]]

    def run(self, until: int, report: Callable[[int], None] | None = None) -> "Learner":
        """Go on to `until` updates in each replica, reporting the updates made at each pause."""
        drive, updates = self.engine.drive, self.memory.cursors["k"]
        made = int(updates.sum())
        while (updates < until).any():
            began = time.perf_counter()
            drive(self.engine.world, self._sizes, self._constants, self.memory, until, self._budget)
            before, made = made, int(updates.sum())
            if not self._make_room() and (updates < until).any():
                pace = PAUSE / (time.perf_counter() - began + 1e-9)
                self._budget = 1 + int(self._budget * min(pace, 16))
            if report is not None:
                report(made - before)
        return self

    def take_trace(self) -> Array:
        """The steps sampled since the last call, as far as there was room to record them."""
        steps = self.memory.trace[: self.memory.traced[0]].copy()
        self.memory.traced[0] = 0
        return steps

    def _make_room(self) -> bool:
        """Double the windows if one is full."""
        memory = self.memory
        capacity = memory.windows.shape[1]
        if not capacity or (memory.cursors["tail"] - memory.cursors["head"]).max() < capacity:
            return False
        if capacity >= MAX_WINDOW:
            raise LimitError(
                f"an episode has passed {MAX_WINDOW:,} steps, and Monte Carlo must hold all of it; "
                "give a smaller --truncate STEPS, or use td"
            )
        self.memory = memory._replace(
            windows=np.hstack([memory.windows] * 2, dtype=driver.STEP),
            returns=np.hstack([memory.returns] * 2),
        )
        return True


def learn(
    model: Model,
    algorithm: str | Algorithm,
    step_size: str,
    steps: Given,
    *,
    replicas: int = 1,
    seed: int = 0,
    **settings: Any,
) -> Array:
    """The tables [replica, row, column] after `steps` updates. `settings` are those of `Setup`.

    >>> from tdcheck.theory.models.builtin import coin
    >>> learn(coin(), "td", "1/(n+1)", 1000, replicas=3).shape
    (3, 1, 1)
    """
    algorithm = named(algorithm) if isinstance(algorithm, str) else algorithm
    count = 0 if steps == 0 else read("steps", steps)
    copies, seed = range(read("replicas", replicas)), read("seed", seed)
    given = chosen(**settings)
    if "support" in given:
        given["support"] = ends_of(given["support"])
    if "behaviour" in given:
        given["behaviour"] = tuple(map(rational, given["behaviour"]))
    if "features" in given:
        given["features"] = load_features(model, given["features"], pairs=algorithm.pairs)
    if algorithm.traces:
        given.setdefault("source", "online")
    setup = Setup(model, algorithm, parse(step_size), **given)
    return Learner(Engine(setup, count), copies, seed=seed).run(count).reported

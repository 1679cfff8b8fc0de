"""Finds a script's table, and how each change of it depends on the reward.

At each step the process forks. The twin gets a different reward, runs on to its next call of the
environment, reports its tables and ends. An update Q ← Q + w(y − Q) then shows its weight w, which
is the step size times the trace, and so its target y, whatever the schedule.
"""

from __future__ import annotations

import os
import pickle
import random
import signal
import sys
import types
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import journal
from .startup import frames

STEPS, MOST_CELLS, NUDGE = 800, 4_000_000, 0.25
NUMBERS = (int, float, np.floating, np.integer)
Cell = tuple[Any, ...]


@dataclass
class Split:
    time: int
    before: dict[str, Any]
    scalars: dict[str, float]
    twin: int
    pipe: int
    reward: float = 0.0


@dataclass
class State:
    split: Split | None = None
    steps: int = 0
    stopped: bool = False
    sent: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)


_state = State()


def is_twin() -> bool:
    return _state.split is not None and _state.split.twin == 0


def stop() -> None:
    """The script trains a network, so it has no table to look for."""
    settle()
    _state.stopped = True


def saw_reward(reward: float) -> None:
    if _state.split:
        _state.split.reward = reward


def split(time: int, reward: float) -> float:
    """Fork, and return the reward that this process is to get."""
    if _state.stopped or journal.settings().get("main") != os.getpid():
        return reward
    _state.steps += 1
    wanted = journal.settings()["updates"] or STEPS
    if _state.steps % 50 == 0:
        journal.progress(_state.steps / wanted, f"{_state.steps:,} steps")
    other_library = "jax" in sys.modules or "tensorflow" in sys.modules
    if _state.steps > wanted or other_library:
        if "torch" not in sys.modules or (_state.sent and _state.steps > 25 * wanted):
            journal.finish()
        return reward
    tables, scalars = _look()
    reading, writing = os.pipe()
    generator = random.getstate()
    twin = os.fork()
    os.close(writing if twin else reading)
    _state.split = Split(time, tables, scalars, twin, reading if twin else writing)
    if twin:
        return reward
    random.setstate(generator)  # A fork seeds it anew.
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(10)
    if _state.steps <= 40:
        _trace(tables)
    return reward + NUDGE if reward > 0 else reward - NUDGE  # Scripts may look at its sign.


def settle() -> None:
    """The script is back at the environment. A twin reports and ends, and the original compares."""
    split = _state.split
    if split is None:
        return
    if not split.twin:
        sys.settrace(None)
    after, scalars = _look()
    changes = {n: _differences(split.before[n], t) for n, t in after.items() if n in split.before}
    if not split.twin:
        with open(split.pipe, "wb") as pipe:
            pickle.dump((changes, split.reward, _state.lines), pipe)
        os._exit(0)
    _state.split = None
    with open(split.pipe, "rb") as pipe:
        report = pipe.read()
    with suppress(ChildProcessError):
        os.waitpid(split.twin, 0)
    if not report:
        return
    twins, reward, lines = pickle.loads(report)
    _state.lines = lines | _state.lines
    scalars = split.scalars | {f"{name} afterwards": value for name, value in scalars.items()}
    for name, own in changes.items():
        if name in twins and reward != split.reward and (own != twins[name] or name in _state.sent):
            _send(name, split, after[name], own, twins[name], reward - split.reward, scalars)


def _send(
    name: str, split: Split, after: Any, own: Any, twin: Any, nudge: float, scalars: Any
) -> None:
    before, cells = split.before[name], {}
    for cell in own.keys() | twin.keys():
        with suppress(LookupError):
            new = float(after[cell])
            cells[cell] = new, ((twin[cell] if cell in twin else float(before[cell])) - new) / nudge
    start = _differences(_state.sent[name], before) if name in _state.sent else before
    _state.sent[name] = before
    kinds = {after.dtype} if isinstance(after, np.ndarray) else {type(after[c]) for c in cells}
    single = any(np.dtype(kind).itemsize < 8 for kind in kinds)
    spacing = float(np.finfo(np.float32 if single else np.float64).eps)
    line = _state.lines.get(name, "")
    change = journal.Change(split.time, name, start, cells, spacing, scalars, line)
    journal.write(f"learner-{os.getpid()}", change)


def _differences(old: Any, new: Any) -> dict[Cell, float]:
    if isinstance(new, dict) and isinstance(old, dict):
        return {cell: float(x) for cell, x in new.items() if old.get(cell) != x and x == x}
    if isinstance(new, dict) or isinstance(old, dict) or old.shape != new.shape:
        return {}
    cells = np.argwhere((old != new) & (new == new))[:100_000].tolist()
    return {tuple(cell): float(new[tuple(cell)]) for cell in cells}


def _trace(tables: dict[str, Any]) -> None:
    """In a twin, note the line after which each table first differs."""
    last = ""

    def on_line(frame: Any, event: str, argument: Any) -> Any:
        nonlocal last
        if not _is_users(frame.f_globals.get("__name__")):
            return None
        for name, table in _look()[0].items():
            if name in tables and name not in _state.lines and _differences(tables[name], table):
                _state.lines[name] = last
        last = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        return on_line

    if not _state.sent.keys() <= _state.lines.keys():
        for frame in frames(_is_users):
            frame.f_trace = on_line
        sys.settrace(on_line)


def _is_users(module: Any) -> bool:
    package = str(module).partition(".")[0]
    libraries = ("gymnasium", "numpy", "torch", "tqdm", "matplotlib", __package__)
    return package not in libraries and package not in sys.stdlib_module_names


def _look() -> tuple[dict[str, Any], dict[str, float]]:
    """Copies of the script's tables, and its numbers between 0 and 1, by their outermost names."""
    tables: dict[str, Any] = {}
    scalars: dict[str, float] = {}
    seen = set()

    def visit(name: str, value: Any, depth: int) -> None:
        if isinstance(value, float):
            if 0 <= value <= 1:
                scalars[name] = float(value)
        elif id(value) not in seen:
            seen.add(id(value))
            table = _copy(value)
            if table is not None:
                tables[name] = table
            elif depth:
                for part, member in _members(value):
                    visit(f"{name}.{part}", member, depth - 1)

    for frame in reversed(list(frames(_is_users))):
        scope = "" if frame.f_locals is frame.f_globals else f"{frame.f_code.co_name}."
        for prefix, variables in ("", frame.f_globals), (scope, frame.f_locals):
            for name, value in list(variables.items()):
                if not name.startswith("__"):
                    visit(prefix + name, value, 3)
    return tables, scalars


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items()) if len(value) <= 64 else []
    if isinstance(value, list | tuple):
        return list(enumerate(value)) if len(value) <= 4 else []
    is_object = _is_users(type(value).__module__)
    if isinstance(value, types.SimpleNamespace) or type(value).__name__ == "Namespace" or is_object:
        return list(getattr(value, "__dict__", {}).items())
    return []


def _copy(value: Any) -> Any:
    """An array of floats, or nested dicts and lists of numbers as one dict by cell, or None."""
    if isinstance(value, np.ndarray):
        return value.copy() if value.dtype.kind == "f" and 1 < value.size <= MOST_CELLS else None
    cells: dict[Cell, Any] = {}
    return cells if isinstance(value, dict | list) and _flatten(value, (), cells) else None


def _flatten(value: Any, path: Cell, cells: dict[Cell, Any]) -> bool:
    if isinstance(value, NUMBERS):
        cells[path] = value
        return True
    if len(path) > 8 or not isinstance(value, dict | list | np.ndarray):
        return False
    if isinstance(value, np.ndarray) and (value.ndim != 1 or value.size > 1000):
        return False
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return all(_flatten(member, path + _parts(key), cells) for key, member in items)


def _parts(key: Any) -> Cell:
    if isinstance(key, tuple):
        return tuple(part for member in key for part in _parts(member))
    if isinstance(key, np.generic):
        return (key.item(),)
    return (key if type(key) in (int, float, str, bytes, bool) else repr(key),)

"""Where each number of a tensor came from: which observation, random draws and networks.

That ties a critic's action to its state and its actor, and a log-probability to its action,
however the script samples, cuts and joins them. Each storage has a shadow for each origin, with a
label for each number, or one label for all. A view shares its storage, and so its labels.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from .journal import MIXED, STATE, Labels, Origin

SAMPLERS = (
    "normal", "randn", "randn_like", "uniform", "rand", "rand_like",
    "exponential", "cauchy", "standard_gamma", "sample_dirichlet",
)  # fmt: skip
"""The operations behind continuous distributions. Dropout and a batch's indices use others."""
MOVERS = "cat", "stack", "index", "index_select", "gather", "roll", "flip", "repeat"
OVERWRITERS = "copy_", "fill_", "zero_", "normal_", "uniform_", "exponential_", "cauchy_"
REMEMBERED = 64
"""Older draws are forgotten, since a buffer or a noise process would collect them without end."""


def _tensors(value: Any) -> list[Any]:
    tensors = (x for x in tree_flatten(value)[0] if isinstance(x, torch.Tensor))
    return [x for x in tensors if x.is_floating_point() and x.layout == torch.strided and x.numel()]


def _size(tensor: Any) -> int:
    return int(tensor.untyped_storage().nbytes() // tensor.element_size())


def _view(shadow: Any, tensor: Any) -> Any:
    """The labels of a tensor, among those of its storage."""
    if np.shape(shadow) != (_size(tensor),):  # One label for all, or a resized storage.
        return MIXED
    offset, strides = 8 * tensor.storage_offset(), [8 * stride for stride in tensor.stride()]
    return np.ndarray(tensor.shape, np.int64, shadow, offset, strides)


def _joined(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (a == b), b, np.where(b == 0, a, MIXED))


def _reduced(labels: Any, axis: Any, keep: bool = False) -> Any:
    top = labels.max(axis, keepdims=True)
    alike = ((labels == top) | (labels == 0)).all(axis, keepdims=keep)
    return np.where(alike, top.reshape(alike.shape), MIXED)


class Origins(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.shadows: Any = WeakIdKeyDictionary()
        self.draws = 0
        self.action_size = 1
        self.following = False

    def pause(self) -> None:
        if self.following:
            self.__exit__(None, None, None)

    def resume(self, wanted: bool, action_size: int) -> None:
        self.following, self.action_size = wanted, max(1, action_size)
        if wanted:
            self.__enter__()

    def rows(self, value: Any, count: int, without: slice = slice(0)) -> Labels:
        """One label for each of so many rows, from all its columns but some."""
        found = self._read(value) if self.following and _tensors(value) else {}
        tables = (np.broadcast_to(x, value.shape).reshape(count, -1) for x in found.values())
        reduced = (_reduced(np.delete(table, without, 1), 1) for table in tables)
        return {origin: x for origin, x in zip(found, reduced, strict=True) if x.any()}

    def mark(self, tensor: Any, keys: Any, network: int) -> None:
        """A layer's output is of these observations, unless its input showed which it is of."""
        labels = self._read(tensor)
        if not np.all(labels.get(STATE, 0) > 0):
            labels[STATE] = keys
        self._write(tensor, labels | {("network", network): MIXED})

    def forget(self, value: Any) -> None:
        for tensor in _tensors(value) if self.following else ():
            self._write(tensor, {})

    def _recent(self, tensor: Any) -> Labels:
        shadows = self.shadows.get(tensor.untyped_storage(), {}).items()
        return {o: x for o, x in shadows if o[0] != "draw" or o[1] > self.draws - REMEMBERED}

    def _read(self, tensor: Any) -> Labels:
        views = ((origin, _view(x, tensor)) for origin, x in self._recent(tensor).items())
        return {origin: labels for origin, labels in views if np.any(labels)}

    def _write(self, tensor: Any, labels: Labels) -> None:
        size = _size(tensor)
        whole = tensor.numel() >= size
        shadows = self.shadows[tensor.untyped_storage()] = {} if whole else self._recent(tensor)
        for origin in {*shadows, *labels}:
            new, old = labels.get(origin, 0), shadows.get(origin)
            if whole and not np.ndim(new):
                shadows[origin] = MIXED
                continue
            if old is None or np.shape(old) != (size,):
                shadows[origin] = np.zeros(size, np.int64) if old is None else np.full(size, MIXED)
            _view(shadows[origin], tensor)[...] = new

    def _carried(
        self, origin: Origin, given: list[Any], operation: Any, args: Any, options: Any
    ) -> Any:
        """The labels of an operation's result, from those of the inputs that have this origin."""
        name = operation.overloadpacket.__name__.strip("_")

        def shadow(tensor: Any) -> Any:
            if not tensor.is_floating_point():
                return tensor.cpu()
            return torch.as_tensor(self._read(tensor).get(origin, 0)).expand(tensor.shape)

        if not any(map(np.ndim, given)):
            return MIXED
        if torch.Tag.pointwise in operation.tags or name in (*SAMPLERS, "copy", "to_copy"):
            return functools.reduce(_joined, given)
        if name in MOVERS and "out" not in options:
            return operation(*tree_map_only(torch.Tensor, shadow, args), **options).numpy()
        if name in ("sum", "mean") and len(args) > 1 and args[1]:
            return _reduced(given[0], tuple(args[1]), any(args[2:]))
        if name in ("mm", "addmm", "linear") and origin == STATE and len(given) == 1:
            left = self._read(args[name == "addmm"]).get(STATE, MIXED)
            return _reduced(left, -1, True) if np.ndim(left) else MIXED
        return MIXED

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operation(*args, **(options := kwargs or {}))
        name = operation.overloadpacket.__name__
        unread = name in OVERWRITERS or name.endswith("_like") or name.startswith("new_")
        tensors = _tensors(args[unread:])
        changed = _tensors(args[0] if result is None and name.endswith("_") else result)
        if not operation._schema.is_mutable or torch.Tag.inplace_view in operation.tags:
            viewed = [tensor.untyped_storage() for tensor in tensors]
            changed = [tensor for tensor in changed if tensor.untyped_storage() not in viewed]
        inputs = [self._read(tensor) for tensor in tensors if changed]
        labels = {}
        for origin in {origin for found in inputs for origin in found}:
            given = [found[origin] for found in inputs if origin in found]
            labels[origin] = self._carried(origin, given, operation, args, options)
        if name.strip("_") in SAMPLERS and changed:
            self.draws += 1
            samples = np.arange(result.numel()) // self.action_size + 1
            labels["draw", self.draws] = samples.reshape(result.shape)
        for tensor in changed if labels or unread else ():
            self._write(tensor, labels)
        return result

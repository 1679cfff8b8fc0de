"""Which random draws each tensor was computed from, as an integer with a bit for each draw.

That ties a log-probability to its action, however the script samples and scores it.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten
from torch.utils.weak import WeakIdKeyDictionary

SAMPLERS = (
    "normal", "randn", "randn_like", "uniform", "rand", "rand_like",
    "exponential", "cauchy", "standard_gamma", "sample_dirichlet",
)  # fmt: skip
"""The operations behind continuous distributions. Dropout and a batch's indices use others."""


def _storages(value: Any) -> list[Any]:
    """A view shares its storage, and so the draws that were written there."""
    tensors = (x for x in tree_flatten(value)[0] if isinstance(x, torch.Tensor))
    dense = (x for x in tensors if x.is_floating_point() and x.layout == torch.strided)
    return [x.untyped_storage() for x in dense]


class Draws(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.known: Any = WeakIdKeyDictionary()
        self.count = 0
        self.following = False

    def pause(self) -> None:
        if self.following:
            self.__exit__(None, None, None)

    def resume(self, wanted: bool) -> None:
        self.following = wanted
        if wanted:
            self.__enter__()

    def behind(self, value: Any) -> int:
        draws = 0
        for storage in _storages(value) if self.following else ():
            draws |= self.known.get(storage, 0)
        return draws

    def assign(self, value: Any, draws: int) -> None:
        for storage in _storages(value) if self.following else ():
            self.known[storage] = draws

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operation(*args, **kwargs or {})
        if operation.overloadpacket.__name__.strip("_") in SAMPLERS:
            self.count += 1
            self.assign(result, 1 << self.count)
        elif draws := self.behind((args, kwargs)):
            self.assign(result, draws)
        return result

"""Records what the methods of PyTorch modules return for the probes' observations."""

from __future__ import annotations

import inspect
import itertools
import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from . import journal
from .journal import Output, Update
from .observations import LARGEST, Index, Sighting
from .origins import Origins
from .startup import frames

MARK = "tdcheck"
WIDEST = 8192
"""An output with more numbers in a row is a hidden layer."""


@dataclass
class Call:
    """A method that was given observations, and can be called again."""

    method: Any
    module: Any
    args: tuple[Any, ...]
    options: dict[str, Any]
    given: Any
    sighting: Sighting


@dataclass
class Mark:
    """Kept on an output's node in the autograd graph."""

    output: Output
    shape: tuple[int, ...]
    axis: int
    """Where the rows begin: 1 if the first axis counts the members of an ensemble."""
    last_layer: bool
    call: Call | None

    def rows(self, tensor: Any) -> Any:
        return _rows(tensor, self.axis, len(self.output.keys))


def numbers(tensor: Any) -> Any:
    if isinstance(tensor, np.ndarray):
        return tensor
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _rows(tensor: Any, axis: int, count: int) -> Any:
    array = numbers(tensor)
    return (np.moveaxis(array, 0, -1) if axis else array).reshape(count, -1).copy()


def _arrays(value: Any, depth: int = 2) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [] if torch._C._functorch.is_functorch_wrapped_tensor(value) else [value]
    if isinstance(value, np.ndarray):
        return [value] if value.dtype.kind in "biuf" else []
    if isinstance(value, Mapping) and depth:
        value = list(value.values())
    if isinstance(value, tuple | list) and depth and len(value) <= 16:
        return [array for part in value for array in _arrays(part, depth - 1)]
    return []


def _registered(module: Any) -> list[Any]:
    """As `module.parameters()`, which builds a name for each and is several times as slow."""
    found = [p for p in module._parameters.values() if p is not None]
    for part in module._modules.values():
        found += _registered(part) if part is not None else []
    return found


def parameters(module: Any) -> list[Any]:
    """A functional call swaps plain tensors in for a module's parameters."""
    if found := _registered(module):
        return list({id(p): p for p in found}.values())
    swapped = (vars(part).get(name) for part in module.modules() for name in ("weight", "bias"))
    return [tensor for tensor in swapped if isinstance(tensor, torch.Tensor)]


def _is_layer(module: Any) -> bool:
    """An agent has parameters in its parts, and methods that use none of them."""
    return type(module) is torch.nn.Sequential or bool(module._parameters)


def methods(kind: Any) -> list[str]:
    """The methods to record: `forward` in PyTorch's own modules, and all in any other."""
    plain = [name for name, value in vars(kind).items() if inspect.isfunction(value)]
    if kind.__module__.startswith("torch."):
        return [name for name in plain if name == "forward" and kind is not torch.nn.Module]
    return [name for name in plain if name == "__call__" or not name.startswith("__")]


class Recorder:
    def __init__(self) -> None:
        self.index = Index()
        self.outputs: deque[Output] = deque(maxlen=100_000)
        self.update = Update()
        """The next one, as far as it is known."""
        self.parameters: dict[int, list[Any]] = {}
        """Of the whole network around each module that has run since the last update."""
        self.optimisers: dict[int, int] = {}
        """The optimiser of each parameter."""
        self.origins = Origins()
        self.networks: dict[int, list[Any]] = {}
        """The parameters of each network that is an origin, by the identity of the first."""
        self.derived: Any = WeakIdKeyDictionary()
        self.calls: list[Call] = []
        """The calls under way that were given observations."""
        self.previous: tuple[Sighting, Any] | None = None
        self.layers = 0
        self.work = 0.0
        """An estimate of the seconds spent, which is the same in every run."""
        self.enough = math.inf
        """The work at which to stop, rather than sit through a rollout for one more update."""
        self.paused = self.ours = False

    def around(self, method: Any, module: Any, args: Any, options: Any) -> Any:
        if self.work >= self.enough:
            journal.finish()
        inputs = [] if self.paused else _arrays([*args, *options.values()])
        sighting, given = self._sight(inputs) if inputs else (None, None)
        if sighting is None:
            return method(module, *args, **options)
        if given is not None:
            self.calls.append(Call(method, module, args, options, given, sighting))
            if sighting.actions is None:
                self.origins.forget(given)  # A buffer may keep them in one tensor with actions.
        self.previous, layers = (sighting, None), self.layers
        # Only the last layer of a Sequential is of use, and that is what it returns.
        self.paused = type(module) is torch.nn.Sequential
        try:
            result = method(module, *args, **options)
            self._record(method, module, sighting, result, self.layers == layers)
            return result
        finally:
            self.paused = False
            if given is not None:
                self.calls.pop()

    def _sight(self, inputs: list[Any]) -> tuple[Sighting | None, Any]:
        """The observations behind a call, and the input that holds them, if one does."""
        first = inputs[0]
        if not self.calls:
            self.index.refresh()
        candidates = (
            inputs[:1] if self.index.world.fixed else inputs
        )  # An action looks like a state.
        shaped = (x for x in candidates if self.index.may_hold(tuple(x.shape)))
        holders = [(found, x) for x in shaped if (found := self.index.find(numbers(x)))]
        if any(not np.array_equal(found.keys, holders[0][0].keys) for found, _ in holders[1:]):
            return None, None  # As with both s and s′. The calls within will tell them apart.
        for found, given in holders:
            if found.actions is not None:
                acted = self.origins.rows(given, len(found.keys), without=found.columns)
                return found._replace(acted=acted), given
            return self._with_actions(found, [x for x in inputs if x is not given]), given
        if isinstance(first, torch.Tensor) and first in self.derived:
            return self._with_actions(self.derived[first], inputs[1:]), None
        if self.previous:
            sighting, shape = self.previous
            same_rows = tuple(first.shape[: len(sighting.lead)]) == sighting.lead
            if same_rows and (self.calls or first.shape == shape):
                return self._with_actions(sighting, inputs[1:]), None
        if not self.calls and self.index.may_hold(tuple(first.shape)):
            self.index.scaling.learn(numbers(first))
        return None, None

    def _with_actions(self, sighting: Sighting, others: list[Any]) -> Sighting:
        count, world = len(sighting.keys), self.index.world
        fitting = [x for x in others if math.prod(x.shape) == count * world.action_size]
        if sighting.actions is None and fitting and not world.actions:
            actions = numbers(fitting[0]).reshape(count, -1).copy()
            return sighting._replace(actions=actions, acted=self.origins.rows(fitting[0], count))
        if (
            sighting.actions is None
            and self.calls
            and self.calls[-1].sighting.lead == sighting.lead
        ):
            outer = self.calls[-1].sighting
            return sighting._replace(actions=outer.actions, acted=outer.acted)
        return sighting

    def _record(
        self, method: Any, module: Any, sighting: Sighting, result: Any, leaf: bool
    ) -> None:
        count, lead = len(sighting.keys), sighting.lead
        self.work += 1e-4
        if sighting.actions is not None and count > 1 and len(self.calls) == 1:
            self.note_vectors(count)
        tensors = _arrays(result)
        if not leaf and all(tensor in self.derived for tensor in tensors):
            return  # It passes on what its parts returned.
        own = parameters(module)
        if own and leaf:
            self.layers += 1
            self.work += count * sum(p.numel() for p in own) * 1e-10
        network = hash((id(own[0]), id(own[-1]))) if own else 0
        if own and network not in self.parameters:
            self.parameters[network] = self._whole(own[-1]) or own
        name = f"{type(module).__name__}.{method.__name__}"
        for slot, tensor in enumerate(tensors):
            if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
                continue
            shape = tuple(tensor.shape)
            axes = [a for a in (0, 1) if shape[a : a + len(lead)] == lead or count == 1]
            if not axes or tensor in self.derived or not tensor.numel():
                continue
            self.derived[tensor], self.previous = sighting, (sighting, tensor.shape)
            if own and leaf and self.origins.following and _is_layer(module):
                self._mark(tensor, axes[0], sighting, self.parameters[network])
            if tensor.numel() > count * WIDEST or not own:
                continue
            if tensor.element_size() < 4:
                journal.note("half precision")
            values, node = _rows(tensor, axes[0], count), tensor.grad_fn
            origins = sighting.acted or {}
            if sighting.actions is None and tensor.numel() == count:
                origins = self.origins.rows(tensor, count)
            output = Output(
                name, slot, network, sighting.keys, values, sighting.actions,
                node is not None, self.ours, origins,
            )  # fmt: skip
            self.outputs.append(output)
            if node is not None:
                call = self.calls[-1] if self.calls else None
                mark = Mark(output, shape, axes[0], leaf, call)
                node.metadata.setdefault(MARK, {}).setdefault(tensor.output_nr, mark)

    def _mark(self, tensor: Any, axis: int, sighting: Sighting, network: list[Any]) -> None:
        lead = sighting.lead if len(sighting.keys) > 1 else ()
        keys = sighting.keys.reshape(lead + (1,) * (tensor.dim() - axis - len(lead)))
        self.networks.setdefault(id(network[0]), network)
        self.origins.mark(tensor, keys, id(network[0]))

    def _whole(self, member: Any) -> list[Any]:
        """The parameters of the outermost running module that is not an agent with its target."""
        for call in self.calls:
            found = parameters(call.module)
            owners = {self.optimisers.get(id(p)) for p in found}
            if len(owners) == 1 and any(p is member for p in found):
                return found
        return []

    def note_vectors(self, count: int) -> None:
        """Keep the nearest callers' tensors that have a number for each row."""
        for frame in itertools.islice(callers(), 3):
            for name, value in list(frame.f_locals.items()):
                if isinstance(value, torch.Tensor) and _arrays(value) and value.numel() == count:
                    vector = numbers(value).ravel().copy()
                    self.update.vectors[name] = vector, self.origins.rows(value, count)

    def evaluate_finals(self, call: Call) -> None:
        """Repeat a call on the observations at time limits, which a faulty script never does."""
        found, given = call.sighting, call.given
        finals = [(i, self.index.finals.get(key)) for i, key in enumerate(found.keys.tolist())]
        rows = numbers(given).reshape(len(found.keys), -1).copy()
        size = found.columns.stop - found.columns.start
        usable = [(i, final[1]) for i, final in finals if final and final[0] == size <= LARGEST]
        if not usable or not isinstance(given, torch.Tensor):
            return
        for i, form in usable:
            rows[i, found.columns] = self.index.scaling.apply(np.frombuffer(form, np.float32))
        changed = torch.as_tensor(rows).reshape(given.shape).to(given)

        def swapped(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: swapped(part) for name, part in value.items()}
            return changed if value is given else value

        if any(buffer.dim() == 0 for buffer in call.module.buffers()):
            return  # It may count its calls, as batch normalisation does.
        self.ours = True
        try:
            with torch.no_grad():
                self.around(
                    call.method, call.module, [*map(swapped, call.args)], swapped(call.options)
                )
        finally:
            self.ours = False


RECORDER = Recorder()


def around(method: Any, module: Any, args: Any, options: Any) -> Any:
    """A function, since a script may pickle a class whose methods lead here."""
    return RECORDER.around(method, module, args, options)


def callers() -> Iterator[Any]:
    """The running frames outside PyTorch and the recorder, from the innermost."""
    return frames(lambda module: str(module).partition(".")[0] not in ("torch", __package__))

"""At each backward pass, records the derivatives of the loss with respect to recorded outputs.

For a squared error w(Q − y)²/2 the first is w(Q − y) and the second is w, which gives the target y
whatever the weight. The script's own backward pass then runs as it would have.
"""

from __future__ import annotations

import functools
import itertools
import math
import os
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.autograd.graph import GradientEdge

from . import calls, files, journal, twins
from .calls import MARK, Mark, Recorder
from .journal import FOLLOWED, Coupling, Gradient, Output, Site, Update
from .startup import wrap_methods

SECONDS = 6.0
"""The estimated work after which enough has been seen."""
FEWEST_UPDATES, MOST_IDLE = 40, 400


@dataclass
class Head:
    """A marked output that a loss reaches without passing a layer."""

    mark: Mark
    edge: Any
    behind: set[Site]
    line: str
    square: bool
    logarithmic: bool
    """Whether the way to the loss leads through a logarithm, as a policy's does."""
    first: Any = None

    @property
    def site(self) -> Site:
        return self.mark.output.site


def _caller() -> list[str]:
    """The line outside PyTorch that is running. In anomaly mode each node keeps this."""
    return [f"{f.f_code.co_filename}:{f.f_lineno}" for f in itertools.islice(calls.callers(), 1)]


def _line(node: Any) -> str:
    return "".join(node.metadata.get("traceback_", ())[-1:])


def _factors(nodes: list[Any]) -> list[float]:
    products = (node for node in nodes if node.name() == "MulBackward0")
    saved = (x for node in products for x in (node._saved_self, node._saved_other))
    return [abs(x.item()) for x in saved if x is not None and x.numel() == 1]


def _behind(output: Output, kind: str) -> set[int]:
    """The draws or the networks that a critic's actions came from."""
    return {name for k, name in output.origins if k == kind and output.actions is not None}


def _sampled(parameters: list[Any]) -> list[Any]:
    arrays = (calls.numbers(p).ravel() for p in parameters)
    return [p[:: max(1, p.size // 8)][:8].copy() for p in arrays]


def find_heads(loss: Any) -> tuple[list[Head], list[Any]]:
    """The heads of a loss, and the nodes that lie between."""
    heads, seen = [], set()
    stack: list[Any] = [(loss.grad_fn, loss.output_nr, frozenset(), _line(loss.grad_fn), (), False)]
    while stack:
        node, slot, behind, line, squares, logarithmic = stack.pop()
        if node is None or (node, slot) in seen:
            continue
        seen.add((node, slot))
        mark = node.metadata.get(MARK, {}).get(slot)
        if mark:
            square = len(mark.output.keys) in squares
            head = Head(mark, GradientEdge(node, slot), set(behind), line, square, logarithmic)
            heads.append(head)
            if mark.last_layer:
                continue
            behind |= {head.site}
        logarithmic = logarithmic or node.name().startswith("Log")
        if any(word in node.name() for word in ("Loss", "Pow")):
            line = _line(node)
        shape = list(node._input_metadata[slot].shape) if hasattr(node, "_input_metadata") else []
        squares += tuple(n for n in set(shape) if n > 1 and shape.count(n) > 1)
        stack += [(*edge, behind, line, squares, logarithmic) for edge in node.next_functions]
    return heads, [node for node, _ in seen]


def _derivative(outputs: list[Any], heads: list[Head], weights: Any, **options: Any) -> Any:
    edges = [head.edge for head in heads]
    return torch.autograd.grad(
        outputs, edges, weights, retain_graph=True, allow_unused=True, **options
    )


@dataclass
class Watcher:
    recorder: Recorder
    policies: set[Site] = field(default_factory=set)
    """Sites whose loss has been seen to be no regression."""
    learning: dict[Site, bool] = field(default_factory=dict)
    widths: set[int] = field(default_factory=set)
    random: Any = field(default_factory=lambda: np.random.default_rng(0))
    actors: set[int] = field(default_factory=set)
    trained_actors: set[int] = field(default_factory=set)
    has_critic: bool = False
    updates: int = 0
    idle: int = 0

    def before_backward(self, loss: Any) -> None:
        recorder = self.recorder
        recorder.index.refresh()
        heads, nodes = find_heads(loss)
        heads = [head for head in heads if head.site not in self.policies and self._learns(head)]
        recorder.work += len(nodes) * 4e-5
        sites = defaultdict(list)
        firsts = _derivative([loss], heads, None, create_graph=True) if heads else ()
        for head, first in zip(heads, firsts, strict=True):
            head.first = first
            if first is not None:
                sites[head.site].append(head)
        live = [head for members in sites.values() for head in members]
        update = recorder.update
        update.gradients, update.couplings = {}, {}
        for site, members in sites.items():
            if (gradients := self._measure(members, live)) and site not in self.policies:
                update.gradients[site] = gradients
        trained = [head.mark for head in live if head.site in update.gradients]
        self.has_critic |= any(mark.output.actions is not None for mark in trained)
        self.widths |= {mark.output.values.shape[1] for mark in trained}
        if self.updates < FEWEST_UPDATES:
            for call in {id(m.call): m.call for m in trained[-64:] if m.call}.values():
                recorder.evaluate_finals(call)
        if trained and trained[0].output.actions is not None:
            recorder.note_vectors(len(trained[0].output.keys))
        if self.widths:
            update.factors = _factors(nodes)
            self._write(update)
        self.count(bool(trained))

    def _learns(self, head: Head) -> bool:
        """A gradient does no harm in a target network that no optimiser holds."""
        if head.site not in self.learning:
            optimisers = set(self.recorder.optimisers.values())
            self.learning[head.site] = not optimisers or bool(self._owners(head) & optimisers)
        return self.learning[head.site]

    def _measure(self, members: list[Head], live: list[Head]) -> list[Gradient]:
        """The derivatives at the outputs of one site."""
        actions = self.recorder.index.world.actions
        width = members[0].mark.output.values.shape[1]
        is_law = bool(actions) and width >= 2 * actions
        curved = [head for head in members if head.first.requires_grad]
        gradients = []
        if curved and (self.updates < FEWEST_UPDATES or self.updates % 16 == 0):
            self._couple(curved, live, is_law)
        # Powers of two divide exactly. They differ, since a softmax ignores a common shift.
        directions = [self.random.choice([1.0, 2.0], head.mark.shape) for head in curved]
        weights = [torch.as_tensor(d).to(h.first) for d, h in zip(directions, curved, strict=True)]
        found = _derivative([head.first for head in curved], curved, weights) if curved else ()
        seconds = {id(h): pair for h, *pair in zip(curved, found, weights, strict=True)}
        for head in members:
            second, direction = seconds.get(id(head), (None, None))
            mark, first = head.mark, head.mark.rows(head.first)
            if second is not None and bool(second.any()):
                rest = mark.rows(second), mark.rows(direction).astype(np.int8)
            elif is_law and first.any():
                rest = np.zeros_like(first), np.ones(first.shape, np.int8)
            else:
                self.recorder.update.slopes[mark.output.name] = float(first.mean())
                self.trained_actors |= _behind(mark.output, "network")
                if _behind(mark.output, "draw"):
                    journal.note("stochastic actor")
                continue
            gradients.append(
                Gradient(mark.output, first, *rest, head.behind, head.line, head.square)
            )
            self.recorder.work += first.size * (3e-6 if is_law else 2e-6)
        return gradients

    def _couple(self, members: list[Head], live: list[Head], is_law: bool) -> None:
        """One column of the Hessian, which in a regression on a fixed target has one entry."""
        head = members[self.random.integers(len(members))]
        moved = np.flatnonzero(calls.numbers(head.first))
        if not len(moved):
            return
        unit = torch.zeros(head.mark.shape).to(head.first)
        unit.view(-1)[self.random.choice(moved)] = 1
        (row,), (column,) = np.nonzero(head.mark.rows(unit))
        peers = [h for h in live if h.site[0] == head.site[0] or h.mark.last_layer]
        others = []
        for peer, found in zip(peers, _derivative([head.first], peers, [unit]), strict=True):
            if found is None:
                continue
            entries = peer.mark.rows(found)
            own = peer is head and not is_law
            if own and (entries[row, column] < 0 or np.count_nonzero(entries[row]) > 1):
                self.policies.add(head.site)
            keys, firsts = peer.mark.output.keys, peer.mark.rows(peer.first)
            rows = [
                i for i in np.flatnonzero(entries.any(1)) if keys[i] != head.mark.output.keys[row]
            ]
            if rows and self._owners(peer) & self._owners(head):
                others += [(int(keys[i]), float(max(firsts[i], key=abs))) for i in rows]
        key = int(head.mark.output.keys[row])
        coupling = Coupling(key, others, self._meets_policy(members, live))
        self.recorder.update.couplings[head.site] = coupling

    def _meets_policy(self, members: list[Head], live: list[Head]) -> bool:
        """Whether a state's value is part of a discrete policy's loss."""
        mark, policies = members[0].mark, [head for head in live if head.logarithmic]
        is_value = (
            mark.last_layer and mark.output.values.shape[1] == 1 and not members[0].logarithmic
        )
        if not (is_value and policies and self.recorder.index.world.actions):
            return False
        firsts = [head.first for head in members]
        found = _derivative(firsts, policies, [torch.ones_like(first) for first in firsts])
        return any(part is not None and bool(part.any()) for part in found)

    def _owners(self, head: Head) -> set[int]:
        """The optimisers that a gradient at this head feeds, or else its parameters."""
        owners, seen, stack = set(), set(), [head.edge.node]
        while stack:
            node = stack.pop()
            if node is not None and node not in seen:
                seen.add(node)
                if hasattr(node, "variable"):
                    owners.add(self.recorder.optimisers.get(id(node.variable), id(node.variable)))
                stack += [following for following, _ in node.next_functions]
        return owners

    def _write(self, update: Update) -> None:
        recorder = self.recorder
        update.outputs = [o for o in recorder.outputs if o.values.shape[1] in self.widths]
        for network in {output.network for output in update.outputs}:
            update.weights[network] = _sampled(recorder.parameters[network])
        self.actors.update(*(_behind(o, "network") for o in update.outputs if o.origins))
        ran = {id(parameters[0]) for parameters in recorder.parameters.values()}
        for actor in self.actors & ran | self.trained_actors:
            update.actors[actor] = _sampled(recorder.networks[actor])
        update.trained_actors = self.trained_actors
        batches = (o for o in recorder.outputs if o.actions is None and len(o.keys) > 1)
        update.batches = {o.keys.tobytes(): o.with_graph for o in batches}
        update.time = time.monotonic_ns()
        journal.write(f"learner-{os.getpid()}", update)
        recorder.outputs.clear()
        recorder.parameters, recorder.update = {}, Update()

    def count(self, measured: bool) -> None:
        if not measured:
            self.idle += 1
            journal.note("backward")
            if self.idle > MOST_IDLE + 10 * self.updates:
                journal.finish()
            return
        if not self.updates:
            self.recorder.work = 0
            journal.write("learning")
        self.updates += 1
        self.recorder.work += 1.5e-3
        settings = journal.settings()
        share = self.updates / (settings["updates"] or FEWEST_UPDATES)
        if settings["period"]:
            needed = settings["period"] + min(settings["period"], 500) + 3
            share = min(share, self.updates / needed / self._passes())
        if not settings["updates"]:
            self.recorder.enough = SECONDS if share >= 1 else math.inf
            share = min(share, self.recorder.work / SECONDS)
        if self.updates % 20 == 1:
            journal.progress(share, f"{self.updates:,} updates")
        if share >= 1:
            journal.finish()

    def _passes(self) -> int:
        """At most how many backward passes make one update."""
        return max(1, len(set(self.recorder.optimisers.values())))


def _is_own(state: Any, module: Any) -> bool:
    """Whether loading `state` would copy each of a module's parameters onto itself."""
    pairs = [(state.get(name), own) for name, own in module.named_parameters()]
    return bool(pairs) and all(
        isinstance(given, torch.Tensor) and given.data_ptr() == own.data_ptr()
        for given, own in pairs
    )


def install(library: Any) -> None:
    journal.write("torch")
    settings = journal.settings()
    if "main" in settings:
        torch.manual_seed(settings["seed"])
    overwrite = functools.partial(files.Mirror(settings["scratch"]).to_write, keep=False)
    torch.save = files.redirected(torch.save, obj=lambda saved: saved, f=overwrite)
    recorder = calls.RECORDER
    watcher = Watcher(recorder)
    wrap_methods(torch.nn.Module, calls.methods, calls.around)

    import torch.fx.traceback as stacks

    stacks.format_stack = _caller
    torch.set_anomaly_enabled(True, False)
    backward, add_group = torch.autograd.backward, torch.optim.Optimizer.add_param_group
    load = torch.nn.Module.load_state_dict

    @functools.wraps(backward)
    def watched_backward(tensors: Any, *args: Any, **options: Any) -> None:
        twins.stop()
        recorder.origins.pause()  # Gradients would carry them into the parameters.
        losses = [tensors] if isinstance(tensors, torch.Tensor) else list(tensors)
        if all(getattr(loss, "grad_fn", None) and loss.numel() == 1 for loss in losses):
            try:
                with torch.enable_grad():
                    watcher.before_backward(functools.reduce(torch.add, losses))
            except RuntimeError as error:  # If it is the script's fault, its own pass says so.
                journal.note("underivable", str(error).splitlines()[0])
                watcher.count(False)
        else:
            watcher.count(False)
        try:
            backward(tensors, *args, **options)
        finally:
            wanted = watcher.has_critic and watcher.updates < FOLLOWED
            recorder.origins.resume(wanted, recorder.index.world.action_size)

    @functools.wraps(add_group)
    def watched_group(optimiser: Any, param_group: Any) -> None:
        add_group(optimiser, param_group)
        journal.note("optimiser")
        twins.stop()
        recorder.optimisers |= {id(p): id(optimiser) for p in optimiser.param_groups[-1]["params"]}

    @functools.wraps(load)
    def watched_load(module: Any, state_dict: Any, *args: Any, **options: Any) -> Any:
        if watcher.updates and _is_own(state_dict, module):
            journal.note("self-copy", watcher.updates)
        return load(module, state_dict, *args, **options)

    torch.nn.Module.load_state_dict = watched_load
    torch.autograd.backward = watched_backward
    torch.optim.Optimizer.add_param_group = watched_group

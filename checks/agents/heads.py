"""The journal by backward pass, and its heads: each is one output of one trained network."""

from dataclasses import dataclass, field

import numpy as np

from tdcheck.checks.agents.experience import Array, Experience
from tdcheck.checks.agents.inside.journal import Gradient, Labels, Site, Update
from tdcheck.checks.agents.rows import Kind, Rows, Source
from tdcheck.checks.agents.verdicts import Finding

AT_OWN_STATE, ORIGINS_OF = " at s", "origins of "


def by_row(origins: Labels, count: int) -> Array:
    """The labels of each row apart, without the origins that it does not have."""
    if not origins:
        return np.full(count, {}, object)
    return np.array([{o: x[i] for o, x in origins.items() if x[i]} for i in range(count)], object)


@dataclass
class Head:
    site: Site
    kind: Kind
    passes: list[Update]
    """Those that trained it."""
    last: Gradient
    rows: Rows | None = None
    strays: list[Finding] = field(default_factory=list)
    """About rows with a gradient, and no step that they could stand for."""
    unnamed: int = 0
    """How many rows could not be tied to one step."""
    targets: dict[Source, dict[int, list[Array]]] = field(default_factory=dict)
    onlines: dict[int, dict[int, list[Array]]] = field(default_factory=dict)
    actors: dict[int, dict[int, list[Array]]] = field(default_factory=dict)
    """The weights of each target network, each trained one and each actor, by update."""

    @property
    def gradients(self) -> list[Gradient]:
        return [gradient for passed in self.passes for gradient in passed.gradients[self.site]]


def heads_of(passes: list[Update], experience: Experience) -> list[Head]:
    """The outermost come first."""
    heads, actions = [], experience.world.actions
    # An agent may take actions with its observations, and yet compute values without them.
    actionless = {(o.method, o.network) for p in passes for o in p.outputs if o.actions is None}
    for site in dict.fromkeys(site for p in passes for site in p.gradients):
        own = [p for p in passes if site in p.gradients]
        gradient = own[-1].gradients[site][0]
        output = gradient.output
        width = output.values.shape[1]
        kind: Kind = "action"
        if (output.method, output.network) not in actionless:
            kind = "critic"
        elif width == 1:
            kind = "state"
        elif actions and width >= 2 * actions and width % actions == 0:
            kind = "law"
        heads.append(Head(site, kind, own, gradient))
    return sorted(heads, key=lambda head: len(head.last.behind))

"""What the networks last returned for each observation, as a head's updates go by."""

from collections import defaultdict

import numpy as np

from tdcheck.checks.agents.experience import Array, Experience
from tdcheck.checks.agents.heads import Head
from tdcheck.checks.agents.inside.journal import BLANK, Output, Update
from tdcheck.checks.agents.rows import Source


class Memory:
    """The outputs of a head's method on any network, and which is the latest for an observation."""

    def __init__(self, head: Head, experience: Experience, trained: set[int]) -> None:
        self.head, self.experience = head, experience
        self.width = head.last.output.values.shape[1]
        self.twins = sorted(trained - {head.site[2]})
        self.bank: list[Output] = []
        self.size = 0
        self.latest: dict[Source, Array] = defaultdict(lambda: np.full(len(experience.keys), -1))
        self.ours = np.full(len(experience.keys), -1)
        self.aligned: list[tuple[Source, Array, int]] = []
        """The batches since the head's last update: their source, observations and first index."""
        self.highest = np.nan
        """The greatest number in the latest of them."""
        self.targets: list[int] = []

    def absorb(self, passes: list[Update], update: int) -> None:
        """Take in the passes that end with one of the head's updates, and give it their weights."""
        self.aligned, self.targets = [], []
        for passed in passes:
            self._absorb(passed, update)
            for network in passed.weights.keys() & {self.head.site[2], *self.twins}:
                self.head.onlines.setdefault(network, {})[update] = passed.weights[network]
            for network, weights in passed.actors.items():
                self.head.actors.setdefault(network, {})[update] = weights

    def _absorb(self, passed: Update, update: int) -> None:
        """Within a pass, outputs with no graph count as the latest, and those in the loss least."""
        in_loss = {id(g.output) for gradients in passed.gradients.values() for g in gradients}
        alike = [
            o
            for o in passed.outputs
            if (o.method, o.values.shape[1]) == (self.head.site[0], self.width)
            and (o.actions is not None or self.head.kind != "critic")
        ]
        sources = {id(o): self._source(o) for o in alike}
        for output in sorted(alike, key=lambda o: (id(o) not in in_loss, not o.with_graph)):
            source, observations = sources[id(output)], self.experience.numbered(output.keys)
            indices = np.where(observations > BLANK, self.size + np.arange(len(observations)), -1)
            if output.ours and source == Source("online", 0, self.head.site[1]):
                self.ours[observations] = indices
            elif not output.ours:
                self.latest[source][observations] = indices
                if not output.with_graph and self.head.kind == "state":
                    self.latest[source._replace(when="detached")][observations] = indices
                if id(output) not in in_loss:
                    self.aligned.append((source, observations, self.size))
                    self.highest = float(output.values.max())
                if source.role == "target":
                    weights = passed.weights[output.network]
                    self.head.targets.setdefault(source, {})[update] = weights
            self.bank.append(output)
            self.size += len(observations)

    def _source(self, output: Output) -> Source:
        """Target networks are known by their turn, since a script may make a new copy each time."""
        if output.network == self.head.site[2]:
            return Source("online", 0, output.slot)
        if output.network in self.twins:
            return Source("twin", self.twins.index(output.network), output.slot)
        if output.network not in self.targets:
            self.targets.append(output.network)
        return Source("target", min(self.targets.index(output.network), 15), output.slot)

    def recall(self, wanted: Array, places: Array, count: int) -> dict[Source, Array]:
        """A batch that has the wanted observation in the row's own place is preferred."""
        found = {source: latest[wanted] for source, latest in self.latest.items()}
        for source, observations, start in self.aligned:
            if len(observations) == count:
                hit = (observations[places, None] == wanted) & (wanted > BLANK)
                found[source] = np.where(hit, start + places[:, None], found[source])
        return found

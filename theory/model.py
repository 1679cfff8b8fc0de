"""The model: a finite Markov decision process in rationals, with the policy to evaluate."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

from tdcheck.theory.notebook import Summarised, Summary, cell
from tdcheck.theory.rewards import Continuous, Reward

Policy: TypeAlias = tuple[Fraction, ...]
"""π(a|x) for each state-action pair, in the model's order of pairs."""


class Outcome(NamedTuple):
    """One point of the joint law of reward and next state. `next` is None if the episode ends."""

    probability: Fraction
    reward: Reward
    next: int | None


@dataclass(frozen=True, repr=False)
class Model(Summarised):
    """States are the non-terminal ones. Pairs are numbered state by state, action by action.

    A *chain* is a model with one action in each state, so that its pairs are its states. The
    constructor checks nothing, which lets numbers be symbols; `theory.load` checks everything.
    """

    states: tuple[str, ...]
    actions: tuple[tuple[str, ...], ...]
    """The names of each state's actions."""
    outcomes: tuple[tuple[Outcome, ...], ...]
    """The law of each pair. Every outcome has a positive probability."""
    discount: Fraction
    start: tuple[Fraction, ...]
    policy: Policy
    name: str = field(default="model", compare=False)
    policies: Mapping[str, Policy] = field(default_factory=dict, compare=False)
    """Other policies that come with the model, by name."""
    notices: tuple[str, ...] = field(default=(), compare=False)
    """What the reader changed or assumed, for the user to see."""
    source_states: tuple[str, ...] = field(default=(), compare=False)
    """The states as the source listed them, if some were then left out as terminal."""

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The first pair of each state, and then the number of pairs."""
        return (0, *accumulate(map(len, self.actions)))

    @cached_property
    def pair_names(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            (x, a) for x, names in zip(self.states, self.actions, strict=True) for a in names
        )

    @property
    def is_chain(self) -> bool:
        return len(self.outcomes) == len(self.states)

    @cached_property
    def is_discrete(self) -> bool:
        """Whether every reward is a single number."""
        return not any(isinstance(o.reward, Continuous) for law in self.outcomes for o in law)

    def entries(self, *, pairs: bool) -> tuple[tuple[str, ...], ...]:
        """What names each row of a table: (state, action) for one of pairs, or else (state,)."""
        return self.pair_names if pairs else tuple((state,) for state in self.states)

    def pairs(self, state: int | None) -> range:
        """The pairs of a state. After the end of an episode there are none."""
        return range(0) if state is None else range(self.offsets[state], self.offsets[state + 1])

    def summary(self) -> Summary:
        def rows() -> Iterator[list[object]]:
            for pair, (state, action) in enumerate(self.pair_names):
                choice = [] if self.is_chain else [action, self.policy[pair]]
                for probability, reward, successor in self.outcomes[pair]:
                    following = "(end)" if successor is None else self.states[successor]
                    yield [state, *choice, following, probability, reward]

        sizes, header = f"states: {len(self.states):,}", ["state", "next", "probability", "reward"]
        if not self.is_chain:
            sizes += f", pairs: {len(self.outcomes):,}"
            header[1:1] = "action", "π"
        title = f"{cell(self.name)} ({sizes}, γ = {cell(self.discount)})"
        return Summary(title, header, rows(), sum(map(len, self.outcomes)))


def merged(outcomes: Iterable[Outcome]) -> tuple[Outcome, ...]:
    """Add up the outcomes that agree in both reward and next state, and drop impossible ones."""
    law: dict[tuple[Reward, int | None], Fraction] = {}
    for probability, reward, successor in outcomes:
        key = reward, successor
        law[key] = law[key] + probability if key in law else probability
    return tuple(Outcome(p, *key) for key, p in law.items() if p != 0)


def uniform_policy(actions: Iterable[tuple[str, ...]]) -> Policy:
    sizes = list(map(len, actions))
    shares = {size: [Fraction(1, size)] * size for size in set(sizes)}
    return tuple(share for size in sizes for share in shares[size])


def chain_of(
    outcomes: Iterable[Iterable[Outcome]],
    discount: Fraction,
    *,
    states: Iterable[str] | None = None,
    start: Iterable[Fraction] | None = None,
    name: str = "chain",
) -> Model:
    """The chain with these laws, one for each state. It starts anywhere unless `start` is given."""
    laws = tuple(map(tuple, outcomes))
    size = len(laws)
    return Model(
        states=tuple(f"x{i}" for i in range(size)) if states is None else tuple(states),
        actions=(("go",),) * size,
        outcomes=laws,
        discount=discount,
        start=(Fraction(1, size),) * size if start is None else tuple(start),
        policy=(Fraction(1),) * size,
        name=name,
    )


def model_of(
    laws: Sequence[Sequence[Iterable[Outcome]]],
    discount: Fraction,
    *,
    policy: Iterable[Fraction] | None = None,
    start: Iterable[Fraction] | None = None,
    name: str = "model",
) -> Model:
    """The model with these laws, by state and action. By default it starts in the first state."""
    actions = tuple(tuple(f"a{a}" for a in range(len(state))) for state in laws)
    return Model(
        states=tuple(f"x{x}" for x in range(len(laws))),
        actions=actions,
        outcomes=tuple(tuple(law) for state in laws for law in state),
        discount=discount,
        start=tuple(start or (Fraction(x == 0) for x in range(len(laws)))),
        policy=tuple(policy or uniform_policy(actions)),
        name=name,
    )


def by_state(entries: Iterable[tuple[str, ...]], values: Iterable[Any]) -> dict[str, Any]:
    """Each value under its state, and for a pair then under its action."""
    nested: dict[str, Any] = {}
    for entry, value in zip(entries, values, strict=True):
        parent = nested.setdefault(entry[0], {}) if len(entry) == 2 else nested
        parent[entry[-1]] = value
    return nested

"""The part `sampler`: what the driver drew is what the model says."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from tdcheck.algorithms.compiled.learner import Learner
from tdcheck.algorithms.compiled.sampling import standardised
from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Array
from tdcheck.checks.bounds import adaptive_count_excess, count_evidence, rounding, uniformity_excess
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.pairings.coverage import entry_names
from tdcheck.checks.results.records import Part, failed, passed
from tdcheck.theory.rewards import Cauchy, Continuous, Normal, Uniform

REWARDS = 2**19
EXPLORERS, EXPLORED_STEPS = 64, 2**13
PRIORITY_DRAWS, PRIORITY_NUMBERS = 2**14, 2**22

Tally = tuple[str, list[Fraction] | Array, Array]
"""What was drawn, the probability of each option, and how often each came up."""


def check_sampler(job: Job, counts: Array) -> Part:
    laws = [*_laws(job.setup, job.engine.by_law(counts)), *_by_priority(job)]
    level = job.level / (4 if job.setup.exploration is None else 8)
    problem = _miscount(laws, level) or _wrong_exploration(job, level)
    if not problem and not job.setup.dynamics.is_discrete:
        problem = _misshapen_rewards(job, job.level / 4)
    if problem:
        return failed(problem)
    rewards = "" if job.setup.dynamics.is_discrete else ", and continuous rewards their laws"
    return passed(f"{int(counts.sum()):,} draws fit their probabilities{rewards}.")


def _laws(setup: Setup, counts: dict[str, list[Array]]) -> Iterator[Tally]:
    model, epsilon = setup.dynamics, setup.drawn_epsilon
    names = entry_names(model, setup.algorithm.pairs)
    for name, law, seen in zip(names, model.outcomes, counts["outcome"], strict=True):
        yield f"the outcomes of {name!r}", [outcome.probability for outcome in law], seen
    for state, seen in enumerate(counts["action"]):
        pairs, policy = model.pairs(state), setup.behaviour or setup.model.policy
        own = [policy[pair] if epsilon is None else epsilon / len(pairs) for pair in pairs]
        yield f"the actions of {model.states[state]!r}", [*own, 1 - sum(own)], seen
    share = Fraction(1, len(names) * (2 if setup.source == "prioritised" else 1))
    yield "the source", [*[share] * len(names), 1 - share * len(names)], counts["source"][0]
    yield "the starts", list(model.start), counts["start"][0]
    yield "the picks", [Fraction(1, setup.width)] * setup.width, counts["pick"][0]


def _by_priority(job: Job) -> Iterator[Tally]:
    """Copy one replica's priorities to many, and see which entry each updates next."""
    if job.setup.source != "prioritised":
        return
    entries, rows = len(job.setup.rows), np.array(job.setup.rows)
    lead = Learner(job.engine, seed=job.seed).run(min(job.steps, 4 * entries))
    priorities = lead.memory.priorities[0]
    if 0 < (total := priorities[entries:].sum()) < math.inf:
        count = max(1, min(PRIORITY_DRAWS, PRIORITY_NUMBERS // job.numbers))
        crowd = Learner(job.engine, range(1, 1 + count), seed=job.seed)
        crowd.memory.priorities[:] = priorities
        chances = np.bincount(rows, (1 / entries + priorities[entries:] / total) / 2)
        yield "the choice by priority", chances.clip(0, 1), crowd.run(1).memory.visits.sum(axis=0)


def _miscount(laws: list[Tally], level: float) -> str | None:
    sizes = [len(seen) for _, _, seen in laws]
    chances = np.array([float(p) for _, law, _ in laws for p in law])
    counts = np.concatenate([seen for _, _, seen in laws])
    trials = np.repeat(np.add.reduceat(counts, np.cumsum([0, *sizes[:-1]])), sizes)
    evidence = np.nan_to_num(count_evidence(counts, trials, chances), nan=np.inf)
    worst = int(np.argmax(evidence))
    if evidence[worst] <= math.log(len(chances) / level):
        return None
    name = laws[int(np.repeat(np.arange(len(laws)), sizes)[worst])][0]
    return (
        f"Among {name}, one with probability {chances[worst]:.6g} came up {counts[worst]:,} times "
        f"in {trials[worst]:,}, a share of {counts[worst] / trials[worst]:.6g}."
    )


def _wrong_exploration(job: Job, level: float) -> str | None:
    """An ε that decays is no one law, so its draws are counted against the sum of their chances."""
    if job.setup.exploration is None:
        return None
    count = max(1, min(EXPLORERS, PRIORITY_NUMBERS // job.numbers))
    learner = Learner(job.engine, range(count), seed=job.seed)
    memory = learner.run(min(job.steps, job.scaled(EXPLORED_STEPS))).memory
    explored = int(sum(map(sum, job.engine.by_law(memory.counts)["action"])))
    if adaptive_count_excess(explored, chances := memory.chances.sum(), level) <= 1:
        return None
    return f"The learner explored {explored:,} times, where ε adds up to {chances:,.1f}."


def _misshapen_rewards(job: Job, level: float) -> str | None:
    """Each reward's own distribution function should make it uniform."""
    size = job.scaled(REWARDS)
    learner = Learner(job.engine, seed=job.seed, trace=size)
    while learner.memory.traced[0] < size:
        learner.run(2 * int(learner.memory.cursors["k"][0]) + 1)
    steps = learner.take_trace()
    laws = [outcome.reward for law in job.setup.dynamics.outcomes for outcome in law]
    order = np.argsort(steps["outcome"], kind="stable")
    slots, starts = np.unique(steps["outcome"][order], return_index=True)
    families: dict[str, list[Array]] = {}
    slack = 0.0
    for slot, drawn in zip(slots, np.split(steps["reward"][order], starts[1:]), strict=True):
        if isinstance(law := laws[slot], Continuous):
            families.setdefault(type(law).__name__, []).append(cdf(law, drawn))
            # A law that is narrow for its location is drawn on a coarse grid of floats.
            _, location, scale = standardised(law)
            slack = max(slack, rounding(8) * (1 + abs(location) / scale))
    for family, parts in families.items():
        if uniformity_excess(uniforms := np.concatenate(parts), level / 3, slack) > 1:
            return f"{len(uniforms):,} {family} rewards do not follow their laws."
    return None


def cdf(law: Continuous, values: Array) -> Array:
    from scipy.special import ndtr

    match law:
        case Normal(mean, variance):
            return ndtr((values - float(mean)) / math.sqrt(variance))
        case Uniform(low, high):
            return np.clip((values - float(low)) / float(high - low), 0, 1)
        case Cauchy(location, scale):
            return 0.5 + np.arctan((values - float(location)) / float(scale)) / math.pi

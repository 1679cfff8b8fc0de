"""Turns a head's gradients into rows, and ties each to its step."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tdcheck.checks.agents.experience import AMBIGUOUS, NO_STEP, Array, Experience
from tdcheck.checks.agents.heads import AT_OWN_STATE, ORIGINS_OF, Head, by_row
from tdcheck.checks.agents.inside.journal import BLANK, UNKNOWN, Gradient, Labels, Output, Update
from tdcheck.checks.agents.memory import Memory
from tdcheck.checks.agents.rows import EPS, OWN, Rows, Source, windows
from tdcheck.checks.agents.verdicts import Finding, finding


def _cells(head: Head, gradient: Gradient, blocks: Array) -> dict[str, Array]:
    """What the derivatives say, for each row and column that they move."""
    output = gradient.output
    first, second = gradient.first.astype(float), gradient.second.astype(float)
    if head.kind == "law":
        strength = np.abs(first[:, blocks]).sum(2)
        place = np.flatnonzero(strength.any(1))
        column = strength[place].argmax(1)
        at = place[:, None], blocks[column]
        more = {"second": second[at], "direction": gradient.direction[at]}
        more["spread"] = np.count_nonzero(strength[place], axis=1) > 1
        return {"place": place, "column": column, "prediction": output.values[at].astype(float),
                "gradient": first[at], **more}  # fmt: skip
    weight = second / gradient.direction
    with np.errstate(all="ignore"):
        error = np.where(weight > 0, first / weight, np.nan)
    # A target for the whole row repeats the other predictions, up to the network's own rounding.
    moved = (first != 0) & ~(np.abs(error) <= 64 * EPS * (1 + np.abs(output.values)))
    if head.kind == "action":
        place = np.flatnonzero(moved.any(1))
        column = np.abs(first[place] * moved[place]).argmax(1)
    else:
        place, column = np.nonzero(moved)
    prediction = output.values[place, column].astype(float)
    return {
        "place": place, "column": column, "prediction": prediction,
        "gradient": first[place, column], "target": prediction - error[place, column],
        "slack": np.zeros(len(place)), "spread": moved[place].sum(1) > 1,
    }  # fmt: skip


def _blocks(head: Head, actions: int) -> Array:
    """The places of each action's distribution in a row: side by side, or interleaved."""
    first = np.concatenate([g.first for p in head.passes[:8] for g in p.gradients[head.site]])
    places = np.arange(first.shape[1])
    layouts = places.reshape(actions, -1), places.reshape(-1, actions).T
    return min(layouts, key=lambda blocks: np.count_nonzero(first[:, blocks].any(2)))


def _terms(passes: list[Update], output: Output) -> dict[str, tuple[Array, Labels]]:
    """Numbers for each row of a batch, which may be log-probabilities, and their origins."""
    terms = {}
    for other in (other for p in passes for other in p.outputs):
        if other.actions is None and other.values.shape == (len(output.keys), 1) and not other.ours:
            where = AT_OWN_STATE if np.array_equal(other.keys, output.keys) else ""
            terms[other.name + where] = other.values[:, 0], other.origins
    known = {values.tobytes() for values, _ in terms.values()}
    for name, (values, origins) in (item for p in passes for item in p.vectors.items()):
        if len(values) == len(output.keys) and values.tobytes() not in known:
            terms[name] = values, origins
    return terms


def fill(head: Head, passes: list[Update], experience: Experience, trained: set[int]) -> None:
    """Give a head its rows."""
    memory = Memory(head, experience, trained)
    blocks = _blocks(head, experience.world.actions) if head.kind == "law" else None
    first_newest = np.full(len(experience), -1)
    first_seen: dict[Source, Array] = defaultdict(lambda: np.full((len(experience), OWN + 1), -1))
    passed_steps = experience.newest(0)
    parts: list[tuple[Any, Any, Any]] = []
    ends = [i + 1 for i, passed in enumerate(passes) if head.site in passed.gradients]
    for update, (start, end) in enumerate(pairwise([0, *ends]), 1):
        since, passed = passes[start:end], passes[end - 1]
        memory.absorb(since, update)
        newest = experience.newest(passed.time)
        new = np.concatenate(
            [np.arange(a, b) + 1 for a, b in zip(passed_steps, newest, strict=True)]
        )
        first_newest[new], passed_steps = newest[experience.environment[new]], newest
        if head.kind in ("state", "action") and len(new):
            wanted = windows(experience, new)
            for source in [s for s in memory.latest if s.when == "now"]:
                first_seen[source._replace(when="rollout")][new] = memory.latest[source][wanted]
        for gradient in passed.gradients[head.site]:
            output, each = gradient.output, _cells(head, gradient, blocks)
            place = each.pop("place")
            own = each["observation"] = experience.numbered(output.keys)[place]
            actions = each["column"] if head.kind in ("action", "law") else np.full(len(own), -1)
            step = each["step"] = experience.steps_from(own, actions, passed.time)
            each["update"] = np.full(len(step), update)
            wanted = windows(experience, step)
            each["age"] = newest[experience.environment[step]] - step
            each["rollout"] = first_newest[step] - step
            each["ours"] = memory.ours[wanted]
            each["highest"] = np.full(len(step), memory.highest)
            seen = memory.recall(wanted, place, len(output.keys))
            seen |= {source: indices[step] for source, indices in first_seen.items()}
            terms = {}
            if head.kind == "critic":
                each["given"] = output.actions[place]
                for name, (values, origins) in _terms(since, output).items():
                    terms[name] = values[place]
                    each[ORIGINS_OF + name] = by_row(origins, len(values))[place]
            parts.append((each, seen, terms))
    unknown = np.full((1, memory.width), np.nan, np.float32)
    bank = np.concatenate([*(output.values for output in memory.bank), unknown])
    sizes = [len(each["step"]) for each, _, _ in parts]
    each, seen, terms = (
        _stacked(list(tables), sizes, missing)
        for tables, missing in zip(zip(*parts, strict=True), (0, -1, np.nan), strict=True)
    )
    bank = bank if blocks is None else bank[:, blocks]
    rows = Rows(experience, head.kind, bank, each, seen, terms, outputs=memory.bank)
    named = (rows.step != AMBIGUOUS) & (rows.observation != UNKNOWN)
    stray = (rows.step == NO_STEP) | (rows.age < 0)
    head.unnamed, head.strays = int((~named).sum()), list(_strays(rows.take(named & stray)))
    if (named & ~stray).any():
        head.rows = rows.take(named & ~stray)


def _strays(rows: Rows) -> Iterator[Finding]:
    """These rows hold an observation from which no step had been taken."""
    experience = rows.experience
    seam = (rows.step >= 0) | np.isin(rows.observation, _awaiting(experience))
    faults = np.select([rows.observation == BLANK, seam], ["empty-slot", "seam"], "filler").tolist()
    for fault in ["seam"] if "seam" in faults else dict.fromkeys(faults):
        i = faults.index(fault)
        before = np.flatnonzero(experience.successor == rows.observation[i])[:1]
        yield finding(
            fault,
            f"{faults.count(fault):,} rows stand for no step.",
            "the gradient of a row that stands for no step",
            expected=0,
            actual=max(np.ravel(rows.gradient[i]), key=abs),
            working="The row holds the observation that this step returned." if len(before) else "",
            update=rows.update[i],
            transitions=[experience.transition(step) for step in before],
        )


def _awaiting(experience: Experience) -> Array:
    """The observations from which the next steps would have been taken."""
    last = experience.newest(experience.time.max() + 1)
    ended = experience.terminated[last] | experience.truncated[last]
    return np.where(ended, experience.restart[last], experience.successor[last])


def _stacked(tables: list[dict[Any, Array]], sizes: list[int], missing: float) -> dict[Any, Array]:
    examples = {key: values for table in tables for key, values in table.items()}
    return {
        key: np.concatenate([
            table[key] if key in table else np.full((size, *example.shape[1:]), missing)
            for table, size in zip(tables, sizes, strict=True)
        ])
        for key, example in examples.items()
    }  # fmt: skip

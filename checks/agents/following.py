"""Whether a target network follows an online one, from a few numbers of each parameter."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tdcheck.checks.agents.experience import Array, Experience
from tdcheck.checks.agents.heads import Head
from tdcheck.checks.agents.rows import EPS
from tdcheck.checks.agents.verdicts import Finding, Verdict, finding

History = dict[int, list[Array]]
"""The sampled parameters of a network, by update."""
NO_TARGET = "there is no target network"


class Move(NamedTuple):
    """New weights as `kept`·old + `taken`·online, or None if they are no such thing."""

    update: int
    kept: float | None
    taken: float | None


def _move(update: int, old: Array, new: Array, online: list[Array]) -> Move:
    """Several soft updates may lie between two sightings, so each number gets 16 roundings."""
    room = 16 * EPS * (np.abs(old) + np.abs(new))
    if any((np.abs(new - weights) <= EPS * np.abs(new)).all() for weights in online):
        return Move(update, 0.0, 1.0)
    for weights in online:
        gap = weights - old
        tau = float(gap @ (new - old) / (gap @ gap)) if gap.any() else 0.0
        doubt = np.abs(gap) * (np.abs(gap) @ room / (gap @ gap)) if tau else 0  # From that in τ.
        if 0 < tau <= 1 and (np.abs(old + tau * gap - new) <= room + doubt).all():
            return Move(update, 1 - tau, tau)
        if (np.abs(new - old) <= room).all():
            return Move(update, 1.0, 0.0)
    for weights in online:
        design = np.column_stack([old, weights])
        kept, taken = np.linalg.lstsq(design, new)[0].tolist()
        if (np.abs(design @ [kept, taken] - new) <= room).all():
            return Move(update, kept, taken)
    return Move(update, None, None)


def _flat(history: History) -> dict[int, Array]:
    return {update: np.concatenate(weights).astype(float) for update, weights in history.items()}


def _shaped_like(example: list[Array], history: History) -> History:
    """A network that is called in several ways may be sampled with more or less around it."""
    sizes = list(map(len, example))
    return {u: weights for u, weights in history.items() if list(map(len, weights)) == sizes}


def _moves(target: History, onlines: list[History]) -> list[Move]:
    mine, theirs = _flat(target), [_flat(online) for online in onlines]
    moves = []
    for before, after in pairwise(mine):
        if not np.array_equal(mine[before], mine[after]):
            near = [h[u] for u in range(after, before - 2, -1) for h in theirs if u in h]
            moves.append(_move(after, mine[before], mine[after], near))
    return moves


def _follows(target: History, online: History) -> bool:
    moves = _moves(target, [online])
    return sum(bool(move.taken) for move in moves) > len(moves) / 2


def _still(history: History) -> Array:
    first, *later = history.values()
    return np.array([all(np.array_equal(w[i], x) for w in later) for i, x in enumerate(first)])


def _set_back(target: History, onlines: list[History]) -> int | None:
    """The first update at which an online network is back at a still target's weights."""
    still = _flat(target)[min(target)]
    for online in onlines:
        equal = {update: np.array_equal(w, still) for update, w in _flat(online).items()}
        for before, after in pairwise(equal):
            if equal[after] and not equal[before]:
                return after
    return None


def no_target_network(extent: str) -> Finding:
    return finding("no-target-network", extent, "the number of target networks", 1, 0)


def _like(target: History, onlines: dict[int, History]) -> dict[int, History]:
    last = target[max(target)]
    return {name: like for name, online in onlines.items() if (like := _shaped_like(last, online))}


def _target_actors(
    head: Head, actors: set[int], verdict: Verdict
) -> list[tuple[History, list[History]]]:
    """The untrained networks behind the next action, each with the trained ones of its shape.

    One with none may be a fixed policy, and one that is dropped may have given way to a new copy.
    """
    trained = head.passes[-1].trained_actors
    onlines = {n: h for n, h in head.actors.items() if n in trained and not _still(h).all()}
    pairs = [
        (history, list(like.values()))
        for name in sorted(actors - trained)
        if len(head.passes) in (history := head.actors.get(name, {}))
        and (like := _like(history, onlines))
    ]
    if head.kind == "critic" and (not actors or len(pairs) < len(actors - trained)):
        verdict.unchecked.append("whether a target actor, if there is one, follows the online one")
    return pairs


def follow(
    head: Head, actors: set[int], experience: Experience, period: int | None, verdict: Verdict
) -> None:
    """Add to the verdict what the head's target networks did, and those among its `actors`."""
    assert verdict.account
    sources = {s._replace(when="now") for s in verdict.account.reading.bootstrap.sources}
    histories = [head.targets[source] for source in sorted(sources) if source in head.targets]
    histories = [_shaped_like(history[max(history)], history) for history in histories]
    if not histories and period and period > 1:
        verdict.findings.append(no_target_network("Every row shows it."))
    elif not histories and head.kind != "state":
        verdict.conventions.append(NO_TARGET)
    pairs = _target_actors(head, actors, verdict)
    everyone = [*histories, *(target for target, _ in pairs)]
    most_moves = max((len(_moves(history, [])) for history in everyone), default=0)

    def judged(name: str, target: History, onlines: list[History]) -> list[Move] | None:
        """Its moves, or None if it is frozen."""
        moves = _moves(target, onlines)
        marks = [min(target), *(move.update for move in moves), max(target) + 1]
        if frozen := _frozen(name, marks, period, most_moves, _set_back(target, onlines)):
            verdict.findings.append(frozen)
            return None
        if moves:
            _judge_moves(name, moves, target, onlines, verdict)
        else:
            verdict.unchecked.append(
                f"whether the {name} follows the online one: it did not move in "
                f"{len(head.passes):,} updates, and --target-period says when it should"
            )
        return moves

    phrases, followed = [], []
    for target in histories:
        named = _like(target, head.onlines)
        followed.append({name for name, online in named.items() if _follows(target, online)})
        if moves := judged("target network", target, list(named.values())):
            times = [head.passes[move.update - 1].time for move in moves]
            phrases.append(_phrase(moves, np.searchsorted(np.sort(experience.time), times)))
            inner = np.diff([move.update for move in moves])
            verdict.amend(target_period=int(inner.max()) if len(inner) else None)
        elif moves is not None:
            phrases.append(f"target not moved in {len(head.passes):,} updates")
    for target, onlines in pairs:
        judged("target actor", target, onlines)
    if followed and all(followed):
        verdict.followed = set().union(*followed)
    if phrases:
        verdict.amend(description=f"{verdict.found.description}, {phrases[0]}")


def _frozen(
    name: str, marks: list[int], period: int | None, most_moves: int, set_back: int | None
) -> Finding | None:
    """The first move may come one update late, if the script counts from 0 and copies last."""
    gaps, what = np.diff(marks), f"the moves of the {name}"
    if period and (gaps[0] > period + 1 or (gaps[1:] > period).any()):
        what = f"the most updates without a move of the {name}"
        extent = f"The {name} stood still for {gaps.max():,} updates."
        return finding("frozen-target", extent, what, period, gaps.max())
    if len(gaps) == 1 and most_moves > 2:
        extent = f"One {name} never moves, while another target network does."
        return finding("frozen-target", extent, what, most_moves, 0)
    if len(gaps) == 1 and set_back:
        extent = f"The online network is set back to the {name}, which never moves."
        return finding("frozen-target", extent, what, 1, 0, update=set_back)
    return None


def _judge_moves(
    name: str, moves: list[Move], target: History, onlines: list[History], verdict: Verdict
) -> None:
    stuck = (
        _still(target) & ~np.any([_still(online) for online in onlines], axis=0) if onlines else ()
    )
    known = [m for m in moves if m.kept is not None and m.taken is not None]
    totals = [(m.kept or 0) + (m.taken or 0) for m in known]
    if len(known) < len(moves) / 2 and np.any(stuck):
        what = f"the parameters of the {name} that move"
        size, still = len(stuck), np.sum(stuck)
        extent = f"{still} of its {size} parameters never moved."
        verdict.findings.append(finding("partly-frozen-target", extent, what, size, size - still))
        return
    if len(known) < len(moves):
        verdict.unchecked.append(
            f"{len(moves) - len(known):,} of the {name}'s {len(moves):,} moves, which are "
            "to no mixture of it and the online one as they were seen"
        )
    if len(known) >= len(moves) / 2 and abs((total := float(np.median(totals))) - 1) > 64 * EPS:
        what = "the sum of the soft update's two weights"
        extent, first = f"{len(known)} moves show it.", known[0].update
        verdict.findings.append(finding("target-mixture", extent, what, 1, total, update=first))


def _phrase(moves: list[Move], steps: Array) -> str:
    taken = [move.taken for move in moves if move.taken]
    tau = float(np.median(taken)) if taken else None
    how = "moved" if tau is None else "copied"
    if tau is not None and tau < 1:
        how = f"averaged with τ = {tau:.2g}"
    if len(moves) < 2:
        return f"target {how} once"
    updates = int(np.median(np.diff([move.update for move in moves])))
    apart = round(float(np.median(np.diff(steps))))
    if updates == 1:
        return f"target {how} at each update"
    if apart > updates and np.ptp(np.diff(steps)) <= 2 * apart / updates:
        return f"target {how} every {updates:,} updates ({apart:,} steps)"
    return f"target {how} every {updates:,} updates"

"""Faults of a network that show otherwise than by one row's target, each by a sign of its own."""

import numpy as np

from tdcheck.checks.agents.accounts import Account
from tdcheck.checks.agents.experience import Experience
from tdcheck.checks.agents.heads import AT_OWN_STATE, Head
from tdcheck.checks.agents.inside.journal import Update
from tdcheck.checks.agents.rows import OWN, WINDOW, Rows
from tdcheck.checks.agents.verdicts import Finding, Verdict, finding

FEW = 2
"""So many updates may agree with a learning α by chance: those on either side of one value."""


def leak(head: Head, experience: Experience) -> Finding | None:
    """The gradient of one row depends on trained outputs at nearby steps, and on no others."""
    place = np.full(len(experience.keys), -10 * WINDOW)
    place[experience.source] = np.arange(len(experience))
    place[experience.successor] = np.arange(len(experience)) + 1
    for update, passed in enumerate(head.passes, 1):
        coupling = passed.couplings.get(head.site)
        if coupling and coupling.with_policy:
            what = "the number of losses that train the value"
            extent = "The advantage is part of the graph."
            return finding("leaking-advantage", extent, what, 1, 2, update=update)
        if not coupling or not coupling.others:
            continue
        keys, gradients = zip(*coupling.others, strict=True)
        own, *others = place[experience.numbered(np.array([coupling.key, *keys]))]
        near, later = np.abs(np.array(others) - own) <= WINDOW, int(np.argmax(others))
        few = experience.world.fixed and len(set(keys)) <= 2
        if (near.all() or few) and 0 <= own < others[later]:
            what = "the gradient in the next state's value"
            extent = "The target is part of the graph."
            where = {"update": update, "transitions": [experience.transition(own)]}
            return finding("leaking-gradient", extent, what, 0, gradients[later], **where)
    return None


def _at_a_terminal(fault: str, extent: str, rows: Rows, working: str) -> Finding:
    """The witness is a terminated step if there is one, since its target needs no γ."""
    terminated = rows.experience.terminated[rows.step]
    i = int(np.argmax(np.isfinite(rows.target) * (1 + terminated)))
    expected = rows.experience.reward[rows.step[i]] if terminated[i] else None
    actual = rows.target[i] if np.isfinite(rows.target[i]) else None
    return finding(fault, extent, "the target", expected, actual, working=working, **rows.where(i))


def broadcast(rows: Rows) -> Finding:
    working = "The gradient mixes the targets of the whole batch."
    return _at_a_terminal("broadcasting", "No row gets its own target.", rows, working)


def stuck(rows: Rows) -> Finding | None:
    """A script that never advances its state shows each first observation, and no other."""
    experience, passed_over = rows.experience, np.flatnonzero(rows.left)
    if experience.number[rows.step].any() or len(set(rows.step[passed_over])) < 10:
        return None
    extent = "Every row holds the first observation of an episode."
    what, i = "the number of this episode's states that learn", passed_over[0]
    return finding("wrong-state", extent, what, rows.left[i] + 1, 1, **rows.where(i))


def normalised(rows: Rows, until: int) -> Finding | None:
    """For the steps before a time, the targets less the values have mean 0 and deviation 1."""
    rows = rows.take(np.unique(rows.step, return_index=True)[1])
    rows = rows.take(rows.experience.time[rows.step] < until)
    if rows.kind != "state" or len(rows) < 8:
        return None
    for source in rows.seen:
        gains = rows.target - rows.look(source, np.full(len(rows), OWN))[:, 0]
        deviation = min(abs(gains.std(ddof=lost) - 1) for lost in (0, 1))
        if max(abs(gains.mean()), deviation) < 1e-4:
            working = "The targets less the values have mean 0 and deviation 1."
            return _at_a_terminal("normalised-advantage", "Every row shows it.", rows, working)
    return None


def unused_critics(believed: list[tuple[Head, Verdict]]) -> None:
    """Each critic that is trained must be followed by a target network that is used."""
    critics = [(head, verdict) for head, verdict in believed if head.kind == "critic"]
    accounts = [verdict.account for _, verdict in critics if verdict.account]
    trained = used = sum(len(np.unique(account.rows.column)) for account in accounts)
    if all(_shares_one_value(account, accounts[0]) for account in accounts):
        used = 1
    elif all(verdict.followed for _, verdict in critics):
        followed = {network for _, verdict in critics for network in verdict.followed or ()}
        used -= sum(head.site[2] not in followed for head, _ in critics)
    if used < trained:
        what = "the number of critics that the targets depend on"
        unused = finding("unused-critic", "Every update shows it.", what, trained, used)
        critics[0][1].findings.append(unused)


def _shares_one_value(account: Account, other: Account) -> bool:
    """Whether a critic bootstraps from a single output, and another critic from the same."""
    same = np.isin(account.span.tail, other.span.tail).mean() > 0.5
    return bool(same) and account.reading.bootstrap.name == "single"


def _as_factor(share: float, rows: Rows, head: Head, passes: list[Update]) -> int:
    """In how many updates this share of the target's entropy weight is a factor of another loss.

    α may learn, so each update is compared with the losses between its two neighbours.
    """
    times = [passed.time for passed in passes]
    own = [0, *np.searchsorted(times, [p.time for p in head.passes]), len(passes)]
    count = 0
    for update, i in zip(*np.unique(rows.update, return_index=True), strict=True):
        near = [x for p in passes[own[update - 1] : own[update + 1]] for x in p.factors]
        count += any(abs(x - share * abs(rows.weight[i])) <= rows.weight_bound[i] for x in near)
    return count


def entropy(account: Account, head: Head, passes: list[Update], verdict: Verdict) -> None:
    """The actor's loss tells a log-probability, which it lowers, from an entropy."""
    term, rows = account.reading.term, account.rows
    if term is None:
        return
    name = term.name.removesuffix(AT_OWN_STATE)
    slopes = [p.slopes[name] for p in passes if name in p.slopes]
    sign = float(np.sign(np.median(slopes))) if slopes else float("log" in name.lower())
    weight, fault = float(np.median(rows.weight)), None
    discount = account.reading.discount ** (account.reading.n or 1)
    agreeing, undiscounted = (_as_factor(share, rows, head, passes) for share in (1, discount))
    if term.name != name:
        fault = "entropy-state"
    elif sign * weight > 0:
        fault = "entropy-sign"
    elif not sign:
        verdict.unchecked.append(f"the sign of the entropy term, which the script calls {name}")
    expected, actual = -abs(weight), abs(weight) if fault == "entropy-sign" else 0
    if not fault and undiscounted > max(2 * agreeing, FEW):
        fault, expected, actual = "entropy-discount", discount * expected, expected
    elif agreeing <= FEW:
        verdict.doubts.append(
            f"The target's α, {abs(weight):.4g}, was not seen in the actor's loss."
        )
    if fault:
        what = "the weight of the log-probability in the next state's value"
        extent = "Every bootstrapped row shows it."
        verdict.findings.append(finding(fault, extent, what, expected, actual))

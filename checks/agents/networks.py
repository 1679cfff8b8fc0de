"""The verdict on a script that trains networks, from each head that learns a value."""

import numpy as np

from tdcheck.checks.agents import describing, following, judging, next_actions, signs, targets
from tdcheck.checks.agents.experience import Experience
from tdcheck.checks.agents.filling import fill
from tdcheck.checks.agents.heads import Head, heads_of
from tdcheck.checks.agents.inside.journal import Update
from tdcheck.checks.agents.verdicts import Verdict


def _why_no_family(head: Head) -> str:
    rows = head.rows
    assert rows is not None
    if any(p.couplings[head.site].others for p in head.passes if head.site in p.couplings):
        return "The loss ties the rows of a batch together, so no row has a target of its own."
    if rows.kind == "law":
        return ""
    last = rows.experience.terminated[rows.step] & np.isfinite(rows.target)
    if not last.any():
        return f"None of the {len(rows):,} rows shows the target of a terminated step."
    i = int(last.argmax())
    reward, target = rows.experience.reward[rows.step[i]], rows.target[i]
    if abs(reward - target) > targets.rounding(1, 1 + abs(reward) + abs(rows.prediction[i])):
        return (
            f"A terminated step with the reward {reward:.6g} got the target {target:.6g}. The "
            "script may normalise or shape its returns, or add another loss on the same output."
        )
    unseen = (
        ", such as an entropy term whose log-probabilities it cannot see"
        if rows.kind == "critic"
        else ""
    )
    return f"Terminated steps get their reward, but others get what watch cannot follow{unseen}."


def _judge(
    head: Head,
    passes: list[Update],
    experience: Experience,
    trained: set[int],
    period: int | None,
    since: int,
) -> Verdict:
    verdict = Verdict(updates=len(head.passes))
    if leak := signs.leak(head, experience):
        verdict.findings.append(leak)
        return verdict
    if head.kind != "law" and not all((g.second >= 0).all() for g in head.gradients):
        return Verdict(doubts=["No loss is a regression of values on targets."])
    fill(head, passes, experience, trained)
    rows = head.rows
    if rows is not None and since and rows.kind == "state":
        rows = rows.take(experience.time[rows.step] > since)
    if rows is None or not len(rows):
        verdict.doubts.append("No row of an update could be tied to one step of the environment.")
        return verdict
    verdict = judging.judge(rows)
    if verdict.account is None:
        if finding := signs.stuck(rows) or signs.normalised(rows, head.passes[0].time):
            verdict.findings.append(finding)
        elif head.last.square and rows.kind != "law":
            verdict.findings.append(signs.broadcast(rows))
        verdict.doubts.append(_why_no_family(head))
        return verdict
    verdict.findings += head.strays
    describing.describe(verdict.account, verdict)
    signs.entropy(verdict.account, head, passes, verdict)
    actors = next_actions.judge(head, verdict)
    following.follow(head, actors, experience, period, verdict)
    if head.unnamed:
        verdict.unchecked.append(f"{head.unnamed:,} rows that could not be tied to one step")
        if head.unnamed > len(rows):
            verdict.doubts.append("Most rows could not be tied to one step of the environment.")
    return verdict


def judge(
    passes: list[Update], experience: Experience, period: int | None, since: int
) -> list[Verdict]:
    """A verdict for each value that is learnt. `since` is when observations became recognisable.

    Heads behind one another are accounts of the same loss, and the best of them is believed. What
    is left over and fits no family is a policy, unless it is built like a head that was judged.
    """
    heads = heads_of(passes, experience)
    verdicts: list[tuple[Head, Verdict]] = []
    for head in heads:
        if not any(other.site in head.last.behind and verdict.holds for other, verdict in verdicts):
            trained = {other.site[2] for other in heads if other.site[0] == head.site[0]}
            verdict = _judge(head, passes, experience, trained, period, since)
            verdict.line = head.last.line
            verdicts.append((head, verdict))
    believed: list[tuple[Head, Verdict]] = []
    for head, verdict in sorted(
        verdicts, key=lambda pair: (*pair[1].standing, pair[0].rows is not None), reverse=True
    ):
        if any(_same_loss(head, other) for other, _ in believed):
            continue
        if not believed or verdict.account or verdict.findings or _is_twin(head, believed[0][0]):
            believed.append((head, verdict))
    signs.unused_critics(believed)
    return [verdict for _, verdict in believed]


def _same_loss(a: Head, b: Head) -> bool:
    return bool({a.site, *a.last.behind} & {b.site, *b.last.behind})


def _is_twin(head: Head, judged: Head) -> bool:
    if head.kind != judged.kind or head.rows is None:
        return False
    weights = (head.last.second / head.last.direction)[head.last.second > 0]
    evenly_weighted = len(weights) > 1 and not np.ptp(weights)
    return head.kind == "critic" or head.last.line == judged.last.line or evenly_weighted

"""Names the algorithm that a reading stands for, with its conventions and what it leaves open."""

import numpy as np

from tdcheck.checks.agents.accounts import Account
from tdcheck.checks.agents.records import Family, Found, LossName
from tdcheck.checks.agents.rows import Rows
from tdcheck.checks.agents.verdicts import Verdict

NAMES: dict[Family, str] = {
    "dqn": "DQN",
    "c51": "C51",
    "qr-dqn": "QR-DQN",
    "ppo": "value targets as in PPO",
    "a2c": "value targets as in A2C",
    "ddpg": "DDPG",
    "td3": "TD3",
    "sac": "SAC",
    "td": "TD",
    "sarsa": "Sarsa",
    "expected-sarsa": "Expected Sarsa",
    "q-learning": "Q-learning",
}
LOSSES: dict[LossName, str] = {
    "squared": "squared loss",
    "huber": "Huber loss",
    "cross-entropy": "cross-entropy",
    "quantile": "quantile loss",
    "quantile-huber": "quantile Huber loss",
}


def _family(account: Account) -> Family:
    rows, reading, name = account.rows, account.reading, account.reading.bootstrap.name
    if rows.kind == "law":
        return "c51" if reading.support else "qr-dqn"
    if rows.kind == "critic":
        if reading.term:
            return "sac"
        return "ddpg" if name == "single" else "td3"
    if rows.kind == "state":
        if rows.tabular:
            return "td"
        return "ppo" if _repeats(rows) else "a2c"
    if name == "sarsa":
        return "sarsa"
    if reading.term:
        return "expected-sarsa"
    return "q-learning" if rows.tabular else "dqn"


def _repeats(rows: Rows) -> bool:
    """Whether a rollout serves several updates."""
    reused = len(rows) > 1.5 * len(np.unique(rows.step)) and not rows.experience.world.fixed
    more_updates = len(np.unique(rows.update)) > len(np.unique(rows.step + rows.age))
    return reused or more_updates or bool((rows.age != rows.rollout).any())


def _loss(account: Account) -> LossName | None:
    reading = account.reading
    if account.rows.tabular:
        return None
    if reading.support:
        return "cross-entropy"
    if reading.kappa is not None:
        return "quantile-huber" if reading.kappa else "quantile"
    return "huber" if np.isnan(account.rows.target).any() else "squared"


def describe(account: Account, verdict: Verdict) -> None:
    rows, reading = account.rows, account.reading
    family, loss = _family(account), _loss(account)
    double = reading.bootstrap.name == "double"
    lam = reading.lam if reading.n is None else None
    if rows.kind == "state" and reading.n == 1 and not rows.tabular:
        lam = 0.0
    name = NAMES[family]
    if double or reading.bootstrap.name == "clipped":
        name = f"{'double' if double else 'clipped double'} {name}"
    parts = [f"tabular {name}" if rows.tabular else name]
    if reading.n and not rows.tabular:
        parts.append("1 step" if reading.n == 1 else f"{reading.n} steps")
    parts.append(f"γ = {reading.discount:.7g}")
    if reading.n is None:
        parts.append(f"λ = {reading.lam:.7g}")
    if reading.support:
        low, high = reading.support
        parts.append(f"{rows.prediction.shape[1]} atoms on [{low:g}, {high:g}]")
    elif rows.kind == "law":
        parts.append(f"{rows.prediction.shape[1]} quantiles")
    if loss:
        parts.append(LOSSES[loss])
    verdict.found = Found(
        family=family,
        discount=reading.discount,
        n_step=reading.n,
        lam=lam,
        double=double if rows.kind in ("action", "law") else None,
        loss=loss,
        description=", ".join(parts),
    )
    _conventions(account, verdict)


def _conventions(account: Account, verdict: Verdict) -> None:
    rows, reading, kept = account.rows, account.reading, verdict.conventions
    if reading.squash:
        kept.append(
            "rewards are clipped to ±1"
            if reading.squash == "clip"
            else "only the sign of a reward is used"
        )
    if (reading.scale, reading.shift) != (1, 0):
        shift = (
            f" {'+' if reading.shift > 0 else '−'} {abs(reading.shift):g}" if reading.shift else ""
        )
        kept.append(f"a reward r becomes {reading.scale:g}·r{shift}")
    if reading.faulty:
        return
    if reading.n and (account.span.length < np.minimum(reading.n, rows.left + 1)).any():
        kept.append("a window stops at the newest stored step")
    if account.cut_short.any():
        kept.append(
            f"{account.cut_short.sum():,} windows stop early, and bootstrap where they stop"
        )
    if reading.bootstrap.name == "mean":
        kept.append("the target takes the mean of the critics")
    if rows.kind != "law" and (linear := np.isnan(rows.target).sum()):
        verdict.unchecked.append(
            f"all but the sign in {linear:,} rows where Huber's loss is linear"
        )
    late = rows.update > 0.9 * rows.update.max()
    replays = rows.kind != "state" and reading.n and rows.age.any()
    earlier = rows.step - rows.experience.edges[rows.experience.environment[rows.step]]
    if replays and rows.age[late].max() > 0.9 * (rows.age + earlier)[late].max():
        verdict.unchecked.append("the seam of a full buffer: no old step was seen to be dropped")

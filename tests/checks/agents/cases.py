"""The scripts, each with the words that change it, and what `watch` should say of it."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tdcheck import checks

SCRIPTS = Path(__file__).parent / "scripts"
TORCH = os.environ.get("TDCHECK_TORCH_PYTHON") or (find_spec("torch") and sys.executable)
"""A Python with PyTorch and Stable-Baselines3, which `make .venv/agents` installs."""
needs_torch = pytest.mark.skipif(not TORCH, reason="TDCHECK_TORCH_PYTHON names no PyTorch")

RIGHT = {
    "replay": "DQN, 1 step, γ = 0.97, squared loss, target copied every 25 updates",
    "replay double duelling 3-step priorities": "double DQN, 3 steps, γ = 0.97, Huber loss",
    "replay one-forward full-row float64": "DQN, 1 step, γ = 0.97",
    "replay own-target no-buffer": "DQN, 1 step, γ = 0.97",
    "replay scaled script-rewards": "DQN, 1 step, γ = 0.97",
    "replay 3-step no-flush-at-limits": "DQN, 3 steps, γ = 0.97",
    "replay wrappers": "DQN, 1 step, γ = 0.97",
    "replay discrete": "DQN, 1 step, γ = 0.97",
    "replay discrete 3-step double": "double DQN, 3 steps, γ = 0.97",
    "ring": "DQN, 1 step, γ = 0.9, Huber loss, target averaged with τ = 0.05",
    "ring 2-step same-step fork": "DQN, 2 steps, γ = 0.9",
    "ring disabled spawn": "DQN, 1 step, γ = 0.9",
    "ring forkserver": "DQN, 1 step, γ = 0.9",
    "ring pixels": "DQN, 1 step, γ = 0.9",
    "laws": "C51, 1 step, γ = 0.95, 21 atoms on [-3, 7]",
    "laws softmax-inside double": "double C51, 1 step, γ = 0.95, 21 atoms on [-3, 7]",
    "laws quantiles": "QR-DQN, 1 step, γ = 0.95, 21 quantiles, quantile Huber loss",
    "laws quantiles no-huber double": "double QR-DQN, 1 step, γ = 0.95, 21 quantiles",
    "rollouts": "value targets as in PPO, γ = 0.98, λ = 0.9,",
    "rollouts clipped": "value targets as in PPO, γ = 0.98, λ = 0.9,",
    "rollouts discrete": "value targets as in PPO, γ = 0.98, λ = 0.9,",
    "rollouts a2c": "value targets as in A2C, γ = 0.98, λ = 1,",
    "critics ddpg": "DDPG, 1 step, γ = 0.96",
    "critics ddpg stored-clipped": "DDPG, 1 step, γ = 0.96",
    "critics": "TD3, 1 step, γ = 0.96",
    "critics sac one-module": "SAC, 1 step, γ = 0.96",
    "critics sac smoothed": "SAC, 1 step, γ = 0.96",
    "critics sac tuned": "SAC, 1 step, γ = 0.96",
    "critics one-module": "TD3, 1 step, γ = 0.96",
    "critics target-actor logged": "TD3, 1 step, γ = 0.96",
    "critics target-actor fixed-policy": "TD3, 1 step, γ = 0.96",
    "critics target-actor through-numpy": "TD3, 1 step, γ = 0.96",
    "critics sac one-pass": "SAC, 1 step, γ = 0.96",
    "array_table": "tabular Q-learning, γ = 0.9",
    "array_table sarsa taxi float32": "tabular Sarsa, γ = 0.9",
    "array_table expected random-start mask": "tabular Expected Sarsa, γ = 0.9",
    "dict_table blackjack": "tabular Q-learning, γ = 0.95",
    "dict_table bins": "tabular Q-learning, γ = 0.95",
    "dict_table prediction": "tabular TD, γ = 0.95",
    "dict_table sarsa traces": "tabular Sarsa, γ = 0.95, λ = 0.8, accumulating traces",
    "dict_table traces watkins": "tabular Q-learning, γ = 0.95, λ = 0.8, accumulating",
    "dict_table traces watkins replacing": "tabular Q-learning, γ = 0.95, λ = 0.8, replacing",
}
WRONG = {
    "replay time-limit": "time-limit",
    "replay time-limit discrete": "time-limit",
    "replay missing-mask": "missing-mask",
    "replay both-flags": "both-flags",
    "replay terminal-reward": "terminal-reward",
    "replay leak own-target": "leaking-gradient",
    "replay leak one-forward": "leaking-gradient",
    "replay broadcast": "broadcasting",
    "replay greedy-action": "wrong-action",
    "replay greedy-action discrete": "wrong-action",
    "replay stale-state": "filler",
    "replay 3-step across": "across-episodes",
    "replay 3-step short-window": "short-window",
    "replay 3-step window-discount": "window-discount",
    "replay own-state": "own-state",
    "replay minimum": "minimum",
    "replay batch-maximum": "batch-maximum",
    "replay frozen": "frozen-target",
    "replay backwards": "frozen-target",
    "replay packed": "other-row",
    "replay stale-flags": "other-row",
    "replay discounted-reward": "discounted-reward",
    "replay double early-choice": "own-state",
    "replay full-row terminal-row": "other-actions",
    "replay 3-step no-flush": "skipped-terminal",
    "replay 3-step early-state": "window-state",
    "replay stuck": "wrong-state",
    "replay shallow": "no-target-network",
    "ring filler": "filler",
    "ring same-step reset-observation": "reset-observation",
    "ring 2-step seam": "seam",
    "ring same-step empty-slot": "empty-slot",
    "ring other-action": "wrong-action",
    "ring partly-frozen": "partly-frozen-target",
    "ring mixture": "target-mixture",
    "laws time-limit": "time-limit",
    "laws softmax-inside missing-mask": "missing-mask",
    "laws lost-mass": "lost-mass",
    "laws quantiles time-limit": "time-limit",
    "laws quantiles reversed": "levels-reversed",
    "laws quantiles low-levels": "levels-too-low",
    "rollouts time-limit clipped": "time-limit",
    "rollouts reset-observation": "reset-observation",
    "rollouts normalised": "normalised-advantage",
    "rollouts across": "across-episodes",
    "rollouts rollout-end": "rollout-end",
    "rollouts broadcast": "broadcasting",
    "rollouts a2c leak": "leaking-gradient",
    "rollouts a2c missing-mask": "missing-mask",
    "rollouts a2c live-advantage": "leaking-advantage",
    "critics ddpg reset-observation": "reset-observation",
    "critics ddpg clean-action": "wrong-action",
    "critics ddpg integer-action": "wrong-action",
    "critics same-action": "same-action",
    "critics early-choice": "own-state",
    "critics early-choice target-actor logged": "own-state",
    "critics early-choice through-numpy": "own-state",
    "critics flipped": "other-row",
    "critics twin-same-action": "same-action",
    "critics twin-acts-again": "two-actions",
    "critics sac twin-acts-again": "two-actions",
    "critics target-actor frozen-actor": "frozen-target",
    "critics ddpg target-actor half-actor": "partly-frozen-target",
    "critics sac one-pass first-action": "own-state",
    "critics sac one-pass first-score": "entropy-state",
    "critics sac one-pass next-twice first-score": "entropy-action",
    "critics first-only": "unused-critic",
    "critics both-follow-first": "unused-critic",
    "critics second-frozen": "frozen-target",
    "critics online-twin": "no-target-network",
    "critics greatest": "greatest-critic",
    "critics second-unmasked": "missing-mask",
    "critics sac time-limit": "time-limit",
    "critics sac entropy-sign": "entropy-sign",
    "critics sac acts-again": "entropy-action",
    "critics sac scores-another smoothed one-module": "entropy-action",
    "critics sac undiscounted": "entropy-discount",
    "critics sac undiscounted tuned one-module": "entropy-discount",
    "critics first-only one-module": "unused-critic",
    "array_table time-limit": "time-limit",
    "array_table random-start": "missing-mask",
    "array_table sarsa redraw": "action-not-taken",
    "array_table sarsa floor": "some-steps",
    "array_table next-action": "wrong-action",
    "array_table next-state": "wrong-state",
    "array_table no-old-value": "old-value",
    "array_table discounted-reward": "discounted-reward",
    "array_table break-first": "skipped-terminal",
    "dict_table sarsa traces keep-traces": "traces-across-episodes",
    "dict_table sarsa traces no-decay": "traces-decay",
}
VARIANTS = {
    "dict_table traces": ("naive Q(λ)", "q-learning", "uncut-traces"),
    "dict_table traces watkins late-cut": ("naive Q(λ)", "q-learning", "uncut-traces"),
    "array_table": ("Q-learning", "sarsa", "not-as-meant"),
    "critics sac no-entropy": ("TD3 with a stochastic actor and no entropy", "sac", "not-as-meant"),
}
"""Other algorithms than were meant: what each is called, what was meant, and the fault."""
BASELINES = {
    "DQN": "DQN, 1 step, γ = 0.99, Huber loss",
    "DQN 3-step": "DQN, 3 steps, γ = 0.99, Huber loss",
    "QRDQN": "QR-DQN, 1 step, γ = 0.99, 200 quantiles",
    "PPO": "value targets as in PPO, γ = 0.99, λ = 0.95,",
    "A2C": "value targets as in A2C, γ = 0.99, λ = 1,",
    "TD3": "TD3, 1 step, γ = 0.99",
    "SAC": "SAC, 1 step, γ = 0.99",
}
UNKNOWN = {
    "dict_table monte-carlo": "fit no family",
    "dict_table dyna": "as by replay or planning",
    "array_table clipped": "clips its targets",
    "array_table step-on-reward": "overwrites the old value",
    "critics sac scores-mean": "not seen to come from the random draw",
    "critics early-choice through-numpy logged": "could not be traced",
    "critics sac no-alpha": "α, 1, was not seen in the actor's loss",
    "critics sac tuned stale-alpha": "α, 0.2, was not seen in the actor's loss",
    "array_table inverted-mask": "No target has a next value",
}


def command(case):
    name, *words = case.split()
    return [str(SCRIPTS / f"{name}.py"), *words]


def watched(case, **options):
    if "_table" in case:
        return checks.watch(command(case), **{"updates": 400} | options)
    if not TORCH:
        pytest.skip(needs_torch.kwargs["reason"])
    options = {"updates": 400 if "no-buffer" in case else 120} | options
    return checks.watch(command(case), python=TORCH, **options)


def assert_holds(case, description, **options):
    result = watched(case, **options)
    assert result.outcome == "holds", result.reason
    assert result.found.description.startswith(description)
    assert "naive" not in result.found.description
    assert all(tally.rows and not tally.wrong for tally in result.tallies)


def assert_named_and_not_as_meant(case, **options):
    name, meant, fault = VARIANTS[case]
    result = watched(case, algorithm=meant, **options)
    assert (result.outcome, result.fault) == ("refuted", fault), result.reason
    assert name in result.found.description


def assert_inconclusive(case, **options):
    result = watched(case, **options)
    assert result.outcome == "inconclusive"
    assert UNKNOWN[case] in result.reason


def assert_refuted(case, fault, **options):
    result = watched(case, target_period=30 if case == "replay frozen" else None, **options)
    assert (result.outcome, result.fault) == ("refuted", fault), result.reason
    assert result.witness.expected != result.witness.actual
    assert result.witness.line.rpartition(":")[0].endswith(".py")
    return result

"""What an audit says of faults that it has no name for."""

from functools import partial
from itertools import count

import numpy as np
import pytest

from tdcheck.checks.audits.auditing import audit
from tests.checks.audits import correct, faulty
from tests.checks.audits.correct import changed

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def flag_read_late(x):
    return np.concatenate([x["terminated"][1:], x["terminated"][-1:]])


def outliving(rewards, values, next_values, terminated, gamma, lam):
    never = terminated & False
    return correct.gae(rewards, values, next_values * ~terminated, never, never, gamma, lam)


def queue_not_emptied(terminated, **x):
    x["next_values"] = x["next_values"] * ~terminated
    return correct.n_step(terminated=terminated & False, **x)


def spacing_ignored(values, atoms):
    return correct.two_hot(values - atoms[0], np.arange(len(atoms)))


def bonus_escapes(rewards, terminated, gamma, q_next, log_probs, alpha):
    return correct.td3(rewards, terminated, gamma, q_next) - gamma * alpha * log_probs


def ratio_on_reward(ratios, rho_bar, c_bar, rewards, lam, **x):
    weighted, traces = np.minimum(ratios, rho_bar) * rewards, lam * np.minimum(ratios, c_bar)
    return x["values"] + correct.corrections(weighted, **x, weights=1, traces=traces)


def drops_in_all(rewards, discounts, next_quantiles, drop):
    return correct.tqc(rewards, discounts, next_quantiles.reshape(len(rewards), 1, -1), drop)


def illegal_maximum(rewards, terminated, gamma, q_next, legal):
    return correct.q_learning(rewards, terminated, gamma, q_next)


def stateful(calls, **x):
    return correct.td3(x["rewards"] + next(calls), x["terminated"], x["gamma"], x["q_next"])


def divided_by_width(theta, targets, kappa):
    return correct.quantile_loss(theta, targets, kappa) * kappa / kappa


def never_improved(P, R, gamma):
    states, actions = np.arange(len(R)), R.argmax(axis=1)
    return np.linalg.solve(np.eye(len(R)) - gamma * P[actions, states], R[states, actions])


def transposed(P, R, gamma):
    V = np.zeros(len(R))
    for _ in range(400):
        V = (R + gamma * (V @ P).T).max(axis=1)
    return V


# The contract, the function, and words that its explanation must have.
EXPLAINED = {
    "centred advantages": (
        "gae",
        lambda **x: correct.gae(**x) - correct.gae(**x).mean(),
        "advantage - mean_of_all(advantage)",
    ),
    "an empty slice": (
        "truncated-quantile-target",
        lambda **x: correct.tqc(**x)[:, : None if x["drop"] else 0],
        "comes right with drop = 1",
    ),
    "a policy that is never improved": ("optimal-values", never_improved, "is not optimal"),
    "a transposed model": ("optimal-values", transposed, "swap_axes(P, S, J)"),
    "the end flag is read late": (
        "gae",
        changed(correct.gae, terminated=flag_read_late),
        "next_or_last(terminated, T)",
    ),
    "the advantage outlives its episode": ("gae", outliving, "`gamma * lam` in place of"),
    "the queue is not emptied": (
        "n-step-returns",
        queue_not_emptied,
        "`truncated` in place of `terminated | truncated`",
    ),
    "two-hot ignores the spacing": (
        "two-hot",
        spacing_ignored,
        "in place of `(values - v_min) / spacing`",
    ),
    "the bonus escapes the mask": (
        "soft-target",
        bonus_escapes,
        "`rewards - alpha * gamma * log_probs`, and should be `rewards`",
    ),
    "the ratio weights the reward alone": (
        "v-trace",
        ratio_on_reward,
        "`rho * rewards` in place of",
    ),
    "TQC drops too few": (
        "truncated-quantile-target",
        drops_in_all,
        "`drop` in place of `C * drop`",
    ),
    "an illegal maximum": ("q-learning-target", illegal_maximum, "in place of `where(legal"),
    "one sweep": ("optimal-values", lambda R: R.max(axis=1), "`V = max(R, A)`"),
    "the greatest critic": (
        "soft-target",
        changed(correct.soft_target, q_next=lambda x: x["q_next"].max(1, keepdims=True)),
        "`max(q_next, C)` in place of",
    ),
    "the likeliest action": (
        "categorical-control-target",
        faulty.most_likely_action,
        "is the answer for action",
    ),
    "clipped rewards": (
        "sarsa-target",
        changed(correct.sarsa, rewards=lambda x: x["rewards"].clip(-3, 3)),
        "clip(rewards, -3, 3)",
    ),
    "six actions": (
        "q-learning-target",
        changed(correct.q_learning, q_next=lambda x: x["q_next"][:, :6]),
        "right once A (actions) is cut from 7 to 6",
    ),
    "a sign": (
        "quantile-gradient",
        lambda **x: -correct.quantile_gradient(**x),
        "in place of `-mean(",
    ),
    "no lambda": (
        "gae",
        changed(correct.gae, lam=lambda x: 1),
        "`gamma` in place of `gamma * lam`",
    ),
    "a NaN": ("quantile-loss", divided_by_width, "right with kappa = 1/2"),
    "two critics": (
        "soft-target",
        changed(
            correct.soft_target,
            q_next=lambda x: x["q_next"][:, [0, 1, *range(x["q_next"].shape[1])]],
        ),
        "but not with C = 2",
    ),
    "state": ("soft-target", partial(stateful, count()), "answers differently"),
    "swapped shares": (
        "categorical-projection",
        partial(faulty.textbook, on_atom=lambda b, last: 1, swap=True),
        "is `probs[0] + probs[1] * values[1]`",
    ),
    "probabilities times atoms": (
        "categorical-target",
        changed(correct.categorical_target, next_probs=lambda x: x["next_probs"] * x["atoms"]),
        "next_probs * atoms",
    ),
    "lost writes": (
        "categorical-projection",
        faulty.by_fancy_index,
        "write_at",
    ),
    "an index past the end": (
        "categorical-projection",
        faulty.one_above,
        "`K` in place of `K - 2`",
    ),
    "an index that overshoots": (
        "categorical-projection",
        faulty.unclipped_index,
        "Clip the index",
    ),
    "mass lost as it overshoots": (
        "categorical-projection",
        faulty.upper_index_clipped,
        "Clip the index",
    ),
    "a target that overshoots": (
        "categorical-target",
        partial(correct.categorical_target, project=faulty.unclipped_index),
        "Clip the index",
    ),
    "a raw ratio": ("retrace-returns", faulty.with_traces(np.divide), "in place of `minimum(1,"),
    "a transposed policy": (
        "tree-backup-returns",
        changed(correct.tree_backup, pi_next=lambda x: x["pi_next"].T),
        "swap_axes(pi_next, T, A)",
    ),
    "no tail": ("n-step-returns", faulty.tail_dropped, "T − n + 1"),
    "no absolute error": (
        "quantile-loss",
        lambda **x: correct.quantile_loss(**x) * (x["kappa"] > 0),
        "with kappa = 0, the output is `0`",
    ),
    "a maximum over the batch": (
        "q-learning-target",
        lambda rewards, terminated, gamma, q_next: rewards + gamma * q_next.max() * ~terminated,
        "max_of_all(q_next)",
    ),
}


QUICK = [
    "a policy that is never improved",
    "a transposed model",
    "the end flag is read late",
    "two-hot ignores the spacing",
    "the bonus escapes the mask",
    "the ratio weights the reward alone",
    "TQC drops too few",
    "clipped rewards",
    "six actions",
    "a NaN",
    "two critics",
    "state",
    "lost writes",
    "an index that overshoots",
]
"""One for each way to explain. matrix.py has the rest."""


@pytest.mark.parametrize("name", QUICK)
def test_the_explanation_points_to_the_cause_and_names_no_other_fault(name):
    contract, function, words = EXPLAINED[name]
    result = audit(function, contract)
    assert (result.outcome, result.fault) == ("refuted", None)
    assert words in result.hint


def test_a_fault_that_fits_only_the_simple_cases_is_not_named():
    def two_faults(x):
        return x["terminated"] | x["truncated"] | (abs(x["rewards"]) > 100)

    result = audit(changed(correct.q_learning, terminated=two_faults), "q-learning-target")
    assert result.fault is None and "as if" not in result.hint
    assert "with truncated = True, the output is `rewards`" in result.hint


def test_two_slips_at_once_are_written_out_beside_the_right_formula():
    def target(rewards, terminated, gamma, q_next):
        return correct.q_learning(rewards * 0.375, terminated, gamma**2, q_next)

    assert audit(target, "q-learning-target").hint.startswith(
        "Around a nearby input, the output is `3/8 * rewards + gamma**2 * q_next`, "
        "and should be `rewards + gamma * q_next`."
    )


def test_an_edit_may_not_break_each_tie_as_it_suits():
    def nearly_best(x):
        close = np.isclose(x["q_select"], x["q_select"].max(axis=1, keepdims=True))
        return close.astype(float)

    hint = audit(changed(correct.double_q, q_select=nearly_best), "double-q-target").hint
    assert "float16" not in hint and "is the answer for action" in hint


@pytest.mark.usefixtures("no_edits")
def test_the_quantiles_that_tqc_kept_are_ranked():
    hint = audit(drops_in_all, "truncated-quantile-target").hint
    assert "kept those ranked [1, 2, 3, 4, 5, 6, 7, 8, 9, 10] from the least, not 1 to 4" in hint


def test_a_pinned_size_is_not_blamed():
    stretched = changed(correct.quantile_loss, targets=lambda x: 1.3 * x["targets"])
    assert "is cut from" not in audit(stretched, "quantile-loss", atoms=32).hint

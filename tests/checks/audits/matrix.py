"""The audits that the default suite has no time for. They run only when pytest names this file."""

import pytest

from tdcheck.checks.audits.auditing import audit
from tests.checks.audits import test_auditing as auditing
from tests.checks.audits import test_explanations as explanations
from tests.checks.audits import test_real_inputs as real
from tests.checks.audits import unlisted

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def rest(everything, quick):
    return [key for key in everything if key not in quick]


@pytest.mark.parametrize("index", rest(range(len(auditing.CORRECT)), auditing.QUICK_CORRECT))
def test_correct_code(index):
    auditing.test_correct_code_holds_and_its_conventions_are_named(index)


@pytest.mark.parametrize("index", rest(range(len(auditing.FAULTY)), auditing.QUICK_FAULTY))
def test_known_faults(index):
    auditing.test_a_fault_is_caught_shrunk_named_and_replayed(index)


@pytest.mark.parametrize("name", auditing.SUBTLE)
def test_subtle_faults_with_their_hints(name):
    auditing.test_a_fault_of_no_known_kind_is_caught_too(name)


@pytest.mark.parametrize("name", rest(real.WRONG, real.QUICK))
@pytest.mark.usefixtures("no_edits")
def test_faults_on_real_inputs(name):
    real.test_it_is_refuted_and_its_witness_replays(name)


@pytest.mark.parametrize("name", rest(explanations.EXPLAINED, explanations.QUICK))
def test_explanations(name):
    explanations.test_the_explanation_points_to_the_cause_and_names_no_other_fault(name)


# Words that point to the cause.
UNLISTED = {
    "gae_seeded_with_bootstrap": "`where(is_last(T), next_values, next(advantage, T))`",
    "gae_resets_every_environment": "`max(terminated | truncated, N)` in place of",
    "v_trace_caps_after_lam": "`minimum(trace, c_bar)` in place of `trace`",
    "v_trace_carries_the_target": "`gamma * lam * ratios[0] * values[1]`",
    "projection_with_wrong_row_offsets": "output[0, 1] is `probs[1, 1] + probs[1, 0]",
    "projection_with_unscaled_kernel": "`distance` in place of `distance / spacing`",
    "two_hot_of_symmetric_support": "`-v_max` in place of `v_min`",
    "two_hot_overwritten_at_the_top": "with no value above the last atom but one",
    "target_masks_the_probabilities": "with discounts = 0, output[0] is `0`",
    "target_softmaxes_twice": "`softmax(next_probs, K)` in place of",
    "control_takes_the_first_rows_action": "`first(scores, B)` in place of `scores`",
    "loss_normalises_over_the_batch": "`log_softmax(logits, B)` in place of",
    "soft_entropy_outside_the_mask": "- alpha * log_probs`, and should be",
    "soft_uses_two_critics": "`keep(q_next, 2, C)` in place of `q_next`",
    "tqc_slices_to_minus_zero": "comes right with drop = 1",
    "n_step_discounts_by_full_n": "Known fault, short-window-full-discount",
    "n_step_breaks_before_the_reward": "Known fault, mask-erases-reward",
    "lambda_loses_weight_at_time_limits": "- gamma * lam * next_values`, and should be",
    "tree_backup_skips_step_zero": "`is_last(T) | is_first(T)` in place of",
    "retrace_subtracts_the_expectation": "`expected` in place of `q_taken`",
    "q_learning_multiplies_by_legal": "`0` in place of `inf`",
    "q_learning_inverts_integers": "`int(terminated)` in place of `terminated`",
    "sarsa_takes_from_the_flat_array": "`first(q_next, B)` in place of `q_next`",
    "double_q_sums_tied_actions": "gamma * q_next[1] + gamma * q_next[0]`, and should be",
    "expected_sarsa_assigns_the_greedy_share": "Known fault, greedy-share",
    "solver_stops_on_a_signed_change": "comes right with R never negative",
    "quantile_loss_with_unscaled_tail": "`abs(error) - kappa / 2` in place of",
    "quantile_loss_sorts_without_levels": "Known fault, sorted-theta",
    "quantile_gradient_without_abs": "`weight = tau - (error < 0)` in place of",
    "quantile_target_reshapes_for_transpose": "`reshape_then_transpose(next_quantiles, A, N)`",
}


@pytest.mark.parametrize("name", unlisted.FAULTS)
def test_unlisted_faults(name):
    contract, function = unlisted.FAULTS[name]
    result = audit(function, contract)
    assert result.outcome == "refuted" and UNLISTED[name] in result.hint
    assert (result.fault is not None) == UNLISTED[name].startswith("Known fault")

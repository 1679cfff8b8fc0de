"""The public names. One that leaves these lists needs an upgrade step in the changelog."""

import subprocess
import sys
from importlib import import_module

import pytest

EXPORTED = {
    "theory": """
        Analysis Cauchy InputError Model Modulus Normal Outcome Schedule Solution Transition
        Uniform analyse apply certainty_equivalence chain_of estimate_modulus load merged modulus
        n_step_chain pair_chain parse solve state_chain uniform_policy with_policy
    """,
    "algorithms": """
        CATALOGUE ENDED Algorithm Engine Episodes ExactLearner Learner Setup batch_monte_carlo
        batch_td learn rules
    """,
    "checks": """
        Claim Comparison Divergence Evidence Figure Findings Panel Series Trial all_of at_most
        audit check claim claims converge diverge equal exact_moments expected_target explain
        largest_reward less predict prove_rule read_result replay replay_audit rule setup_for
        status update verify watch exercise_sheet mark
    """,
    "checks.strategies": """
        cases categorical_tables chains discounts distributions models policies rationals
        step_sizes supports tables
    """,
    "theory.operators": "backups categorical control losses quantile returns values",
    "theory.operators.backups": "Transition apply composed expected_row transitions",
    "theory.operators.categorical": "categorical cdf cramer_squared even_support project",
    "theory.operators.control": "consistent double epsilon_greedy optimality",
    "theory.operators.losses": "quantile_huber",
    "theory.operators.quantile": """
        levels project quantile_drift quantile_loss quantile_operator
    """,
    "theory.operators.returns": "lambda_returns n_step_returns traced_returns window",
    "theory.operators.values": """
        averaged bellman importance_weighted no_loop sampled_return sigma_return
    """,
}
SHOWN_IN_THE_MANUAL = {
    "checks.proofs.rules": "prove_rule",
    "reports.files": "write_report",
    "theory.models.builtin": """
        cauchy cliffs coin maximization_bias normal random_walk random_walk_19 tic_tac_toe
    """,
    "theory.models.documents": "from_json to_json",
}


@pytest.mark.parametrize("module", EXPORTED)
def test_a_module_exports_these_names_and_no_others(module):
    exported = {}
    exec(f"from tdcheck.{module} import *", {}, exported)
    assert set(exported) == set(EXPORTED[module].split())


@pytest.mark.parametrize("module", SHOWN_IN_THE_MANUAL)
def test_the_names_that_the_manual_shows_stay_where_they_are(module):
    assert set(SHOWN_IN_THE_MANUAL[module].split()) <= set(dir(import_module(f"tdcheck.{module}")))


def test_the_modules_that_the_manual_shows_need_no_import_of_their_own():
    uses = "theory.solve, checks.mark, theory.models.builtin.coin, checks.proofs.rules.prove_rule"
    subprocess.run(
        [sys.executable, "-c", f"from tdcheck import checks, theory; {uses}"], check=True
    )

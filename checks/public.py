"""The names that `tdcheck.checks` exports."""

from tdcheck.checks.agents.watching import watch
from tdcheck.checks.audits.auditing import audit, replay_audit
from tdcheck.checks.convergence.converge import converge
from tdcheck.checks.convergence.diverge import Divergence, diverge
from tdcheck.checks.convergence.moves import exact_moments
from tdcheck.checks.convergence.predict import predict
from tdcheck.checks.convergence.settings import largest_reward, setup_for
from tdcheck.checks.counterexamples.comparisons import Comparison, all_of, at_most, equal, less
from tdcheck.checks.evidence.check import check
from tdcheck.checks.evidence.explain.lessons import explain
from tdcheck.checks.evidence.registry import Claim, Findings, claim, claims
from tdcheck.checks.evidence.replay import replay
from tdcheck.checks.evidence.trials import Trial
from tdcheck.checks.exercises.marking import exercise_sheet, mark
from tdcheck.checks.own_rules import rule
from tdcheck.checks.own_updates import update
from tdcheck.checks.proofs.rules import prove_rule
from tdcheck.checks.results.records import Evidence, Figure, Panel, Series
from tdcheck.checks.results.saved import read_result, status
from tdcheck.checks.results.verification import verify
from tdcheck.checks.windows import expected_target

__all__ = [
    "Claim",
    "Comparison",
    "Divergence",
    "Evidence",
    "Figure",
    "Findings",
    "Panel",
    "Series",
    "Trial",
    "all_of",
    "at_most",
    "audit",
    "check",
    "claim",
    "claims",
    "converge",
    "diverge",
    "equal",
    "exact_moments",
    "exercise_sheet",
    "expected_target",
    "explain",
    "largest_reward",
    "less",
    "mark",
    "predict",
    "prove_rule",
    "read_result",
    "replay",
    "replay_audit",
    "rule",
    "setup_for",
    "status",
    "update",
    "verify",
    "watch",
]

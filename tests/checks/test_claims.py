from contextlib import suppress

import pytest

from tdcheck.checks.evidence.registry import claims
from tdcheck.checks.evidence.statistical import Convergence, NeedsSimulation
from tdcheck.checks.evidence.trials import Trial
from tdcheck.checks.gathering import Plan


@pytest.mark.parametrize("claim", claims(), ids=str)
def test_claim(claim):
    assert claim.verify().outcome == claim.statement.expected


def test_quick_effort_leaves_out_no_algorithm_or_model():
    def runs(claim, effort):
        plan = Plan()
        with suppress(NeedsSimulation):
            list(claim.function(Trial(claim.id, effort, plan=plan)))
        return sum(isinstance(request, Convergence) for request in plan.requests)

    quick, standard = ({c.id: runs(c, e) for c in claims()} for e in ("quick", "standard"))
    assert quick == standard and quick["ex-6.6"] == 5

"""The law test where the run's own moments are out of reach: on a companion, or of the mean."""

from dataclasses import replace

import pytest

from tdcheck.algorithms import CATALOGUE
from tdcheck.algorithms.compiled import sources
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.convergence.law import check_law
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.theory import load

WALK = load("random-walk", discount="0.9")
CASES = [
    ("td", {}, "steps in k"),
    ("td", {"source": "online"}, "steps in k"),
    ("td", {"source": "online", "n_step": 2}, "independent draws"),
    ("td", {"source": "prioritised"}, "independent draws"),
    ("monte-carlo", {}, "episodes cut"),
    ("ctd", {"atoms": 101}, "too large for its covariance"),
]


def law_of(algorithm, settings):
    setup = setup_for(WALK, algorithm, "1/(n+1)^0.6", **settings)
    return check_law(Job(setup, 1000, 32), stand_ins=True)


@pytest.mark.parametrize(("algorithm", "settings", "words"), CASES)
def test_correct_code_passes_and_no_stand_in_passes_for_the_run(algorithm, settings, words):
    part, known = law_of(algorithm, settings)
    assert (part.status, words in part.reason, known) == ("passed", True, {}), part.reason


def miscompile(monkeypatch, **factors):
    def world_of(setup, laws):
        world = sources.world_of(setup, laws)
        for name, factor in factors.items():
            world.outcomes[name] *= factor
        return world

    monkeypatch.setattr("tdcheck.algorithms.compiled.learner.world_of", world_of)


@pytest.mark.parametrize(("algorithm", "settings", "words"), CASES)
def test_targets_a_tenth_too_small_are_caught(monkeypatch, algorithm, settings, words):
    miscompile(monkeypatch, reward=0.9, discount=0.9)
    assert law_of(algorithm, settings)[0].status == "failed"


@pytest.mark.parametrize("factor", [0.97, 1.03])
@pytest.mark.parametrize(("algorithm", "settings", "words"), CASES[:-1])
def test_a_companion_refutes_a_discount_off_by_three_percent(
    monkeypatch, algorithm, settings, words, factor
):
    miscompile(monkeypatch, discount=factor)
    part, _ = law_of(algorithm, settings)
    assert part.status == "failed"
    assert part.reason.startswith("On a companion run") and words in part.reason


def shrunk_td(U, window, constants, target):
    target[0] = window[0].reward + window[0].discount * U[window[0].next, 0] * 19 / 20


def test_a_wrong_rule_is_caught_with_the_default_step_size():
    assert law_of(replace(CATALOGUE["td"], rule=shrunk_td), {})[0].status == "failed"

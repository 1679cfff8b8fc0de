"""Every script with every fault, and Stable-Baselines3 on five seeds. `make matrix` runs this."""

import pytest

from tests.checks.agents.cases import (
    BASELINES,
    RIGHT,
    UNKNOWN,
    VARIANTS,
    WRONG,
    assert_holds,
    assert_inconclusive,
    assert_named_and_not_as_meant,
    assert_refuted,
    watched,
)


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_script_holds(case):
    assert_holds(case, RIGHT[case])


@pytest.mark.parametrize("case", WRONG)
def test_a_planted_fault_is_named(case):
    assert_refuted(case, WRONG[case])


@pytest.mark.parametrize("case", UNKNOWN)
def test_another_algorithm_is_inconclusive(case):
    assert_inconclusive(case)


@pytest.mark.parametrize("case", VARIANTS)
def test_a_variant_holds_only_until_another_algorithm_is_meant(case):
    assert watched(case).outcome == "holds"
    assert_named_and_not_as_meant(case)


@pytest.mark.parametrize("word", ["logged", "fixed-policy", "through-numpy"])
def test_a_target_actor_is_listed_unless_it_was_examined(word):
    result = watched(f"critics target-actor {word}", target_period=1, updates=40)
    assert result.outcome == "holds", result.reason
    assert any("target actor" in text for text in result.unchecked) == (word != "logged")


def test_a_target_actor_is_held_to_the_period():
    result = watched("critics target-actor frozen-actor", target_period=2, updates=40)
    assert (result.fault, result.witness.expected) == ("frozen-target", 2)
    assert "target actor" in result.witness.quantity


def test_a_table_is_named_in_a_script_that_trains_a_network():
    result = watched("replay", table="Q")
    assert result.outcome == "inconclusive"
    assert "--table does not apply" in result.reason


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", BASELINES)
def test_stable_baselines_holds_as_published(name, seed):
    assert_holds(f"baselines {seed} {name}", BASELINES[name], seed=seed, updates=None)


@pytest.mark.parametrize("case", ["PPO subprocesses", "PPO normalised", "SAC normalised"])
def test_its_vector_environments_are_followed(case):
    assert_holds(f"baselines 0 {case}", BASELINES[case.split()[0]])

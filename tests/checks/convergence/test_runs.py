from fractions import Fraction as F

import pytest

from tdcheck.algorithms import CATALOGUE
from tdcheck.checks.convergence.converge import converge
from tdcheck.checks.pairings.shipped import PAIRINGS
from tdcheck.checks.results.saved import status
from tdcheck.theory.errors import InputError
from tdcheck.theory.model import Outcome, chain_of
from tdcheck.theory.models.loading import load
from tdcheck.theory.rewards import Normal

SMALL = load("cliffs,width=3,height=2", discount="4/5")
FOREVER = chain_of([[Outcome(F(1), F(1), 1)], [Outcome(F(1), F(0), 1)]], F(1, 2), start=[1, 0])
FAR, TINY = F(10**7), F(1, 10**9)
AGES = chain_of([[Outcome(1 - TINY, F(1), 0), Outcome(TINY, F(0), None)]], F(1, 2))


def run_of(model, *args, **settings):
    return converge(model, *args, **{"steps": 4000, "replicas": 8, "jobs": 1} | settings).runs[0]


def unmet(run):
    return [hypothesis.name for hypothesis in run.hypotheses if not hypothesis.holds]


def test_every_algorithm_has_a_row():
    assert PAIRINGS.keys() == CATALOGUE.keys()


@pytest.mark.parametrize("source", ["iid", "online"])
@pytest.mark.parametrize("name", [name for name in CATALOGUE if not CATALOGUE[name].linear])
def test_every_algorithm_agrees_and_comes_closer(name, source):
    atoms = {"atoms": 4} if "atoms" in CATALOGUE[name].options else {}
    run = run_of(SMALL, name, source=source, initial="1/2", **atoms)
    assert run.agrees
    assert run.weighted_error < run.checkpoints[0].error.median / 2


def test_results_do_not_depend_on_the_number_of_workers(monkeypatch):
    monkeypatch.setattr("tdcheck.checks.convergence.jobs.BLOCK_REPLICAS", 3)

    def result(jobs):
        found = converge(SMALL, ["td", "qtd"], atoms=3, steps=2**12, replicas=20, jobs=jobs)
        return found.model_dump(exclude={"meta"})

    assert result(1) == result(3)


def test_slow_is_told_from_wrong():
    result = converge("gym:CliffWalking-v1", "td", "1/(n+1)", discount="0.99", steps=10**5)
    (run,) = result.runs
    assert (run.guaranteed, run.agrees, status(result)) == (True, True, 0)
    assert run.checkpoints[-1].error.low > run.checkpoints[0].error.median / 2
    assert run.finding.startswith("Slow, not wrong")
    assert run.prediction.cause == "initial error"


def test_states_that_are_never_reached_are_named_and_left_out():
    run = run_of("gym:FrozenLake-v1", discount="0.95", initial=1, steps=10**5)
    assert run.unreached == ["5", "7", "11", "12", "15"]
    assert run.checkpoints[-1].error.high < 0.5


def test_pairs_that_a_policy_never_takes_are_left_out_online():
    run = run_of(SMALL, "sarsa", source="online")
    assert len(run.unreached) == 3 * len(SMALL.states)
    assert run.least_visits > 0


@pytest.mark.parametrize(
    ("model", "arguments", "settings", "name"),
    [
        (SMALL, ("td", "0.1"), {}, "Robbins–Monro for each entry"),
        (SMALL, ("td", "1/(n+1)^2"), {}, "Robbins–Monro for each entry"),
        (SMALL, ("td",), {"source": "online", "n_step": 2}, "covered by the theorem"),
        (SMALL, ("monte-carlo",), {"truncate": 2}, "covered by the theorem"),
        (SMALL, ("qtd",), {"source": "round-robin", "atoms": 2}, "covered by the theorem"),
        (SMALL, ("qtd", "1/(n+1)/log(n+3)"), {"atoms": 2}, "covered by the theorem"),
        (
            SMALL,
            ("q-learning",),
            {"source": "online", "epsilon": 0},
            "every entry is visited for ever",
        ),
        ("maximization-bias", ("double-q",), {}, "covered by the theorem"),
        (FOREVER, ("td",), {"source": "online"}, "every entry is visited for ever"),
    ],
)
def test_no_guarantee_is_given_without_its_hypotheses(model, arguments, settings, name):
    run = run_of(model, *arguments, **settings)
    assert (run.guaranteed, run.agrees, unmet(run)) == (False, True, [name])


def test_undiscounted_control_has_no_contraction_where_a_policy_never_ends():
    assert unmet(run_of("gym:FrozenLake-v1", "q-learning", discount=1)) == [
        "the operator contracts"
    ]


def test_a_clipping_support_is_named():
    assert "clips" in run_of(SMALL, "ctd", support=(0, 1), atoms=3).finding


def test_a_rescaled_behaviour_policy_is_announced():
    rounded = {
        state: dict.fromkeys(SMALL.actions[0], "0.285714") | {SMALL.actions[0][0]: "0.142857"}
        for state in SMALL.states
    }
    assert "rescaled" in " ".join(converge(SMALL, behaviour=rounded, steps=10).notices)


def test_a_required_error_is_a_gate():
    def gate(error):
        return status(converge("coin", steps=1000, replicas=8, require_error=error))

    assert (gate("0.5"), gate("1e-9")) == (0, 1)


def test_a_run_that_overflows_still_gives_a_result():
    rare = {state: dict.fromkeys(SMALL.actions[0], "1/4") for state in SMALL.states}
    run = run_of(SMALL, "td", "1", behaviour=rare, n_step=4, steps=10**6, replicas=2)
    assert run.agrees
    assert not run.guaranteed


@pytest.mark.parametrize(
    ("algorithm", "rewards"),
    [("ctd", [FAR, FAR + TINY, FAR + 7 * TINY]), ("qtd", [Normal(FAR, TINY**2)])],
)
def test_rounding_raises_no_alarm_where_a_spread_is_tiny_for_its_place(algorithm, rewards):
    chain = chain_of([[Outcome(F(1, len(rewards)), r, None) for r in rewards]], F(1, 2))
    assert run_of(chain, algorithm, "1/2", atoms=5, steps=4).agrees


def test_a_replay_of_nothing_is_no_pass(monkeypatch):
    monkeypatch.setattr("tdcheck.checks.convergence.replay.TRACE", 2)
    assert (
        run_of("random-walk,states=9", "monte-carlo", source="online", steps=1)
        .tests["replay"]
        .status
        == "not applicable"
    )


def test_a_trace_is_the_first_replica_in_fractions():
    result = converge("coin", "td", "1/(n+1)", steps=9, replicas=1, trace=9)
    trace, rewards = result.runs[0].trace, [int(u.samples[0][0]) for u in result.runs[0].trace]
    assert [u.step_size for u in trace[:3]] == ["1", "1/2", "1/3"]
    assert F(trace[-1].after[0]) == F(sum(rewards), 9)
    assert result.runs[0].estimate["x"] == pytest.approx([sum(rewards) / 9])


@pytest.mark.parametrize(
    ("model", "arguments", "settings", "words"),
    [
        (SMALL, ("q-learning",), {"n_step": 3}, "--n-step does not apply to q-learning"),
        (SMALL, (["td", "q-learning"],), {"n_step": 3}, "--n-step does not apply to q-learning"),
        (SMALL, ("td",), {"atoms": 3}, "--atoms does not apply to td"),
        (SMALL, ("td",), {"policy": "uniform", "behaviour": "safe"}, "never takes action"),
        (SMALL, ("q-learning",), {"epsilon": "0.1"}, "use --source online"),
        (SMALL, ("q-learning",), {"policy": "safe"}, "--policy does not apply"),
        (SMALL, ("sarsa",), {"epsilon": "0.1", "behaviour": "uniform"}, "only one"),
        (SMALL, ("sarsa",), {"epsilon": "2"}, "between 0 and 1"),
        (SMALL, ("td", "2/(n+1)"), {}, "at most 1"),
        (SMALL, ("td", "1/n"), {}, "1/(n+1)"),
        (SMALL, ("qtd", "1-n"), {}, "negative"),
        (SMALL, ("TD0",), {}, "Did you mean td"),
        (SMALL, ("td",), {"source": "random"}, "no source"),
        (SMALL, ("td",), {"steps": "1.5"}, "whole number"),
        (SMALL, ("ctd",), {"support": (1, 0)}, "low end first"),
        (SMALL, ("td",), {"replicas": 10**12}, "GB are free"),
        (FOREVER, ("monte-carlo",), {}, "--truncate"),
        (AGES, ("monte-carlo",), {"replicas": 1}, "an episode has passed"),
        (SMALL, ("td",), {"n_step": 10**9}, "at most 10,000"),
        ("cauchy", ("td",), {}, "no mean"),
        ("normal", ("ctd",), {}, "--support"),
    ],
)
def test_a_setting_that_does_not_apply_is_explained(model, arguments, settings, words):
    with pytest.raises(InputError) as refusal:
        run_of(model, *arguments, **settings)
    assert words in str(refusal.value)

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

from tdcheck.algorithms import CATALOGUE, Setup, setups
from tdcheck.algorithms.rules.categorical import ctd, gathered_ctd
from tdcheck.algorithms.setups import LARGEST, initial_table, validate
from tdcheck.theory.errors import InputError
from tdcheck.theory.model import Outcome, chain_of
from tdcheck.theory.options import MAX_SIZE
from tdcheck.theory.rewards import Normal
from tdcheck.theory.schedules.grammar import parse
from tdcheck.theory.transforms import behaviour_chain, state_chain
from tests.lopsided import BEHAVIOUR, MODEL

HALF, ENDS = F(1, 2), (F(-1), F(5))
LOOP = chain_of([[Outcome(F(1), F(1), 0)]], HALF)
TWINS = chain_of([[Outcome(F(1), F(r), None)] for r in (1, 2, 1)], HALF)
NEVER_GO = (F(0), F(1), *BEHAVIOUR[2:])


def setup(name, model=MODEL, **settings):
    return Setup(model, CATALOGUE[name], parse("1"), **settings)


def paying(reward):
    return chain_of([[Outcome(F(1), reward, None)]], HALF)


def test_a_decaying_epsilon_draws_from_all_actions_when_it_explores():
    assert setup("sarsa", epsilon=HALF).drawn_epsilon == HALF
    assert setup("sarsa", exploration=parse("1/(n+1)")).drawn_epsilon == 1


def test_the_dynamics_follow_the_table_and_the_behaviour():
    assert (setup("sarsa").dynamics, setup("sarsa").ratios) == (MODEL, None)
    assert (setup("td").dynamics, setup("td").ratios) == (state_chain(MODEL), None)
    off = setup("td", behaviour=BEHAVIOUR)
    assert (off.dynamics, off.ratios) == behaviour_chain(MODEL, BEHAVIOUR)


@pytest.mark.parametrize(
    ("name", "settings", "width", "horizon", "windowed"),
    [
        ("td", {}, 1, 1, False),
        ("td", {"n_step": 2}, 1, 2, True),
        ("monte-carlo", {}, 1, 0, True),
        ("monte-carlo", {"truncate": 3}, 1, 3, True),
        ("qtd", {}, 32, 1, False),
        ("qtd", {"atoms": 3}, 3, 1, False),
        ("quantile-regression", {"levels": (F(1, 5), HALF)}, 2, 1, False),
    ],
)
def test_the_shape_of_a_run(name, settings, width, horizon, windowed):
    found = setup(name, **settings)
    assert (found.width, found.horizon, found.windowed) == (width, horizon, windowed)


def test_only_a_few_certain_rewards_are_gathered(monkeypatch):
    monkeypatch.setattr(setups, "MAX_GATHERED_REWARDS", 2)
    noisy = paying(Normal(0, 1))
    rules = [setup("ctd", model, support=ENDS).rule for model in (TWINS, MODEL, noisy)]
    assert rules == [gathered_ctd, ctd, ctd]


def test_the_constants_are_the_settings():
    c = setup("q-sigma", epsilon=F(1, 3), sigma=F(1, 5), bound=F(7)).constants()
    assert (c.epsilon, c.sigma, c.bound, c.low, c.stride) == (F(1, 3), F(1, 5), 7, 0, 0)
    assert (tuple(c.policy), c.rows.tolist()) == (MODEL.policy, [0, 1, 2, 3, 4, 5])
    c = setup("qtd", atoms=2).constants()
    assert (c.epsilon, c.levels.tolist(), c.tally.dtype) == (0, [F(1, 4), F(3, 4)], object)
    assert setup("qtd").constants(np.float64).tally.dtype == np.int64
    for atoms, stride in (2, 6), (4, 2):
        c = setup("ctd", support=ENDS, atoms=atoms).constants()
        assert (c.low, c.stride) == (-1, stride)
    assert setup("ctd", support=ENDS).constants().gather.kinds.tolist() == list(range(7))


def test_the_largest_of_a_rules_parameters_must_fit_a_float():
    own = replace(CATALOGUE["td"], name="own")
    with pytest.raises(InputError, match="largest parameter"):
        validate(Setup(MODEL, own, parse("1"), parameters=(F(1), 2 * LARGEST)))


def test_a_reward_that_is_a_symbol_has_no_scale():
    assert setups.reward_scale(paying(object())) == 0


def test_the_first_table():
    assert initial_table(setup("td", initial=F(3))).tolist() == [[3]] * 3
    assert initial_table(setup("q-learning", TWINS, afterstates=(0, 1, 0))).tolist() == [[0]] * 2
    table = initial_table(setup("ctd", LOOP, support=ENDS, atoms=7, initial=F(5, 4)))
    assert table.tolist() == [[0, 0, F(3, 4), F(1, 4), 0, 0, 0]]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("td", {"n_step": 1, "behaviour": BEHAVIOUR}),
        ("td", {"n_step": MAX_SIZE, "initial": ((1,),) * 3}),
        ("td", {"model": replace(MODEL, policy=NEVER_GO), "behaviour": NEVER_GO}),
        ("td", {"initial": -LARGEST}),
        ("td", {"initial": 1 / LARGEST}),
        ("ctd", {"support": (LARGEST / 2, LARGEST)}),
        ("clipped-td", {"bound": F(0)}),
        ("monte-carlo", {}),
        ("monte-carlo", {"model": LOOP, "truncate": 1}),
        ("ctd", {"support": ENDS, "atoms": 2}),
        ("qtd", {"atoms": 1}),
        ("quantile-regression", {"levels": (F(1, 5), HALF)}),
        ("q-sigma", {"sigma": F(0), "behaviour": BEHAVIOUR}),
        ("sarsa", {"epsilon": F(1)}),
        ("expected-sarsa", {"epsilon": HALF}),
        ("q-learning", {"source": "online", "behaviour": BEHAVIOUR}),
        ("q-learning", {"model": TWINS, "afterstates": (0, 1, 0)}),
    ],
)
def test_settings_at_the_edge_are_accepted(name, settings):
    assert validate(setup(name, **settings)) is None


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("td", {"source": "replay"}, "no source 'replay'"),
        ("td", {"truncate": 2}, "--truncate does not apply to td; it is for categorical-mc, mon"),
        ("td", {"parameters": (F(1),)}, "takes no parameters"),
        ("td", {"n_step": True}, "whole number"),
        ("td", {"n_step": 1.5}, "whole number"),
        ("ctd", {"support": (0, 1, 2)}, "low and the high end"),
        ("td", {"behaviour": (*BEHAVIOUR, F(1))}, "for each pair"),
        ("td", {"behaviour": (HALF, *BEHAVIOUR[1:])}, "sum 1"),
        ("td", {"behaviour": (F(-1), F(2), *BEHAVIOUR[2:])}, "a probability"),
        ("td", {"initial": ((1,), (2 * LARGEST,), (1,))}, "so --initial must"),
        ("td", {"model": paying(1 / LARGEST / 2)}, "largest reward"),
        ("td", {"model": paying(Normal(F(1), 2 * LARGEST))}, "largest reward"),
        ("ctd", {"support": (-2 * LARGEST, F(0))}, "so --support must"),
        ("ctd", {"support": (-LARGEST, LARGEST)}, "width of --support"),
        ("clipped-td", {"bound": 2 * LARGEST}, "so --bound must"),
        ("clipped-td", {}, "needs --bound"),
        ("monte-carlo", {"model": LOOP}, "needs episodes that end"),
        ("td", {"n_step": 0}, "--n-step must be at least 1"),
        ("ctd", {"support": ENDS, "atoms": 1}, "--atoms must be at least 2"),
        ("qtd", {"atoms": MAX_SIZE + 1}, "at most"),
        ("sarsa", {"epsilon": F(3, 2)}, "between 0 and 1"),
        ("ctd", {"support": (F(1), F(1))}, "low end first"),
        ("quantile-regression", {"levels": (F(0),)}, "strictly between"),
        ("quantile-regression", {"levels": (F(1),)}, "strictly between"),
        ("quantile-regression", {"levels": (HALF,), "atoms": 2}, "one level for each"),
        ("td", {"initial": ((1,),) * 2}, "3 rows of 1"),
        ("td", {"initial": ((1, 2),) * 3}, "3 rows of 1"),
        ("sarsa", {"epsilon": HALF, "behaviour": BEHAVIOUR}, "only one"),
        ("q-learning", {"epsilon": HALF}, "--epsilon has no effect"),
        ("expected-sarsa", {"behaviour": BEHAVIOUR}, "--behaviour has no effect"),
        ("td", {"behaviour": NEVER_GO}, "'go' in state 'a', which the policy takes"),
        (
            "q-learning",
            {"model": replace(MODEL, policy=NEVER_GO), "behaviour": NEVER_GO, "source": "online"},
            "q-learning must try",
        ),
        ("q-learning", {"model": TWINS, "afterstates": (0, 1)}, "without gaps"),
        ("q-learning", {"model": TWINS, "afterstates": (0, 2, 0)}, "without gaps"),
        ("q-learning", {"model": TWINS, "afterstates": (0, 0, 1)}, "different outcomes"),
    ],
)
def test_a_wrong_setting_is_explained(name, settings, message):
    with pytest.raises(InputError, match=message):
        validate(setup(name, **settings))

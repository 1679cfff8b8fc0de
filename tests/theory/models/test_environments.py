import json
import sys
from fractions import Fraction as F
from types import SimpleNamespace

import gymnasium
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from typer.testing import CliRunner

from tdcheck.reports.cli.application import application
from tdcheck.theory.errors import ModelError
from tdcheck.theory.models.loading import load
from tdcheck.theory.transforms import reachable


@pytest.mark.parametrize(
    ("name", "states", "in_use", "starts"),
    [
        ("FrozenLake-v1", 16, 11, 1),
        ("FrozenLake-v1,map_name=8x8", 64, 53, 1),
        ("CliffWalking-v1", 48, 37, 1),
        ("CliffWalkingSlippery-v1", 48, 37, 1),
        ("Taxi-v4", 500, 400, 300),
    ],
)
def test_every_state_is_kept_with_the_start(name, states, in_use, starts):
    model = load(f"gym:{name}", discount=1)
    assert model.states == tuple(map(str, range(states)))
    assert len(reachable(model)) == in_use
    assert set(model.start) == {0, F(1, starts)}
    assert model.notices == ()


def test_entering_a_hole_ends_the_episode():
    model = load("gym:FrozenLake-v1", discount=1)
    assert set(model.outcomes[4 * 1 + 1]) == {(F(1, 3), 0, y) for y in (0, None, 2)}
    assert model.outcomes[4 * 5] == ((1, 0, None),)


def test_one_next_state_keeps_its_two_rewards():
    law = load("gym:CliffWalkingSlippery-v1", discount=1).outcomes[4 * 36]
    assert {reward for _, reward, successor in law if successor == 36} == {-1, -100}


def test_keywords_reach_the_constructor():
    text = 'gym:FrozenLake-v1,desc=["SG","FF"],success_rate=1/2,reward_schedule=(5,-1,0)'
    assert (F(1, 2), 5, None) in load(text, discount=1).outcomes[2]
    assert load("gym:FrozenLake-v1,is_slippery=false", discount=1).outcomes[2] == ((1, 0, 1),)


def test_an_environment_is_read_without_being_moved():
    environment, twin = gymnasium.make("FrozenLake-v1"), gymnasium.make("FrozenLake-v1")
    environment.reset(seed=1), twin.reset(seed=1)
    assert load(environment, discount=1) == load("gym:FrozenLake-v1", discount=1)
    assert environment.unwrapped.np_random.random() == twin.unwrapped.np_random.random()
    assert environment.unwrapped.s == 0


def test_a_bare_table_is_taken_on_trust_with_notices():
    environment = gymnasium.Env()
    environment.P = [[[(1.0, 0, 2.5, True)]]]
    model = load(environment, discount=1)
    assert model.outcomes == (((1, F(5, 2), None),),)
    assert ["uniform" in model.notices[0], "on trust" in model.notices[1]] == [True, True]


TABLE = {0: {0: [(0.5, 1, 1, False), (0.5, 0, 2.5, True)]}, 1: {0: [(1.0, 0.0, 0, 0)]}}
LAWS = (((F(1, 2), 1, 1), (F(1, 2), F(5, 2), None)), ((1, 0, 0),))


@pytest.mark.parametrize(
    "table", [TABLE, list(TABLE.values()), [list(actions.values()) for actions in TABLE.values()]]
)
def test_a_table_is_read_alone_in_an_object_or_from_json(table, tmp_path):
    (path := tmp_path / "P.json").write_text(json.dumps(table))
    for source in (table, SimpleNamespace(P=table), path):
        assert load(source, discount=1).outcomes == LAWS


def test_states_may_be_tuples_and_terminal_ones_need_no_rows():
    table = {(0, True): {"go": [(1, (1, False), 3, False)]}}
    model = load(table, discount=1, terminal=[(1, False)], policy={(0, True): "go"})
    assert (model.states, model.outcomes) == (("(0, True)",), (((1, 3, None),),))


class Charged(gymnasium.Wrapper):
    """Each step costs 1, and its own P says that it costs `cost`."""

    def __init__(self, cost):
        super().__init__(gymnasium.make("FrozenLake-v1"))
        self.P = {
            x: {a: [(p, y, r - cost, end) for p, y, r, end in law] for a, law in actions.items()}
            for x, actions in self.unwrapped.P.items()
        }

    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


def test_a_wrapper_is_held_to_its_own_table():
    model = load(gymnasium.wrappers.TimeLimit(Charged(1), 5), discount=1)
    assert {outcome.reward for outcome in model.outcomes[0]} == {-1}
    with pytest.raises(ModelError, match="P does not describe"):
        load(Charged(2), discount=1)


def test_only_the_command_line_finds_a_module_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "own_lake.py").write_text(
        "import gymnasium\nprint('registering')\n"
        "gymnasium.register('OwnLake-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv')\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    with pytest.raises(ModelError, match="No module named 'own_lake'"):
        load("gym:own_lake:OwnLake-v0", discount=1)
    line = "solve gym:own_lake:OwnLake-v0 --discount 0.5"
    result = CliRunner().invoke(application(), line.split())
    assert result.exit_code == 0
    assert "registering" not in result.stdout


class Moved(FrozenLakeEnv):
    def reset(self, **keywords):
        super().reset(**keywords)
        self.s = 2
        return self.s, {}


class Shaped(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


class Steady(FrozenLakeEnv):
    """It never slips, though P says that it does."""

    def step(self, action):
        law = self.P[self.s][action]
        _, self.s, reward, ended = law[len(law) // 2]
        return self.s, reward, ended, False, {}


def with_table(table):
    environment = gymnasium.Env()
    environment.P = table
    return environment


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gym:FrozenLake-v1,map_name=None", "the environment is random"),
        ("gym:FrozenLake-v1,max_episode_steps=10", "would have no effect"),
        (Steady(), "did not have the probabilities in P"),
        (with_table([[[(1.0, 0, 1, "False")]]]), "True or False, not 'False'"),
        ("gym:Taxi-v4,fickle_passenger=True", "P does not describe"),
        (Moved(), "started in state 2"),
        (Shaped(), "P does not describe"),
        (gymnasium.wrappers.TransformReward(FrozenLakeEnv(), abs), "wrapper TransformReward"),
        (SimpleNamespace(P=[[[1.0]]]), r"give arrays as a pair \(P, R\)"),
        ({0: {0: [(1.0, 0, 1)]}}, "terminated\\)"),
        ("gym:Blackjack-v1", "no transition table"),
        ("gym:FrozenLak-v1", "did you mean 'FrozenLake-v1'"),
        ("gym:FrozenLake-v1,slippery=true", "slippery"),
        ("gym:FrozenLake-v1,is_slippery=flase", "true or false"),
        ("gym:FrozenLake-v1", "--discount"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(ModelError, match=message):
        load(source, discount=None if message == "--discount" else 1)

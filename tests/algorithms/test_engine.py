"""What a learner is given, and how it pauses. Claims check what it then computes."""

from dataclasses import replace
from fractions import Fraction as F
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from tdcheck.algorithms import CATALOGUE, Engine, Learner, Setup, learn
from tdcheck.algorithms.compiled import learner
from tdcheck.algorithms.compiled.sources import named_laws
from tdcheck.theory.errors import InputError, LimitError, ScheduleError
from tdcheck.theory.model import Outcome, chain_of
from tdcheck.theory.models.builtin import coin
from tdcheck.theory.models.features import load_features
from tdcheck.theory.schedules.grammar import parse
from tests.lopsided import MODEL

LINE = chain_of(
    [[Outcome(F(1), F(1), x + 1 if x < 39 else None)] for x in range(40)],
    F(1),
    start=[F(x == 0) for x in range(40)],
)


def engine(name="td", size="1/(n+1)", model=MODEL, **settings):
    return Engine(Setup(model, CATALOGUE[name], parse(size), **settings), 10)


def test_a_step_may_be_zero_but_not_negative():
    assert engine(size="0*k").sizes.table.max() == 0
    with pytest.raises(ScheduleError, match="after 4 updates"):
        engine(size="(3-k)/3")


def test_each_count_goes_to_its_own_law():
    found = engine("sarsa")
    laws = named_laws(found.setup)
    flat = np.array([p for group in laws.values() for law in group for p in law])
    assert {name: list(map(list, rows)) for name, rows in found.by_law(flat).items()} == laws


def test_memory_has_the_room_that_a_run_needs_and_no_more():
    plain = Learner(engine()).memory
    assert (plain.tables.shape, plain.trace.size) == ((1, 3, 1), 0)
    assert plain.windows.size == plain.priorities.size == 0
    assert Learner(engine(source="prioritised")).memory.priorities.shape == (1, 6)


def test_a_trace_is_taken_once():
    run = Learner(engine(source="round-robin"), trace=8)
    assert run.run(2).take_trace()["entry"].tolist() == [0, 1]
    assert run.run(3).take_trace()["entry"].tolist() == [2]


def test_the_reports_add_up_to_the_updates():
    run, reports = Learner(engine(), range(3)), []
    run.run(5, reports.append).run(9, reports.append).run(9, reports.append)
    assert reports == [15, 12]


@pytest.mark.parametrize(("seconds", "growth"), [(1e-6, 16), (0.05, 2), (0.2, 0.5)])
def test_the_pauses_move_towards_their_interval(seconds, growth, monkeypatch):
    clock = count(1, seconds)
    monkeypatch.setattr(learner, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    run, reports = Learner(engine()), []
    run._budget = 1000
    run.run(1001 + int(1000 * growth) + 50, reports.append)
    assert abs(reports[1] - 1000 * growth) <= 1


@pytest.mark.parametrize(
    ("name", "settings", "work"),
    [
        ("td", {"source": "synchronous", "n_step": 5}, 40 * 5),
        ("qtd", {"atoms": 3}, 3 * 3),
        ("td-lambda", {"source": "online", "lam": F(1)}, 40),
        ("monte-carlo", {}, learner.MAX_WINDOW),
    ],
)
def test_the_first_pause_comes_sooner_when_a_step_may_be_more_work(name, settings, work):
    assert Learner(engine(name, model=LINE, **settings))._budget == 1 + 2**20 // work


def test_a_run_that_was_interrupted_brings_every_replica_along():
    run = Learner(engine(), range(2))
    run._budget = 100
    with pytest.raises(ZeroDivisionError):
        run.run(100, lambda made: 1 / 0)
    assert run.run(40).memory.cursors["k"].tolist() == [100, 40]


def test_a_short_window_slides_without_growing():
    run = Learner(engine(model=LINE, source="online", n_step=2))
    for until in range(1, 40):
        assert run.run(until).memory.windows.shape == (1, 16)


def test_a_window_grows_up_to_its_limit(monkeypatch):
    episodes = engine("monte-carlo", model=LINE, source="online")
    monkeypatch.setattr(learner, "MAX_WINDOW", 64)
    run = Learner(episodes).run(40)
    assert run.tables.ravel().tolist() == list(range(40, 0, -1))
    assert run.memory.windows.shape == run.memory.returns.shape == (1, 64)
    monkeypatch.setattr(learner, "MAX_WINDOW", 32)
    with pytest.raises(LimitError, match="--truncate"):
        Learner(episodes).run(40)


def test_the_driver_is_compiled_for_the_width_and_for_shared_rows():
    twins = chain_of([[Outcome(F(1), F(r), None)] for r in (4, 4, 8)], F(0))
    assert learn(twins, "qtd", "1", 1, atoms=2, source="round-robin")[0, 0].tolist() == [0.25, 0.75]
    shared = learn(twins, "q-learning", "1/2", 3, afterstates=(0, 0, 1), source="round-robin")
    assert shared.ravel().tolist() == [3, 4]


def banded(size, *counts):
    rows = [[i < counts[x % len(counts)] for i in range(size)] for x in range(40)]
    return {"features": load_features(LINE, np.array(rows, int))}


@pytest.mark.parametrize(
    ("name", "settings", "sizes"),
    [
        ("qtd", {"atoms": 31}, (0, None, None)),
        ("qtd", {"atoms": 32}, (32, None, None)),
        ("td", banded(7, 7), (1, None, None)),
        ("td", banded(8, 2, 3), (1, 8, 8)),
        ("td", banded(32, 32), (1, 32, 32)),
        ("td", banded(33, 33), (1, 0, 0)),
        ("td", banded(33, 2), (1, 0, 2)),
        ("td", banded(33, 2, 3), (1, 0, 0)),
    ],
)
def test_which_sizes_are_constants_in_compiled_code(name, settings, sizes, monkeypatch):
    found = engine(name, model=LINE, **settings)
    monkeypatch.setattr(learner, "compiled", lambda function, arguments, traits: traits)
    assert tuple(map(found.drive.get, ("WIDTH", "WEIGHTS", "ACTIVE"))) == sizes


@pytest.mark.parametrize(
    ("name", "settings", "own"),
    [("td", {}, True), ("qtd", {}, True), ("td", {"n_step": 2}, False), ("double-q", {}, False)],
)
def test_which_trajectories_get_code_of_their_own(name, settings, own, monkeypatch):
    online, iid = (engine(name, source=source, **settings) for source in ("online", "iid"))
    monkeypatch.setattr(learner, "compiled", lambda function, arguments, traits: traits)
    assert (online.drive["ONLY_ONLINE"], iid.drive["ONLY_ONLINE"]) == (own, False)


def unknown_to_numba(step):
    return step.absent


def calls_it(U, window, constants, target):
    target[0] = unknown_to_numba(window[0])


def test_a_rule_that_does_not_compile_is_shown_its_innermost_line():
    broken = Setup(MODEL, replace(CATALOGUE["td"], rule=calls_it), parse("1"))
    line = unknown_to_numba.__code__.co_firstlineno + 1
    with pytest.raises(InputError, match=f"test_engine.py, line {line}: Numba cannot compile"):
        Learner(Engine(broken, 1)).run(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"replicas": 0}, "at least 1"),
        ({"seed": 0.5}, "whole number"),
        ({"afterstates": [0.5]}, "whole number"),
    ],
)
def test_a_wrong_count_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        learn(coin(), "q-learning", "1", 1, **settings)


def test_plain_settings_are_read_exactly():
    start = learn(coin(), "double-q", "1", 0, initial=[["1/4", 0.5]], epsilon=None)
    assert start.tolist() == [[[0.25, 0.5]]]
    assert learn(coin(), "qtd", "1", 0, atoms=3).shape == (1, 1, 3)


@pytest.mark.parametrize(
    ("settings", "summed", "held"),
    [({}, 0, 0), ({"average": True}, 1, 0), ({"source": "synchronous"}, 0, 2)],
)
def test_a_replica_has_room_only_for_what_it_uses(settings, summed, held):
    memory = Engine(Setup(coin(), CATALOGUE["tdc"], parse("1"), **settings), 1).memory(
        range(3), 0, 0
    )
    assert (memory.sums.shape[:2], memory.old.shape[:2]) == ((3, summed), (3, held))
    assert memory.visits.shape == memory.chances.shape == (3, 1)


def test_a_synchronous_step_starts_from_the_initial_weights_and_empty_slots():
    found = engine("tdc", model=coin(), source="synchronous")
    found.initial = np.full_like(found.initial, 7)
    assert found.memory(range(1), 0, 0).old.ravel().tolist() == [7, 0]


def test_traces_follow_a_trajectory_by_default():
    assert learn(LINE, "td-lambda", "1", 1, lam=0)[0, :2, 0].tolist() == [1, 0]

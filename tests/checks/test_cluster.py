"""A real scheduler and real workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest

from tdcheck.checks import check, converge, setup_for
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.results.provenance import identity
from tdcheck.checks.running import cluster as clusters
from tdcheck.theory.errors import InputError
from tdcheck.theory.models.builtin import coin
from tests.programs import ROOT, claims_text, copy_packages, until

pytest.importorskip("distributed")

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
RULE = """
from tdcheck.checks import rule
from algorithms.targets import backed_up

@rule("v")
def mine(U, window, constants, target):
    step = window[0]
    target[0] = backed_up(step.reward, step.discount, U[step.next, 0])
"""


@contextmanager
def started(folder):
    processes = []
    card = folder / "scheduler.json"
    (folder / "algorithms.py").write_text("raise ImportError('the namesake beside the worker')")

    def spawn(*arguments, **env):
        env = os.environ | {"TMPDIR": str(folder), "OMP_NUM_THREADS": "1"} | env
        with (folder / f"{len(processes)}.log").open("w") as log:
            command = [*DASK, *arguments, *LOCAL]
            processes.append(subprocess.Popen(command, cwd=folder, env=env, stderr=log))

    def add_worker(**env):
        name = str(len(processes))
        spawn("worker", address, "--no-nanny", "--nthreads", "1", **env)
        until(lambda: "Registered to" in (folder / f"{name}.log").read_text())
        return processes[-1]

    try:
        spawn("scheduler", "--port", "0", "--scheduler-file", str(card))
        until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError) as empty:
            patch.setattr(clusters, "FIRST_WORKER", 0)
            check("prop-6.2", scheduler=address)
        workers = [add_worker(), add_worker()]
        yield SimpleNamespace(
            address=address,
            scheduler=processes[0],
            workers=workers,
            add_worker=add_worker,
            when_empty=str(empty.value),
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def doomed(tmp_path):
    """A cluster for a test that kills a part of it, since xdist may run any other test next."""
    with started(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's folder. Its modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    # pytest puts the checkout on the path, where `algorithms` would be ours.
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", str(ROOT))])
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)
    for name in "algorithms", "algorithms.targets":
        sys.modules.pop(name, None)


@pytest.fixture
def hidden(home, monkeypatch):
    """The user's files vanish as soon as they are packed, so no worker can see them."""

    def pack_and_remove(files, pack=clusters.packed):
        sent = pack(files)
        for path in home.rglob("*.py"):
            path.unlink()
            sys.modules.pop(path.stem, None)
        return sent

    return lambda: monkeypatch.setattr(clusters, "packed", pack_and_remove)


def first_on_path(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def bits(result):
    return result.model_dump_json(exclude={"meta"})


def test_no_workers(dask):
    assert f"has no workers; start some with `dask worker {dask.address}`" in dask.when_empty


def test_our_claims_give_the_same_bits(dask):
    given = {"ids": ["prop-6.2", "eq-6.10"], "effort": "quick", "seed": 3}
    assert bits(check(**given, scheduler=dask.address)) == bits(check(**given, jobs=1))


def test_claims_travel_with_their_neighbours_and_never_go_stale(dask, home, hidden):
    hidden()
    for value, outcome in (1, "holds"), (22, "refuted"):
        (home / "beside_the_claims.py").write_text(f"VALUE = {value}")
        text = claims_text("VALUE", a="pass", b="pass", c="pass")
        (home / "mine.py").write_text(f"from beside_the_claims import VALUE\n{text}")
        for name in [name for name in sys.modules if name.startswith("tdcheck_user_")]:
            del sys.modules[name]
        result = check(file="mine.py", scheduler=dask.address)
        assert [claim.outcome for claim in result.claims] == [outcome] * 3
        assert "--claims mine.py" in result.claims[0].command


def test_a_comparison_with_a_rule_that_the_workers_cannot_see(dask, home, hidden):
    (home / "algorithms").mkdir()  # Theirs, with the name of one of our packages.
    (home / "algorithms/__init__.py").touch()
    (home / "algorithms/targets.py").write_text("def backed_up(r, g, u):\n    return r + g * u\n")
    (home / "rule.py").write_text(RULE)
    given = "coin", ["rule.py:mine", "ctd"], ["1/(n+1)^0.7", "1/10"]
    sizes = {"steps": 20_000, "replicas": 250, "atoms": 5}
    here, shares = converge(*given, **sizes), []
    hidden()
    there = converge(
        *given, **sizes, scheduler=dask.address, progress=lambda s, _: shares.append(s)
    )
    assert bits(there) == bits(here)
    assert shares == sorted(shares) and shares[-1] > 0.5 and len(set(shares)) > 3


def test_a_whole_update_that_the_workers_cannot_see(dask, home, hidden):
    examples = Path(__file__).parents[2] / "examples/own_updates.py"
    (home / "rule.py").write_text(examples.read_text())
    given, sizes = ("coin", "rule.py:target_table"), {"steps": 1000, "replicas": 4}
    here = converge(*given, **sizes)
    hidden()
    assert bits(converge(*given, **sizes, scheduler=dask.address)) == bits(here)


def test_a_worker_builds_a_jobs_engine_once(dask):
    def mark(job):
        return os.getpid(), vars(job.engine).setdefault("mark", os.urandom(8))

    job = Job(setup_for(coin(), "td", "1/(n+1)"), 4, 1)
    with clusters.cluster(dask.address, None, shared=(Job,)) as executor:
        marks = set(executor.map(mark, [job] * 12))
    assert len(marks) == len({pid for pid, _ in marks}) <= 2


def test_a_worker_is_killed_mid_run(doomed):
    given = {"model": "coin", "steps": 2**20, "replicas": 96}
    shares = []

    def kill(share, doing):
        if share > 0:
            shares.append(share)
            doomed.workers[0].kill()

    there = converge(**given, scheduler=doomed.address, progress=kill)
    assert shares[0] < 0.5 and doomed.workers[0].wait(10) < 0
    assert bits(there) == bits(converge(**given))


def test_a_worker_with_other_code_is_refused_whenever_it_joins(dask, tmp_path):
    with (copy_packages(tmp_path) / "tdcheck/algorithms/advance.py").open("a") as source:
        source.write("# Edited.\n")
    refusal = rf"127.0.0.1:\d+ has source code \w+, not {identity()['source code']}"
    with clusters.cluster(dask.address, None) as executor:
        stranger = dask.add_worker(PYTHONPATH=first_on_path(tmp_path))
        with pytest.raises(InputError, match=refusal):
            until(lambda: any(executor.map(time.sleep, [0.05] * 8)))
    with pytest.raises(InputError, match=refusal):
        check("prop-6.2", scheduler=dask.address)
    stranger.kill()
    stranger.wait()


def test_other_library_versions_are_refused(dask, monkeypatch):
    monkeypatch.setattr(clusters, "identity", lambda: identity() | {"numpy": "1.0"})
    with pytest.raises(InputError, match=r"has numpy \S+, not 1\.0"):
        check("prop-6.2", scheduler=dask.address)


def test_a_worker_that_rounds_differently_is_refused(dask, tmp_path):
    nudged = "import math; exp = math.exp; math.exp = lambda x: math.nextafter(exp(x), 0)"
    (tmp_path / "sitecustomize.py").write_text(nudged)
    stranger = dask.add_worker(PYTHONPATH=first_on_path(tmp_path))
    with pytest.raises(InputError, match=r"has rounding \w+, not \w+"):
        check("prop-6.2", scheduler=dask.address)
    stranger.kill()
    stranger.wait()


def test_a_scheduler_that_dies_mid_run(doomed):
    def kill(share, doing):
        doomed.scheduler.kill()

    with pytest.raises(InputError, match="lost the connection"):
        converge("coin", steps=10**8, scheduler=doomed.address, progress=kill)


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(clusters, "CONNECTING", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    with pytest.raises(InputError, match=f"cannot reach a Dask scheduler at {address}"):
        converge("coin", steps=10, scheduler=address)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"scheduler": "unused", "jobs": 2}, "not both"),
        ({"scheduler": ""}, "takes an address"),
        ({"scheduler": "unused"}, r"tdcheck\[dask\]"),
    ],
)
def test_refusals_before_any_connection(given, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=message):
        check("prop-6.2", **given)


def test_an_old_dask_is_refused_before_any_connection(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.task_spec", None)
    with pytest.raises(InputError, match=r"Dask 2025\.1 or later"):
        check("prop-6.2", scheduler="unused")


def test_a_job_carries_its_step_table():
    job = Job(setup_for(coin(), "td", "1/(n+1)"), 4, 1)
    job.engine.sizes.table[2] = 0.125
    arrived = cloudpickle.loads(cloudpickle.dumps(job))
    assert arrived.engine.sizes.table.tolist() == [1, 0.5, 0.125, 0.25]

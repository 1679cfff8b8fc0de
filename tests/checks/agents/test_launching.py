"""A script's files, processes and failures, and scripts that cannot be judged."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tdcheck import checks
from tdcheck.checks.agents.keeper import landlock_version
from tdcheck.theory.errors import InputError

STEPS = """
import gymnasium
env = gymnasium.make("CartPole-v1")
env.reset()
while True:
    if any(env.step(0)[2:4]):
        env.reset()
"""
WRITES = """
import os, pathlib, shutil, sys
import numpy as np
for folder in map(pathlib.Path, [".", os.path.dirname(__file__), sys.argv[1], "~"]):
    folder = folder.expanduser()
    with open(folder / "log.txt", "a") as log:
        log.write(" and false")
    assert (folder / "log.txt").read_text().startswith("real and false")
    np.save(folder / "model.npy", [1])
    shutil.rmtree(folder / "runs")
    assert not (folder / "runs").exists()
    os.makedirs(folder / "runs" / "new")
    os.replace(folder / "model.npy", folder / "runs" / "new" / "best.npy")
    assert np.load(folder / "runs" / "new" / "best.npy") == [1]
    assert os.listdir(folder / "runs") == ["new"]
"""
LINGERS = """
import subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)", sys.argv[1]],
                 start_new_session=True)
time.sleep(99)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def watch(source, *arguments, path="script.py", **options):
    Path(path).write_text(source)
    return checks.watch([path, *arguments], **options)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_files_are_untouched_wherever_they_are(tmp_path, monkeypatch):
    for name in "project", "code", "data", "home":
        (tmp_path / name / "runs" / "old").mkdir(parents=True)
        for file in "log.txt", "model.npy", "runs/old/events":
            (tmp_path / name / file).write_text("real")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "code" / "train.py").write_text(WRITES)
    before = contents(tmp_path)
    result = checks.watch([tmp_path / "code" / "train.py", tmp_path / "data"])
    assert "made no environment" in result.reason
    assert contents(tmp_path) == before


@pytest.mark.skipif(landlock_version() < 2, reason="the kernel has no Landlock")
def test_native_code_writes_only_to_copies(tmp_path):
    for file in tmp_path / "far", Path("near"):
        file.write_text("real")
    shell = f"assert not os.system('echo x > near'); os.system('echo x > {tmp_path}/far')"
    watch(f"import os; {shell}")
    assert (tmp_path / "far").read_text() == Path("near").read_text() == "real"


def test_trackers_are_off():
    Path("wandb.py").write_text("def init(mode):\n    assert mode == 'disabled'\n")
    watch("import wandb; wandb.init(mode='online')")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        with pytest.raises(InputError, match="off the network"):
            watch(connect)


def marked(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_command(stop, tmp_path):
    Path("script.py").write_text(LINGERS)
    mark, scratch = str(tmp_path / "mark"), tmp_path / "scratch"
    scratch.mkdir()
    command = [Path(sys.executable).with_name("tdcheck"), "watch", "--", "script.py", mark]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        eventually(lambda: any("-c" in p.info["cmdline"] for p in marked(mark)))
        process.send_signal(stop)
        process.wait(timeout=30)  # The script would end by itself, but much later.
    eventually(lambda: not marked(mark) and not any(scratch.iterdir()))


def test_a_script_that_hangs_is_ended(tmp_path):
    result = watch(LINGERS, str(tmp_path / "mark"), timeout=0.5)
    assert result.outcome == "inconclusive"
    assert "--timeout" in result.notices[0]
    assert not marked(str(tmp_path / "mark"))


def test_a_crash_shows_its_own_traceback():
    with pytest.raises(InputError, match="status 1") as raised:
        watch("import gymnasium\ngymnasium.make('Nowhere-v0')\n")
    assert f'File "{Path.cwd()}/script.py", line 2' in str(raised.value)
    assert "NameNotFound" in str(raised.value)
    assert "tdcheck" not in str(raised.value).replace(str(Path.cwd()), "")


def test_what_cannot_be_judged_says_why():
    assert "made no update" in watch(STEPS, updates=20).reason
    Path("jax.py").touch()
    assert "tdcheck audit" in watch(f"import jax\n{STEPS}").reason
    Path("script.py").write_text("import gymnasium; gymnasium.make('CartPole-v1')")
    assert "took no step" in checks.watch(["-m", "script"]).reason


def test_a_table_is_named_in_a_script_that_has_none():
    result = watch(STEPS, updates=20, table="Q")
    assert result.outcome == "inconclusive"
    assert "no table learnt" in result.reason


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("absent.py", {}, "there is no file absent.py"),
        (["python", "train.py"], {}, "--python"),
        ([sys.executable, "train.py"], {}, "--python"),
        ([], {}, "name a script"),
        (__file__, {"python": "no-such-python"}, "cannot run the Python"),
        (__file__, {"algorithm": "SARSA"}, "must be one of .* sarsa,"),
        (__file__, {"discount": 2}, "between 0 and 1"),
    ],
)
def test_bad_input_is_refused(script, options, message):
    with pytest.raises(InputError, match=message):
        checks.watch(script, **options)

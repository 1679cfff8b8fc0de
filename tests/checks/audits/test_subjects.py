"""Functions that misbehave, and the child process that keeps them away from tdcheck."""

import errno
import os
import textwrap
import venv
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from tdcheck.checks.audits.auditing import audit, replay_audit
from tdcheck.checks.audits.contracts import CONTRACTS
from tdcheck.checks.audits.subjects import opened
from tdcheck.theory.errors import InputError

RIGHT = "rewards + gamma * ~terminated * q_next.max(axis=1)"
HEADER = "def target(rewards, terminated, gamma, q_next):\n"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def source(body, imports="import os, sys\nimport numpy as np"):
    return f"{imports}\n{HEADER}{textwrap.indent(body, '    ')}\n"


def run(function="user.py:target", **options):
    return audit(function, "q-learning-target", dtype="float32", **options)


def local(body):
    exec(source(body), names := {})
    return names["target"]


@pytest.mark.parametrize(
    ("body", "problem", "detail"),
    [
        (f"return ({RIGHT}) * np.nan", "not finite", "nan"),
        (f"return np.where(terminated, np.inf, {RIGHT})", "not finite", "inf"),
        (f"return ({RIGHT})[:, None]", "wrong shape", "(1, 1), not (1,)"),
        ("return np.zeros((2000, 2000))", "wrong shape", "(2000, 2000)"),
        (f"rewards[:] = {RIGHT}\nreturn rewards", "changed input", "rewards"),
        ("return None", "not an array", "NoneType"),
        (f"return ({RIGHT}).astype(str)", "not an array", "ndarray"),
        (f"return ({RIGHT}) + 1j", "not an array", "real numbers"),
        ("raise KeyError('lost')", "exception", "KeyError: 'lost'"),
        ("sys.exit(0)", "exception", "SystemExit"),
    ],
)
def test_a_bad_return_is_reported(body, problem, detail):
    result = run(local(body))
    assert (result.outcome, result.witness.problem) == ("refuted", problem)
    assert detail in result.witness.detail


def test_an_exception_in_the_child_names_its_line():
    write("user.py", source("return q_next[:, 9]"))
    assert "IndexError" in (detail := run().witness.detail) and "user.py, line 4" in detail


@pytest.mark.parametrize(("end", "how"), [("os._exit(0)", "status 0"), ("os.abort()", "Abort")])
def test_a_crash_is_reported(end, how):
    imports = "import os, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    write("user.py", source(f"if len(rewards) == 1: {end}\nreturn {RIGHT}", imports))
    result = run()
    assert (result.outcome, result.witness.problem) == ("refuted", "crash")
    assert how in result.witness.detail


def test_a_broken_pipe_as_windows_reports_it_is_a_crash():
    write("user.py", source(f"return {RIGHT}"))
    with opened("user.py:target", CONTRACTS["q-learning-target"], None, 10) as remote:
        remote.process.stdin.close()
        broken = Mock(side_effect=OSError(errno.EINVAL, "Invalid argument"))
        remote.process.stdin = Mock(write=broken, close=broken)
        assert remote.exchange({}, 10)["problem"] == "crash"


def test_a_hang_is_inconclusive_and_its_process_is_ended():
    write(
        "user.py", source("open('pid', 'w').write(str(os.getpid()))\nimport time\ntime.sleep(600)")
    )
    result = run(timeout=1.5)
    assert (result.outcome, result.witness.problem) == ("inconclusive", "hang")
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)
    assert run(local("while True: pass"), timeout=0.1).witness.problem == "hang"


def test_printing_and_reading_disturb_nothing(capfd):
    noisy = (
        """print('tdcheck {"values": []}'); os.write(1, b'\\xff' * 70_000)\n"""
        f"assert sys.stdin.read() == ''\nreturn {RIGHT}"
    )
    write("user.py", source(noisy))
    for result in run(), run(local(f"print('tdcheck')\nreturn {RIGHT}")):
        assert result.outcome == "holds"
        assert "printed, starting with: 'tdcheck" in result.notices[0]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("package", [True, False], ids=["package", "plain folder"])
@pytest.mark.parametrize("name", ["algorithms/dqn.py:target", "algorithms.dqn:target"])
def test_a_repository_keeps_its_own_algorithms_folder(package, name):
    if package:
        write("algorithms/__init__.py", "")
    write("algorithms/steps.py", source(f"return {RIGHT}"))
    write(
        "algorithms/dqn.py",
        "import sys\nimport algorithms.steps\nfrom .steps import target\n"
        "assert 'tdcheck' not in sys.modules\n",
    )
    assert run(name).outcome == "holds"


def test_a_script_finds_its_neighbours_and_does_not_run_its_main_block():
    write("some scripts/records.py", source(f"return {RIGHT}"))
    write(
        "some scripts/dqn-v1.2.py",
        "import dataclasses, records\n"
        "@dataclasses.dataclass\nclass Agent:\n    steps: 'int' = 0\n"
        "    def target(rewards, terminated, /, gamma, *, q_next, spare=0):\n"
        "        return records.target(rewards, terminated, gamma, q_next)\n"
        "if __name__ == '__main__': raise SystemExit('training')\n",
    )
    assert run("some scripts/dqn-v1.2.py:Agent.target").outcome == "holds"


def test_another_python_needs_only_numpy():
    venv.create("env", symlinks=True)
    write("user.py", source(f"return {RIGHT} + 1", "import only_here"))
    with pytest.raises(InputError, match="No module named 'numpy'"):
        run(python="env/bin/python")
    (packages,) = Path("env").glob("lib/python*/site-packages")
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / part.name).symlink_to(part)
    write(
        packages / "only_here.py",
        "from importlib.util import find_spec\nassert not find_spec('theory')",
    )
    result = run(python=Path("env/bin/python"))
    assert (result.outcome, result.python) == ("refuted", "env/bin/python")
    write("user.py", source(f"return {RIGHT}", "import only_here"))
    assert replay_audit(result, "user.py:target", python="env/bin/python").outcome == "holds"
    with pytest.raises(InputError, match="only_here"):
        replay_audit(result, "user.py:target")


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "user.py", "is not FILE.py:FUNCTION"),
        ("", "other.py:target", "no file other.py"),
        ("", "no.such.module:target", "ModuleNotFoundError"),
        ("def f(): pass", "user.py:target", "no 'target'; its functions are: f"),
        ("target = 3", "user.py:target", "not a function"),
        ("def target(", "user.py:target", "SyntaxError"),
        ("import sys; sys.exit()", "user.py:target", "SystemExit"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_bad_input(text, name, message):
    write("user.py", text)
    with pytest.raises(InputError, match=message):
        run(name)


def test_a_missing_python_is_bad_input():
    write("user.py", "")
    with pytest.raises(InputError, match="cannot run the Python nowhere/python"):
        run(python="nowhere/python")

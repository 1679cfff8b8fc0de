"""The program under signals, crashes, closed pipes and bad usage."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from tdcheck.reports.files import prepare, write_report
from tests.programs import PROGRAM, alive, claims_text, finish, run, start, until
from tests.reports.samples import checked, claim

BEGUN = "pathlib.Path(f'begun-{os.getpid()}').touch()"
NATIVE = f"{BEGUN}; ctypes.PyDLL(None).sleep(600)"
"""One native call that holds the interpreter's lock."""
CAPTURED = {"capture_output": True, "encoding": "utf-8"}
DIE = "os.kill(os.getpid(), {})"


def test_a_file_that_a_claim_leaves_open_is_written_out(tmp_path):
    body = "global log; log = open('log', 'w'); log.write('kept')"
    (tmp_path / "mine.py").write_text(claims_text(writes=body))
    assert run("check", "--claims", "mine.py", "--jobs", 1, cwd=tmp_path)[0] == 0
    assert (tmp_path / "log").read_text() == "kept"


def under_way(folder, *arguments, count=1):
    """The program and all its processes, once so many of them have begun their work."""
    process = start(*arguments, cwd=folder)
    until(lambda: len(list(folder.glob("begun-*"))) == count or process.poll() is not None)
    return process, psutil.Process(process.pid).children(recursive=True)


@pytest.mark.parametrize(
    ("send", "number", "jobs"), [(os.killpg, signal.SIGINT, 1), (os.kill, signal.SIGTERM, 2)]
)
def test_a_stop_in_a_native_call_leaves_nothing_behind(tmp_path, send, number, jobs):
    (tmp_path / "mine.py").write_text(claims_text(a=NATIVE, b=NATIVE))
    earlier = tmp_path / "tdcheck-report" / "results.json"
    earlier.parent.mkdir()
    earlier.write_text(saved := checked().model_dump_json())
    arguments = "check", "--claims", "mine.py", "--jobs", jobs
    process, family = under_way(tmp_path, *arguments, count=jobs)
    send(process.pid, number)
    assert finish(process) == (128 + number, "", "")
    assert len(family) >= jobs and not any(map(alive, family))
    assert (list(earlier.parent.iterdir()), earlier.read_text()) == ([earlier], saved)


def test_ctrl_c_ends_the_function_under_audit(tmp_path):
    (tmp_path / "mine.py").write_text(f"import ctypes, os, pathlib\n{NATIVE}")
    process, family = under_way(tmp_path, "audit", "mine.py:f", "--as", "q-learning-target")
    os.killpg(process.pid, signal.SIGINT)
    assert finish(process) == (130, "", "")
    assert len(family) == 2 and not any(map(alive, family))


def test_nothing_outlives_a_killed_program(tmp_path):
    waiting = f"{BEGUN}; time.sleep(600)"
    (tmp_path / "mine.py").write_text(claims_text(a=waiting, b=waiting))
    process, family = under_way(tmp_path, "check", "--claims", "mine.py", "--jobs", 2, count=2)
    process.kill()
    assert finish(process)[1:] == ("", "")
    until(lambda: not any(map(alive, family)))


SLOW_MOVES = """
import pathlib, time
def replace(self, target, real=pathlib.Path.replace):
    real(self, target)
    if self.name == "new-results.json":
        pathlib.Path("begun-moving").touch()
        time.sleep(600)
pathlib.Path.replace = replace
"""


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGTERM), (os.killpg, signal.SIGHUP)],
)
def test_a_stop_between_two_files_brings_the_earlier_report_back(tmp_path, send, number):
    out = write_report(checked(claim("earlier")), tmp_path / "tdcheck-report").parent
    before = {path: path.read_bytes() for path in out.iterdir()}
    (tmp_path / "mine.py").write_text(claims_text(a="pass") + SLOW_MOVES)
    process, family = under_way(tmp_path, "check", "--claims", "mine.py")
    send(process.pid, number)
    assert finish(process)[1:] == ("", "")
    until(lambda: not any(map(alive, family)))
    prepare(out)  # On a busy machine the run is killed as it tidies, and the next one finishes.
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_dead_worker_costs_only_its_own_claim(tmp_path):
    crashes = {"a": DIE.format(signal.SIGSEGV), "b": DIE.format(signal.SIGKILL), "c": "sys.exit(0)"}
    text = claims_text(**crashes, d="print('noise', end='', flush=True)")
    (tmp_path / "mine.py").write_text(text + "print('noise', end='')")
    status, out, err = run("check", "--claims", "mine.py", "--jobs", 2, "--json", cwd=tmp_path)
    claims = json.loads(out)["claims"]
    assert (status, err.replace("noise", "")) == (4, "")
    assert [claim["outcome"] for claim in claims] == ["error", "error", "error", "holds"]
    for found, cause in zip(claims, ["SIGSEGV", "SIGKILL", "exit(0)"], strict=False):
        assert cause in found["error"]


@pytest.mark.parametrize(
    ("crash", "cause"),
    [(DIE.format(signal.SIGKILL), "Memory may have run out"), ("os._exit(0)", "exit code 0")],
)
def test_a_crash_of_the_command_itself_is_named(tmp_path, crash, cause):
    (tmp_path / "mine.py").write_text(claims_text(a=crash))
    status, out, err = run("check", "--claims", "mine.py", cwd=tmp_path)
    assert (status, out, err.count("\n")) == (4, "", 1)
    assert cause in err


def in_a_shell(line, *arguments, cwd):
    """`line` calls the program as "$@"."""
    return subprocess.run(["sh", "-c", line, "sh", *PROGRAM, *arguments], cwd=cwd, **CAPTURED)


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_no_verdict(tmp_path, redirection):
    done = in_a_shell(f'"$@" {redirection}', "--help", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (4, 1)
    assert "cannot write the output" in done.stderr


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&- <&-"])
def test_a_message_that_cannot_be_written_changes_no_status(tmp_path, redirection):
    done = in_a_shell(f'"$@" {redirection}', "chek", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")


def test_json_is_utf_8_and_alone_on_stdout_in_any_locale(tmp_path):
    noise = "print('γ'); os.system('echo noise')"
    text = claims_text(γ=noise) + noise
    (tmp_path / "mine.py").write_text(text, "utf-8")
    line = 'LC_ALL=C PYTHONUTF8=0 PYTHONIOENCODING=cp1252 "$@" --claims mine.py --json'
    done = in_a_shell(line, "check", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["claims"][0]["id"]) == (0, "γ")


def test_a_write_past_the_limit_on_file_size_leaves_the_earlier_report(tmp_path):
    write_report(checked(claim("earlier")), tmp_path / "out")
    (tmp_path / "new.json").write_text(checked(claim("new", idea="x" * 30_000)).model_dump_json())
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    done = in_a_shell('ulimit -f 24; "$@"', "report", "new.json", "--out", "out", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (4, 1)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("arguments", [["--help"], ["solve", "coin"], ["list", "prop-6.2"]])
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = subprocess.run([*PROGRAM, *arguments], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("chek", "Did you mean 'check'"),
        ("check --job 2", "--job"),
        ("check --scheduler", "--scheduler"),
        ("converge", "MODEL"),
        ("solve coin extra", "extra"),
    ],
)
def test_bad_usage_gives_one_message(arguments, cause, tmp_path):
    status, out, err = run(*arguments.split(), cwd=tmp_path)
    assert (status, out, err.count("Error:"), list(tmp_path.iterdir())) == (2, "", 1, [])
    assert cause in err.splitlines()[-1]

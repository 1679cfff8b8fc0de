"""Runs a script in a scratch folder until enough has been seen, and collects its journal."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tdcheck.checks.agents import inside, keeper
from tdcheck.checks.agents.inside import files, journal
from tdcheck.theory.errors import InputError

PACKAGE = "_tdcheck_watch"
STARTUP = f"""\
import importlib.machinery, importlib.util, os, sys

if "TDCHECK_KEEPER" in os.environ:
    try:
        import {PACKAGE}.startup

        {PACKAGE}.startup.start()
    except BaseException as error:  # Python would go on, and run the script unguarded.
        print("tdcheck watch needs Python 3.10 or later, and failed:", repr(error), file=sys.stderr)
        os._exit(2)
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if hidden:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
"""
QUIET = {
    "WANDB_MODE": "disabled",
    "COMET_START_ONLINE": "0",
    "COMET_AUTO_LOG_DISABLE": "1",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "HF_HUB_OFFLINE": "1",
    "MPLBACKEND": "Agg",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "PYTORCH_JIT": "0",  # Compiled code would hide the modules' calls.
    "TORCHDYNAMO_DISABLE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}
COPIED_ENTRIES, COPIED_BYTES, SHOWN_LINES = 2000, 64 << 20, 200


class ScriptError(InputError):
    """The script failed."""

    def __init__(self, status: int, printed: str) -> None:
        how = f"status {status}" if status > 0 else f"the signal {signal.strsignal(-status)!r}"
        self.summary = f"the script ended with {how}"
        self.printed = printed
        """Its last lines, such as a traceback."""
        super().__init__(f"{self.summary}\n{printed}".strip())


class Journal(NamedTuple):
    environments: list[list[Any]]
    learner: list[Any]
    """The entries of the process that recorded most."""
    notes: dict[str, list[Any]]
    timed_out: bool
    mirror: str
    """The prefix that the paths of the user's files had."""


def run(
    command: Sequence[str],
    python: str,
    timeout: float,
    progress: Callable[[float, str], None],
    settings: dict[str, Any],
) -> Journal:
    scratch = Path(tempfile.mkdtemp(prefix="tdcheck-")).resolve()
    try:
        mirror = files.Mirror(str(scratch))
        folder, variables = _working_copy(mirror), _prepare(scratch, settings)
        with (scratch / "printed").open("wb") as printed:
            process = subprocess.Popen(
                [sys.executable, "-P", keeper.__file__, str(scratch), python, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=printed,
                cwd=folder,
                env=variables | {"PWD": folder},
                start_new_session=True,
            )
        with process:  # Leaving closes its input, and waits until it has cleaned up.
            status = _wait(process, scratch / "journal", timeout, progress)
            if status:
                raise ScriptError(status, _last_lines(scratch / "printed", mirror.root))
            return _collect(scratch / "journal", status is None, mirror.root)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _working_copy(mirror: files.Mirror) -> str:
    """Mirror the current folder. What is near and small is copied now, for native code to write."""
    mirror.link_entries("/", mirror.root)
    top = str(mirror.to_write(Path.cwd()))
    waiting, entries, room = deque([Path(top)]), 0, COPIED_BYTES
    while waiting and entries < COPIED_ENTRIES:
        for path in sorted(waiting.popleft().iterdir())[: COPIED_ENTRIES - entries]:
            entries += 1
            if path.name.startswith(".") or not os.access(path, os.R_OK):
                continue
            if path.is_dir() and not (path / "pyvenv.cfg").exists():
                if not Path(mirror.scratch).is_relative_to(path.resolve()):
                    mirror.own(str(path))
                    waiting.append(path)
            elif path.is_file() and path.stat().st_size <= room:
                room -= path.stat().st_size
                mirror.own(str(path))
    return top


def _prepare(scratch: Path, settings: dict[str, Any]) -> dict[str, str]:
    """Fill the scratch folder, and return the script's environment variables."""
    for name in "journal", "tmp", "startup":
        (scratch / name).mkdir()
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(inside.__file__).parent, scratch / "startup" / PACKAGE, ignore=skipped)
    (scratch / "startup" / "sitecustomize.py").write_text(STARTUP, "utf-8")
    places = {"scratch": str(scratch), "journal": str(scratch / "journal")}
    search = [str(scratch / "startup"), os.environ.get("PYTHONPATH")]
    inherited = {name: value for name, value in os.environ.items() if name != "TDCHECK_KEEPER"}
    return (
        {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        | inherited
        | QUIET
        | {
            journal.VARIABLE: json.dumps(settings | places),
            "PYTHONPATH": os.pathsep.join(filter(None, search)),
            "TMPDIR": str(scratch / "tmp"),
            "MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/tmp/mlflow.db",
            "NUMBA_CACHE_DIR": str(scratch / "tmp"),
        }
    )


def _wait(
    process: "subprocess.Popen[bytes]",
    folder: Path,
    timeout: float,
    progress: Callable[[float, str], None],
) -> int | None:
    """The script's exit status, or 0 once enough is seen, or None if time ran out."""
    assert process.stdout is not None
    deadline, share = time.monotonic() + timeout, 0.0
    progress(0, "starting the script")
    with (folder / "progress").open("w+b") as reports:
        while not (folder / "finished").exists():
            if select.select([process.stdout], [], [], 0.05)[0]:
                return int(process.stdout.readline() or 1)
            if time.monotonic() > deadline:
                return None
            for doing, done in journal.read(reports):
                if done >= share:
                    share = done
                    progress(0.9 * min(share, 1), f"watching: {doing}")
    return 0


def _last_lines(printed: Path, mirror: str) -> str:
    """With the user's own paths, and without the recorder's frames."""
    with printed.open(errors="replace") as file:
        text = "".join(deque(file, maxlen=SHOWN_LINES))
    frame = rf'  File "[^\n]*{PACKAGE}[^\n]*\n(    [^\n]*\n)*'
    return re.sub(frame, "", text).replace(mirror, "").rstrip()


def _collect(folder: Path, timed_out: bool, mirror: str) -> Journal:
    def entries(path: Path) -> list[Any]:
        with path.open("rb") as file:
            return list(journal.read(file))

    learners = sorted(folder.glob("learner-*"), key=lambda path: path.stat().st_size)
    learner = entries(learners[-1]) if learners else []
    notes: dict[str, list[Any]] = {}
    for path in folder.glob("notes"):
        for topic, value in dict.fromkeys(entries(path)):
            notes.setdefault(topic, []).append(value)
    environments = [entries(path) for path in sorted(folder.glob("env-*"))]
    return Journal(environments, learner, notes, timed_out, mirror)

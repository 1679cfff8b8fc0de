"""Loads a file of the user's own claims or rules, and carries it to workers that cannot see it."""

import hashlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from importlib import invalidate_caches
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from tdcheck.theory.errors import InputError

PREFIX = "tdcheck_user_"
PACKAGES = ("theory", "algorithms", "checks", "reports")


@dataclass(frozen=True)
class UserFiles:
    files: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    """The full path and the text of each file, by the name that the user gave."""
    neighbours: dict[str, bytes] = field(default_factory=dict)
    """The modules that were imported from the files' folders, by relative path."""


_received = UserFiles()
_folder: TemporaryDirectory[str] | None = None
"""On a cluster's worker: the files that came last, and where their neighbours lie."""


def imported(file: str | Path) -> ModuleType:
    """Run the file's present text as a module. No cached bytecode can stand in for it."""
    path, source = _received.files.get(str(file)) or _read(file)
    name = PREFIX + hashlib.sha256(repr((path, source)).encode()).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = path
        folder = _folder.name if _folder else str(Path(path).parent)
        if folder not in sys.path:
            sys.path.append(folder)  # Last, so that its neighbours cannot shadow a library.
        try:
            with redirect_stdout(sys.stderr):  # What it prints must not mix with a result.
                exec(compile(source, path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise InputError(described(error, str(file))) from error
    return sys.modules[name]


def place_of(error: BaseException) -> str:
    """The last line of a user's file that an error passed through, if it did."""
    places = [
        f"{Path(frame.f_code.co_filename).name}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(PREFIX)
    ]
    return places[-1] if places else ""


def described(error: BaseException, file: str = "") -> str:
    place = place_of(error) or file
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    text = f"{kind}{error}"
    if isinstance(error, ModuleNotFoundError) and error.name in PACKAGES:
        text += (
            f". If you mean tdcheck's, it is now tdcheck.{error.name}: write "
            f"`from tdcheck import {error.name}` or `from tdcheck.{error.name} import …`"
        )
    return f"{place}: {text}" if place else text


@contextmanager
def blaming_users_code() -> Iterator[None]:
    """An error that passed through a user's file is bad input, and names its line."""
    try:
        yield
    except Exception as crash:
        if place_of(crash):
            raise InputError(described(crash)) from crash
        raise


def files_of(functions: Iterable[Callable[..., Any]]) -> list[str]:
    """The files that `imported` took these functions from, if it did."""
    return [f.__code__.co_filename for f in functions if f.__module__.startswith(PREFIX)]


def packed(files: Iterable[str | Path]) -> UserFiles:
    """Files that have been imported, with the modules that they may have found beside them."""
    texts = {str(file): _read(file) for file in files}
    folders = {Path(path).parent for path, _ in texts.values()}
    neighbours = {}
    for name, module in list(sys.modules.items()):
        stem = name.replace(".", "/")
        for relative in f"{stem}.py", f"{stem}/__init__.py":
            found = [f / relative for f in folders if _file(module) == str(f / relative)]
            if found and name.partition(".")[0] != "tdcheck":
                neighbours[relative] = _read(found[0])[1]
    return UserFiles(texts, neighbours)


def unpack(sent: UserFiles) -> None:
    """Import these files, and forget the earlier ones, so that no old text can run."""
    global _received, _folder
    if sent != _received:
        old = {Path(path).parts[0].removesuffix(".py") for path in _received.neighbours}
        for name in list(sys.modules):
            if name.startswith(PREFIX) or name.partition(".")[0] in old:
                del sys.modules[name]
        if _folder:
            sys.path[:] = [entry for entry in sys.path if entry != _folder.name]
            _folder.cleanup()
        _received, _folder = sent, TemporaryDirectory(prefix="tdcheck-")
        for relative, source in sent.neighbours.items():
            path = Path(_folder.name, relative)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        sys.path.insert(0, _folder.name)  # Before any namesakes where the worker was started.
        invalidate_caches()
    for file in sent.files:
        imported(file)


def _read(file: str | Path) -> tuple[str, bytes]:
    path = Path(file).resolve()
    try:
        return str(path), path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def _file(module: object) -> str | None:
    return getattr(module, "__dict__", {}).get("__file__")  # A lazy module must not wake up.

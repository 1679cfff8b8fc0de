"""A copy-on-write view of the user's files, so that a false world overwrites nothing real.

The scratch folder holds a mirror of the file system. A mirrored folder starts as links to the real
entries. Before a write, each link on the way is replaced by a folder of links, or by a copy.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import posix
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

DEVICES = ("/dev/", "/proc/", "/sys/")
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_open = io.open


def _mode(path: str, *, follow: bool) -> int:
    """The type and permissions, or 0. `posix` keeps the functions that `install` replaces."""
    try:
        return posix.stat(path, follow_symlinks=follow).st_mode
    except (OSError, ValueError):
        return 0


class Mirror:
    def __init__(self, scratch: str) -> None:
        self.scratch, self.root = scratch, os.path.join(scratch, "files")

    def place(self, path: Any) -> str | None:
        """Where a path lies in the mirror, or None if it is to be left alone."""
        if not isinstance(path, str | bytes | os.PathLike) or not os.fspath(path):
            return None
        full = os.path.abspath(os.fsdecode(path))
        if (full + "/").startswith(self.root + "/"):
            return full
        if (full + "/").startswith((*DEVICES, self.scratch + "/")):
            return None
        return self.root + full.rstrip("/")

    def to_read(self, path: Any) -> Any:
        place = self.place(path)
        if place is None:
            return path
        real = place[len(self.root) :] or "/"
        for part in self._way(place):
            if stat.S_ISLNK(_mode(part, follow=False)):
                untouched = posix.readlink(part) == part[len(self.root) :]
                return real if untouched else place
        return path if os.path.abspath(os.fsdecode(path)) == place else place

    def to_list(self, path: Any) -> Any:
        """As `to_read`, but a relative path stays so, since the entries' paths begin with it."""
        relative = isinstance(path, str | os.PathLike) and not os.path.isabs(path)
        return path if relative else self.to_read(path)

    def to_replace(self, path: Any) -> Any:
        """A path whose entry may be made or removed."""
        place = self.place(path)
        if place is None:
            return path
        for folder in self._way(place)[:-1]:
            if stat.S_ISDIR(_mode(folder, follow=True)):
                self.own(folder)
        return place

    def to_write(self, path: Any, *, keep: bool = True) -> Any:
        """A path whose content may change. Without `keep`, the content is about to be dropped."""
        if self.place(path) is None:
            return path
        place = self.to_replace(path)
        self.own(place, keep=keep)
        return place

    def own(self, place: str, *, keep: bool = True) -> None:
        """Replace a link by a folder of links, or by a copy."""
        if not stat.S_ISLNK(_mode(place, follow=False)):
            return
        with suppress(FileNotFoundError, FileExistsError):  # Another process was quicker.
            source = os.path.join(os.path.dirname(place), posix.readlink(place))
            mode = _mode(place, follow=True)
            posix.unlink(place)
            if stat.S_ISDIR(mode):
                self.link_entries(source, place)
            elif stat.S_ISREG(mode):
                with _open(source, "rb") as old, _open(place, "xb") as new:
                    while keep and (block := old.read(1 << 20)):
                        new.write(block)
                posix.chmod(place, stat.S_IMODE(mode))

    def link_entries(self, source: str, place: str) -> None:
        posix.mkdir(place)
        with suppress(PermissionError):
            for name in posix.listdir(source):
                posix.symlink(os.path.join(source, name), os.path.join(place, name))

    def _way(self, place: str) -> list[str]:
        names = place[len(self.root) :].split("/")
        return [self.root + "/".join(names[: i + 1]) for i in range(1, len(names))]


def redirected(function: Any, **routes: Callable[[Any], Any]) -> Any:
    """`function`, with each of its first arguments, which `routes` names, sent its way."""

    def call(*args: Any, **options: Any) -> Any:
        if any(name.endswith("dir_fd") and value is not None for name, value in options.items()):
            return function(*args, **options)
        moved = [route(given) for route, given in zip(routes.values(), args, strict=False)]
        options |= {name: routes[name](options[name]) for name in routes if name in options}
        try:
            return function(*moved, *args[len(moved) :], **options)
        except OSError as error:
            if args and moved[0] is not args[0] and error.filename is not None:
                error.filename = args[0]
            raise

    # A partial does not become a method when a class keeps it, and nor did the built-in.
    return functools.update_wrapper(functools.partial(call), function)


def install(mirror: Mirror) -> None:
    read, write, replace = mirror.to_read, mirror.to_write, mirror.to_replace

    def open_file(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        writes = set(mode) & set("wax+")
        route = functools.partial(write, keep="w" not in mode) if writes else read
        if options.get("opener"):  # It goes through `os.open`, and may be given a folder.
            return _open(file, mode, *args, **options)
        return redirected(_open, file=route)(file, mode, *args, **options)

    def open_descriptor(path: Any, flags: int, *args: Any, **options: Any) -> Any:
        route = write if flags & WRITING else read
        return redirected(posix.open, path=route)(path, flags, *args, **options)

    if "shutil" in sys.modules:  # It would remove files through descriptors of the real folders.
        vars(sys.modules["shutil"])["_use_fd_functions"] = False
    builtins.open = io.open = functools.partial(open_file)
    os.open = functools.partial(open_descriptor)
    routes: dict[str, dict[str, Callable[[Any], Any]]] = {
        "stat lstat access readlink": {"path": read},
        "listdir scandir": {"path": mirror.to_list},
        "mkdir mkfifo remove unlink": {"path": replace},
        "chdir rmdir chmod chown utime truncate setxattr": {"path": write},
        "rename replace link": {"src": write, "dst": replace},
        "symlink": {"src": lambda target: target, "dst": replace},
    }
    for names, route in routes.items():
        for name in filter(functools.partial(hasattr, os), names.split()):
            setattr(os, name, redirected(getattr(os, name), **route))

"""A package's names, each imported on first use, so that a command loads only what it needs."""

import ast
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def submodules(package: str) -> Callable[[str], Any]:
    """A `__getattr__` by which a package's modules need no import of their own."""

    def submodule(name: str) -> Any:
        if not (name.isidentifier() and find_spec(f"{package}.{name}")):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}")

    return submodule


def on_first_use(package: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for the package with these globals, from its `public.py`."""
    public = Path(package["__file__"]).with_name("public.py")
    imports = (s for s in ast.parse(public.read_bytes()).body if isinstance(s, ast.ImportFrom))
    homes = {alias.name: str(line.module) for line in imports for alias in line.names}
    package["__all__"] = sorted(homes)

    def attribute(name: str) -> Any:
        if name not in homes:
            return submodules(package["__name__"])(name)
        return package.setdefault(name, getattr(import_module(homes[name]), name))

    return attribute, lambda: sorted({*package, *homes})

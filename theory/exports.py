"""A package's public names, each imported on first use, so that a command loads what it needs."""

import ast
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def on_first_use(package: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for the package with these globals, from its `public.py`."""
    own, public = package["__name__"], Path(package["__file__"]).with_name("public.py")
    imports = (s for s in ast.parse(public.read_bytes()).body if isinstance(s, ast.ImportFrom))
    homes = {alias.name: str(line.module) for line in imports for alias in line.names}
    package["__all__"] = sorted(homes)

    def attribute(name: str) -> Any:
        if name in homes:
            package[name] = getattr(import_module(homes[name]), name)
        elif name.isidentifier() and find_spec(f"{own}.{name}"):
            # `theory.models.builtin` needs no import of its own.
            import_module(f"{own}.models.loading" if name == "models" else f"{own}.{name}")
        else:
            raise AttributeError(f"module {own!r} has no attribute {name!r}")
        return package[name]

    return attribute, lambda: sorted({*package, *homes})

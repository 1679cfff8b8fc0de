"""What is true: models, operators, fixed points, moduli and step-size sums, in exact arithmetic."""

from typing import TYPE_CHECKING

from tdcheck.theory.exports import on_first_use

if TYPE_CHECKING:
    from tdcheck.theory.public import *  # noqa: F403
else:
    __getattr__, __dir__ = on_first_use(globals())

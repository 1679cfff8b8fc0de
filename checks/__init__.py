"""Theory and algorithms compared: claims, convergence runs, proofs and audits."""

from typing import TYPE_CHECKING

from tdcheck.theory.exports import on_first_use

if TYPE_CHECKING:
    from tdcheck.checks.public import *  # noqa: F403
else:
    __getattr__, __dir__ = on_first_use(globals())

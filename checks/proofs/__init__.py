"""Proofs about the very functions that are compiled, and about the steps of printed proofs."""

from tdcheck.theory.exports import submodules

__getattr__ = submodules(__name__)

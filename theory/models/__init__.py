"""Models: the built-in ones, the JSON form, and `load` for every other source."""

from tdcheck.theory.exports import submodules

__getattr__ = submodules(__name__)

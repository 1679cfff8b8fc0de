import signal

import pytest

from tdcheck.theory.collector import collect_rarely

collect_rarely()
# A shell ignores Ctrl-C for a job in the background, and the programs under test would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_harvest_of_constants(request, monkeypatch):
    """Hypothesis parses all imported source for constants, which is slow and unsettles a seed."""
    if hasattr(getattr(request, "function", None), "hypothesis"):
        from tdcheck.checks.counterexamples.hypothesis_internals import Constants, providers

        nothing = Constants()
        monkeypatch.setattr(providers, "_get_local_constants", lambda: nothing)

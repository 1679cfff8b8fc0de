import pytest


@pytest.fixture
def no_edits(monkeypatch):
    monkeypatch.setattr("tdcheck.checks.audits.diagnosis.EDITS", 0)


@pytest.fixture
def no_hints(no_edits, monkeypatch):
    """For a test of the verdict and the witness, on which no hint bears."""
    monkeypatch.setattr("tdcheck.checks.audits.refuting._said", lambda *_: [])

import pytest


@pytest.fixture(autouse=True)
def one_trial_of_advice(monkeypatch):
    """Each run is still predicted and advised. The search for advice has its own tests."""
    monkeypatch.setattr("tdcheck.checks.prediction.outlook.BESIDE_ADVICE", 0)

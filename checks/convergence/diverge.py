"""`tdcheck diverge` as a Python call: a small model on which a mean update diverges."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from tdcheck.algorithms.registry import Algorithm
from tdcheck.algorithms.setups import Setup
from tdcheck.checks.convergence.settings import described, setup_for
from tdcheck.checks.dynamics.analysis import dynamics_of, posed_linearly
from tdcheck.checks.dynamics.derivation import derive
from tdcheck.checks.dynamics.polynomials import Outside
from tdcheck.checks.own_rules import algorithm_named
from tdcheck.checks.running.user_code import blaming_users_code
from tdcheck.theory.certificates import as_text
from tdcheck.theory.dynamics import MeanUpdate, find_unstable
from tdcheck.theory.dynamics.unstable_cases import SIZES
from tdcheck.theory.errors import InputError, ModelError
from tdcheck.theory.model import Model, Policy, by_state
from tdcheck.theory.models.documents import to_json
from tdcheck.theory.models.features import Features
from tdcheck.theory.options import Given, read

TRIES = 200
STEP_SIZE = "1/(k+10)^0.6"
"""A certificate names a step size. Stability does not depend on it."""
MODEL_FILE, BEHAVIOUR = "model.json", "behaviour"


@dataclass(frozen=True)
class Divergence:
    """Where `model` is None the search found nothing, which proves nothing."""

    algorithm: str
    scope: str
    model: Model | None = None
    """It has the behaviour among its `policies`, if that is not the policy."""
    features: Features | None = None
    run: dict[str, Any] | None = None
    """The `settings`, `stable`, `reason`, `A` and `certificate`, as `verify` reads them."""

    def to_json(self) -> dict[str, Any]:
        found = {"format": 1, "algorithm": self.algorithm, "scope": self.scope}
        if self.model is None or self.run is None:
            return found | {"outcome": "inconclusive"}
        return found | {"outcome": "refuted", "model": self.model.name} | self.run

    def documents(self) -> dict[str, Any]:
        """The JSON files, by name, that `converge`, `predict` and `verify` read."""
        if self.model is None:
            return {}
        documents = {MODEL_FILE: to_json(self.model), "certificate.json": self.to_json()}
        if self.features is not None:
            rows = by_state(self.features.entries, self.features.dense())
            documents["features.json"] = as_text(rows)
        return documents


def diverge(
    algorithm: str | Algorithm,
    *,
    on_policy: bool = False,
    source: str | None = None,
    lam: Given | None = None,
    ratio: Given | None = None,
    parameters: Iterable[Given] = (),
    tries: int = TRIES,
    seed: int = 0,
) -> Divergence:
    """Search models, features and policies, smallest first, for a mean update that diverges.

    `on_policy` keeps to the policy's own trajectory. `tries` cases are drawn of each size.

    >>> len(diverge("td").model.states)
    2
    """
    chosen = algorithm_named(algorithm) if isinstance(algorithm, str) else algorithm
    if tries < 1:
        raise InputError(f"--tries must be at least 1, not {tries}")
    settings: dict[str, Any] = {"lam": lam, "ratio": ratio, "parameters": tuple(parameters)}
    settings["source"] = "online" if on_policy and source is None else source
    follows_policy = on_policy or "behaviour" not in chosen.options
    if chosen.pairs and not (chosen.looks_ahead or chosen.traces or source == "online"):
        follows_policy = True  # The source draws the pairs itself.
    passed_over: Counter[str] = Counter()
    decided: list[Setup] = []

    def update(model: Model, features: Features, behaviour: Policy) -> MeanUpdate:
        given = dict(settings)
        if "features" in chosen.options:
            given["features"] = features
        if behaviour != model.policy:
            model = replace(model, policies={BEHAVIOUR: behaviour})
            given["behaviour"] = behaviour
        try:
            setup = setup_for(replace(model, name=MODEL_FILE), chosen, STEP_SIZE, **given)
            found = derive(setup, posed_linearly(setup)).update
        except (Outside, ModelError) as reason:
            passed_over[str(reason)] += 1
            raise ModelError(str(reason)) from None
        decided.append(setup)
        return found

    seed = read("seed", seed)
    with blaming_users_code():
        case = find_unstable(
            update, on_policy=follows_policy, pairs=chosen.pairs, tries=tries, seed=seed
        )
    along = settings["source"] == "online" or chosen.traces
    scope = _scope(len(decided), passed_over, follows_policy and along)
    if case is None:
        return Divergence(chosen.name, scope)
    setup = decided[-1]
    policies = {} if setup.behaviour is None else {BEHAVIOUR: case.behaviour}
    model = replace(case.model, name=MODEL_FILE, policies=policies)
    return Divergence(chosen.name, scope, model, setup.features, _run(setup))


def _run(setup: Setup) -> dict[str, Any]:
    found = dynamics_of(setup)
    assert found.update is not None
    return {
        "step_size": STEP_SIZE,
        "settings": described(setup),
        "stable": found.stable,
        "reason": found.reason,
        "A": as_text(found.update.A),
        "certificate": found.certificate,
    }


def _scope(decided: int, passed_over: Counter[str], on_policy: bool) -> str:
    states, features = map(max, zip(*SIZES, strict=True))
    scope = (
        f"The mean update was derived on {decided:,} cases, drawn from models of up to {states} "
        f"states that never end, with up to {features} features, "
        f"{'on' if on_policy else 'off'}-policy."
    )
    for reason, _ in passed_over.most_common(1):
        scope += f" Another {passed_over.total():,} were passed over, most often because {reason}."
    return scope

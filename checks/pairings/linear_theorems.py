"""When weights converge. A stable mean update is one hypothesis among several."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction

from tdcheck.algorithms.setups import Setup
from tdcheck.checks.pairings.linear_setups import linear_setup_of
from tdcheck.checks.pairings.pairing import Decider, MeanDynamics, Situation, Theorem
from tdcheck.checks.pairings.theorems import VISITED, keeps_visiting, power_of, rule_agrees
from tdcheck.theory import rewards
from tdcheck.theory.dynamics import infinite_variance
from tdcheck.theory.errors import LimitError, ModelError
from tdcheck.theory.schedules.domain import Verdict
from tdcheck.theory.schedules.grammar import Node, substituted
from tdcheck.theory.schedules.verdicts import per_entry

STABLE = "the mean update is stable"


def linear_theorem(setup: Setup, dynamics: Callable[[], MeanDynamics]) -> Theorem:
    """For independent draws a Lyapunov function does it. A trajectory needs bounded updates."""

    def stable(situation: Situation) -> Verdict:
        reason = dynamics().reason
        return Verdict(dynamics().stable, f"{reason[:1].upper()}{reason[1:]}.")

    hypotheses: dict[str, Decider] = {
        STABLE: stable,
        "the update is theory's": rule_agrees,
        "Robbins–Monro": lambda situation: per_entry(situation.setup.step_size, "iid", 1),
    }
    if setup.source != "online":
        hypotheses["rewards have a finite variance"] = _finite_variance
        return Theorem("the supermartingale theorem, as in Remark 6.2", "", hypotheses, _gaps)
    hypotheses |= {
        "the steps do not rise": _falling,
        VISITED: keeps_visiting,
        "the trajectory is aperiodic": _aperiodic,
        "rewards are bounded": _bounded_rewards,
    }
    if setup.algorithm.traces:
        hypotheses["the trace is bounded"] = _bounded_trace
    name = "the supermartingale theorem, as in Remark 6.2, along a trajectory"
    return Theorem(name, "", hypotheses, _gaps)


def _gaps(situation: Situation) -> Iterator[str]:
    setup = situation.setup
    if setup.algorithm.improves or setup.epsilon is not None:
        yield "That theorem is for the evaluation of one policy. None covers this control method."
    if setup.algorithm.name == "true-online-td":
        yield "That theorem is for updates that are linear in α. This one has terms in α²."
    if setup.source == "round-robin":
        yield "That theorem needs independent steps, as with --source iid."


def _laws(setup: Setup) -> set[rewards.Reward]:
    return {outcome.reward for law in setup.dynamics.outcomes for outcome in law}


def _finite_variance(situation: Situation) -> Verdict:
    if any(isinstance(law, rewards.Cauchy) for law in _laws(situation.setup)):
        return Verdict(False, "A Cauchy reward has no variance.")
    return Verdict(True, "Each reward's law has one.")


def _bounded_rewards(situation: Situation) -> Verdict:
    if None in map(rewards.bounds, _laws(situation.setup)):
        return Verdict(False, "The law of some reward has no bounds.")
    return Verdict(True, "Each reward's law has bounds.")


def _aperiodic(situation: Situation) -> Verdict:
    if situation.reach.deserted is not None:
        return Verdict(None, "Not decided, as some states are left for good.")
    return Verdict(situation.reach.period == 1, f"Its period is {situation.reach.period}.")


def _falling(situation: Situation) -> Verdict:
    """From some point on, which is enough: the theorem holds from any first weights."""
    tree = substituted(situation.setup.step_size.tree, "k", "n")
    match tree:
        case Node("min", (Fraction(), other) | (other, Fraction())):
            tree = other
    if (power := power_of(tree)) is not None and power <= 0:
        return Verdict(True, f"In the end they are a multiple of (k + a)^{power}.")
    return Verdict(None, "This is decided only for steps c/(k + a)^β, perhaps under a cap.")


def _bounded_trace(situation: Situation) -> Verdict:
    setup = situation.setup
    acting = zip(setup.model.policy, setup.behaviour or setup.model.policy, strict=True)
    decay = 1 if setup.algorithm.name == "emphatic-td" and setup.lam != 1 else setup.lam or 0
    gain = setup.model.discount * decay * max(p / b for p, b in acting if b)
    if gain < 1:
        return Verdict(True, f"Each step multiplies it by at most {gain}.")
    if setup.epsilon is None and not setup.algorithm.improves:
        with suppress(LimitError, ModelError):
            if trace := infinite_variance(linear_setup_of(setup)):
                return Verdict(False, f"The variance of {trace} is infinite.")
    return Verdict(None, f"A step can multiply it by {gain}, so no bound is known.")

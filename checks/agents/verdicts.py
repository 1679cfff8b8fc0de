"""What is concluded about one head or table."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tdcheck.checks.agents.accounts import Account
from tdcheck.checks.agents.records import Found, Tally, WatchWitness


class Finding(NamedTuple):
    fault: str
    extent: str
    """How many rows show it, in a sentence."""
    witness: WatchWitness


def finding(
    fault: str, extent: str, quantity: str, expected: Any, actual: Any, **where: Any
) -> Finding:
    """A fault whose witness is a `quantity` that should be `expected`, and is `actual`."""
    witness = WatchWitness(quantity=quantity, expected=expected, actual=actual, **where)
    return Finding(fault, extent, witness)


@dataclass
class Verdict:
    """Refuted if it has findings, inconclusive if it has doubts, and otherwise it holds."""

    findings: list[Finding] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    found: Found = field(default_factory=Found)
    account: Account | None = None
    """None if no reading fits."""
    lam_bound: float = 0.0
    """How far rounding may have moved the λ of a table's traces."""
    variant: Finding | None = None
    """What sets it apart from its family, which is a fault if that family was meant."""
    followed: set[int] | None = None
    """The trained networks that its target networks follow, if that is known for each."""
    updates: int = 0
    tallies: list[Tally] = field(default_factory=list)
    conventions: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    line: str = ""

    def amend(self, **found: Any) -> None:
        self.found = self.found.model_copy(update=found)

    @property
    def holds(self) -> bool:
        return not self.findings and not self.doubts

    @property
    def standing(self) -> tuple[bool, bool, bool, int]:
        """Of several accounts of the same loss, the greatest is believed."""
        right = sum(tally.rows - tally.wrong for tally in self.tallies)
        return self.holds, self.account is not None, bool(self.findings), right

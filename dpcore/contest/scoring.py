"""The judge: utilities, attacks and cheat checks, brought together in one score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from dpcore.contest import measures
from dpcore.contest.columns import RuleError
from dpcore.contest.game import Entry, Shop, check_release, reidentification_rate
from dpcore.contest.sample_attacks import SAMPLE_ATTACKS
from dpcore.contest.strong_attacks import STRONG_ATTACKS
from dpcore.errors import InputError

Attack = Callable[[Shop, Shop], ArrayLike]
ATTACKS: dict[str, Attack] = {**SAMPLE_ATTACKS, **STRONG_ATTACKS}
FORMAT_VERSION = 1

LABELS = {
    "U1": "Payment by sex, decade and country (cmae)",
    "U2": "The same, in the original's groups (cmae2)",
    "U3": "Recency, frequency and payment (rfm)",
    "U4": "Top 100 sets of goods (top_item)",
    "Y1": "Monthly payment of any 10 customers (subset)",
    "Y2": "Distance between sets of goods (jaccard)",
    **{name: (attack.__doc__ or name).rstrip(".") for name, attack in ATTACKS.items()},
}


@dataclass(frozen=True)
class Score:
    """An entry's utilities (U1–U4), each attack's rate, and its cheat checks (Y1, Y2)."""

    utility: dict[str, float]
    reidentification: dict[str, float]
    checks: dict[str, float]

    @property
    def loss(self) -> float:
        """The largest U."""
        return max(self.utility.values())

    @property
    def risk(self) -> float:
        """The largest re-identification rate."""
        return max(self.reidentification.values())

    @property
    def failed(self) -> list[str]:
        """The cheat checks that reject the entry."""
        return [name for name, limit in measures.LIMITS.items() if self.checks[name] > limit]

    @property
    def accepted(self) -> bool:
        return not self.failed

    @property
    def score(self) -> float:
        """The mean of `loss` and `risk`; lower is better. It counts only if `accepted`."""
        return (self.loss + self.risk) / 2

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "utility": dict(self.utility),
            "reidentification": dict(self.reidentification),
            "checks": dict(self.checks),
            "accepted": self.accepted,
            "score": self.score,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Score":
        if stored.get("version", FORMAT_VERSION) > FORMAT_VERSION:
            raise InputError(
                f"This score has format version {stored['version']}, and this dpcore reads up to "
                f"{FORMAT_VERSION}. Upgrade dpcore."
            )
        return cls(*(dict(stored[key]) for key in ("utility", "reidentification", "checks")))


def score(original: Shop, entry: Entry, attacks: Mapping[str, Attack] | None = None) -> Score:
    """Judge an entry, by default against all of `ATTACKS`.

    An attack is `attack(original, released) -> Q`, with rows counted from 0. It gets the two
    shops and never P. To add yours: `score(shop, entry, {**ATTACKS, "mine": attack})`.
    """
    attacks = ATTACKS if attacks is None else attacks
    if not attacks:
        raise InputError("A score needs at least one attack.")
    check_release(original, entry.shop)
    checks = measures.checks(original, entry)
    rates = {}
    for name, attack in attacks.items():
        guess = attack(original, entry.shop)
        try:
            rates[name] = reidentification_rate(entry.permutation, guess)
        except RuleError as error:
            raise InputError(f"The guess of attack {name!r} is refused. {error}") from None
    return Score(measures.utilities(original, entry), rates, checks)

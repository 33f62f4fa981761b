"""The built-in policies."""

from dpcore.census.policy import Policy
from dpcore.errors import unknown

_BUREAU = Policy.from_dict(
    {
        "name": "bureau-1940",
        "levels": {"nation": 0.25, "state": 0.25, "county": 0.25, "district": 0.25},
        "attributes": {
            "hhgq": [
                "household",
                "correctional",
                "mental",
                "elderly",
                "military",
                "dormitory",
                "rooming",
                "other",
            ],
            "voting_age": ["child", "adult"],
            "hispanic": ["not_hispanic", "hispanic"],
            "race": ["white", "black", "aian", "chinese", "japanese", "other_asian"],
        },
        "tables": {
            "stratified": {"by": ["voting_age", "hispanic", "race"], "share": 0.675},
            "hhgq": {"by": ["hhgq"], "share": 0.225},
            "detailed": {"by": ["hhgq", "voting_age", "hispanic", "race"], "share": 0.1},
        },
        "invariants": {"total": "state"},
    }
)

# The stratified table keeps about the ε that the Bureau gives it at each level below the nation.
# Totals take the nation's budget, and most of that of the two tables by type of unit.
_TUNED = _BUREAU.but(
    name="tuned-1940",
    levels={"nation": 0, "state": 0.19, "county": 0.35, "district": 0.46},
    tables={
        "total": {"by": [], "share": {"county": 0.51, "district": 0.62}},
        "stratified": {
            "by": ["voting_age", "hispanic", "race"],
            "share": {"state": 0.92, "county": 0.46, "district": 0.34},
        },
        "hhgq": {"by": ["hhgq"], "share": {"county": 0.03, "district": 0.04}},
        "detailed": {"by": list(_BUREAU.schema.attributes), "share": {"state": 0.08}},
    },
    estimator="pooled",
    rounding="balanced",
)

_BLOCKS = Policy.from_dict(
    {
        "name": "blocks",
        "levels": {"state": 0.2, "county": 0.2, "tract": 0.2, "block_group": 0.2, "block": 0.2},
        "attributes": {
            "voting_age": ["child", "adult"],
            "race": ["white", "black", "hisp", "aian", "asian", "nhpi", "other", "two"],
        },
        "tables": {
            "total": {"by": [], "share": 0.3},
            "detailed": {"by": ["voting_age", "race"], "share": 0.7},
        },
        "invariants": {"total": "state"},
    }
)

POLICIES: dict[str, Policy] = {policy.name: policy for policy in (_BUREAU, _TUNED, _BLOCKS)}


def as_policy(policy: Policy | str) -> Policy:
    """The policy itself, or the built-in one of that name."""
    if isinstance(policy, Policy):
        return policy
    if policy not in POLICIES:
        raise unknown("policy", policy, POLICIES)
    return POLICIES[policy]

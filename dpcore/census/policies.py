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
# Totals take most of the nation's budget, and of the two tables by type of unit. The detailed table
# is measured once, in the nation, and the areas below inherit its associations.
_TUNED = _BUREAU.but(
    name="tuned-1940",
    levels={"nation": 0.005, "state": 0.18, "county": 0.347, "district": 0.468},
    tables={
        "total": {"by": [], "share": {"county": 0.513, "district": 0.615}},
        "stratified": {
            "by": ["voting_age", "hispanic", "race"],
            "share": {"state": 0.975, "county": 0.477, "district": 0.352},
        },
        "hhgq": {"by": ["hhgq"], "share": {"state": 0.025, "county": 0.01, "district": 0.033}},
        "detailed": {"by": list(_BUREAU.schema.attributes), "share": {"nation": 1}},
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

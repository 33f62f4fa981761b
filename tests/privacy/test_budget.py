import json
import math
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest

from dpcore import InputError
from dpcore.privacy import (
    ADD_REMOVE,
    Budget,
    BudgetExceeded,
    Receipt,
    Source,
    epsilon_for,
    parse_epsilon,
    rho_for,
)

dp.enable_features("contrib")
INTEGER = dp.atom_domain(T=int), dp.absolute_distance(T=int)


def opendp_epsilon(measurement, delta):
    return dp.c.make_zCDP_to_approxDP(measurement).map(1).epsilon(delta)


@pytest.mark.parametrize("typed", [0.1, "1e-1", " 0.1 ", "1/10", np.float64(0.1), "０.１"])
def test_spellings_of_a_tenth(typed):
    assert parse_epsilon(typed) == Fraction(1, 10)


@pytest.mark.parametrize("typed", ["ln 3", "ln3", "LN(3)", "log(3)"])
def test_a_logarithm_is_rounded_down(typed):
    assert 0 < Fraction(math.log(3)) - parse_epsilon(typed) < 1e-14


@pytest.mark.parametrize(
    "bad", [0, -1, math.nan, math.inf, "ln 1", "ln 0", "ln -2", "1/0", "1e99999999", True, None, ""]
)
def test_a_bad_epsilon_is_refused(bad):
    with pytest.raises(InputError, match="positive, finite"):
        parse_epsilon(bad)


def test_a_budget_can_be_spent_exactly_and_no_further():
    budget = Budget(epsilon=0.3)
    for name in "abc":
        budget.spend(name, epsilon=0.1)
    with pytest.raises(BudgetExceeded, match="'d' needs"):
        budget.spend("d", epsilon=1e-30)
    assert (len(budget.queries), budget.remaining, budget.epsilon_at(0)) == (3, 0, 0.3)


def test_a_pure_budget_refuses_a_gaussian_query():
    with pytest.raises(InputError, match="no pure ε covers"):
        Budget(epsilon=10).spend("gaussian", rho=0.01)


def test_pure_composition_agrees_with_opendp():
    budget = Budget(epsilon=2)
    for scale in (2, 5, 8):
        budget.spend(str(scale), epsilon=Fraction(1, scale))
    peer = dp.c.make_composition([dp.m.make_laplace(*INTEGER, scale=s) for s in (2.0, 5.0, 8.0)])
    assert float(budget.spent) == pytest.approx(peer.map(1))


def test_mixed_composition_agrees_with_opendp():
    budget = Budget(rho=1)
    budget.spend("laplace", epsilon=Fraction(1, 4))
    budget.spend("gaussian", rho=Fraction(1, 2 * 3**2))
    laplace = dp.c.make_pureDP_to_zCDP(dp.m.make_laplace(*INTEGER, scale=4.0))
    peer = dp.c.make_composition([laplace, dp.m.make_gaussian(*INTEGER, scale=3.0)])
    assert float(budget.spent) == pytest.approx(peer.map(1))
    assert budget.epsilon_at(1e-6) == pytest.approx(
        min(
            opendp_epsilon(peer, 1e-6),
            0.25 + opendp_epsilon(dp.m.make_gaussian(*INTEGER, scale=3.0), 1e-6),
        )
    )


@pytest.mark.parametrize("sigma", [0.2, 1.0, 30.0])
@pytest.mark.parametrize("delta", [1e-3, 1e-10])
def test_conversion_agrees_with_opendp(sigma, delta):
    peer = opendp_epsilon(dp.m.make_gaussian(*INTEGER, scale=sigma), delta)
    assert epsilon_for(1 / (2 * sigma**2), delta) == pytest.approx(peer, rel=1e-7)


@pytest.mark.parametrize("epsilon", [0.01, 1, 50])
def test_rho_for_stays_just_within_its_epsilon(epsilon):
    assert epsilon * (1 - 1e-7) < epsilon_for(rho_for(epsilon, 1e-10), 1e-10) <= epsilon


def test_a_receipt_survives_json_and_never_holds_the_seed():
    budget = Budget(rho=1)
    budget.spend("a", epsilon="1/3")
    budget.spend("b", rho="1/7")
    receipt = Receipt.of("m", budget, Source(987654321), neighbours=ADD_REMOVE, delta=1e-9)
    text = json.dumps(receipt.to_dict())
    assert Receipt.from_dict(json.loads(text)) == receipt
    assert "987654321" not in text + repr(receipt) + str(receipt)
    assert "study only" in text
    assert not receipt.publishable
    with pytest.raises(InputError, match="upgrade"):
        Receipt.from_dict(receipt.to_dict() | {"format_version": 2})

"""Randomness, exact noise, budgets and receipts: what every private method is built from."""

from dpcore.privacy.budget import Budget, BudgetExceeded, Query, epsilon_for, rho_for
from dpcore.privacy.epsilon import parse_epsilon
from dpcore.privacy.receipt import ADD_REMOVE, REPLACE, Receipt
from dpcore.privacy.samplers import (
    discrete_gaussian,
    discrete_laplace,
    discrete_laplace_variance,
    float_laplace,
)
from dpcore.privacy.source import Source

__all__ = [
    "ADD_REMOVE",
    "REPLACE",
    "Budget",
    "BudgetExceeded",
    "Query",
    "Receipt",
    "Source",
    "discrete_gaussian",
    "discrete_laplace",
    "discrete_laplace_variance",
    "epsilon_for",
    "float_laplace",
    "parse_epsilon",
    "rho_for",
]

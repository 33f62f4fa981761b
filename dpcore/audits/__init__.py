"""Audits of privacy claims: `examine` for dpcore's mechanisms, and `audit` for any function."""

from dpcore.audits.faults import FAULTS
from dpcore.audits.reports import MECHANISMS, Report, everything, examine, summary
from dpcore.privacy.audit import Bound, audit

__all__ = ["FAULTS", "MECHANISMS", "Bound", "Report", "audit", "everything", "examine", "summary"]

"""The report that every runner writes, its redaction and its renderings."""

from .files import read_report, write_report
from .model import CheckResult, Coverage, Finding, Leftover, Report, TargetInfo, verdict_of
from .redaction import Redactor
from .text import printable

__all__ = [
    "CheckResult",
    "Coverage",
    "Finding",
    "Leftover",
    "Redactor",
    "Report",
    "TargetInfo",
    "printable",
    "read_report",
    "verdict_of",
    "write_report",
]

"""The results of the checks that `kithbot doctor` and `kithbot init` make."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """Whether a check passed."""

    OK = "ok"
    WARNING = "warning"
    """It works, but perhaps not as the operator expects."""
    FAILED = "failed"


@dataclass(frozen=True)
class Diagnostic:
    """The result of one check: what was found and, unless it is fine, how to fix it."""

    verdict: Verdict
    text: str
    fix: str = ""


def ok(text: str) -> Diagnostic:
    return Diagnostic(Verdict.OK, text)


def warning(text: str, fix: str) -> Diagnostic:
    return Diagnostic(Verdict.WARNING, text, fix)


def failure(text: str, fix: str) -> Diagnostic:
    return Diagnostic(Verdict.FAILED, text, fix)

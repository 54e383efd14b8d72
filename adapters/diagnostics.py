"""The result of checking one part of a set-up."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    """It works, but perhaps not as the operator expects."""
    FAILED = "failed"


@dataclass(frozen=True)
class Diagnostic:
    verdict: Verdict
    text: str
    fix: str = ""


def ok(text: str) -> Diagnostic:
    return Diagnostic(Verdict.OK, text)


def warning(text: str, fix: str) -> Diagnostic:
    return Diagnostic(Verdict.WARNING, text, fix)


def failure(text: str, fix: str) -> Diagnostic:
    return Diagnostic(Verdict.FAILED, text, fix)

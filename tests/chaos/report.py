"""What a chaos run found."""

import math
from collections import Counter
from dataclasses import dataclass, field

_FAILURES = (
    "lost",
    "unacknowledged",
    "misrouted",
    "leaked",
    "out_of_order",
    "doubled",
    "ended_by_itself",
    "heavy_failed",
)
_RECOVERY_SECONDS = 30
"""Enough for a lease to run out, a process to start, and the backlog to clear."""


@dataclass
class Span:
    """A fault or a heavy input, from its start to its end."""

    name: str
    start: float
    end: float = math.inf

    def touches(self, start, end, after=0):
        return self.start <= end and start <= self.end + after


@dataclass
class Report:
    """What went wrong in a run, and what was done to cause it. Times are the journal's.

    `doubled_unsure` counts the replies that a kill, pause or crash caught while being sent.
    `waits` has when each bystander's message was sent and answered, and whether its model failed.
    """

    acknowledged: int = 0
    lost: list = field(default_factory=list)
    unacknowledged: list = field(default_factory=list)
    misrouted: list = field(default_factory=list)
    leaked: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    doubled: list = field(default_factory=list)
    ended_by_itself: list = field(default_factory=list)
    heavy_failed: list = field(default_factory=list)
    doubled_unsure: int = 0
    injected: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)
    heavy: list = field(default_factory=list)
    stalls: list = field(default_factory=list)
    waits: list = field(default_factory=list)
    memory_mib: list = field(default_factory=list)
    cpu_seconds: dict = field(default_factory=dict)
    peak_mib: int = 0
    child_peak_mib: int = 0

    @property
    def failures(self):
        return {name: getattr(self, name) for name in _FAILURES if getattr(self, name)}

    def is_calm(self, start, end):
        return not any(fault.touches(start, end, _RECOVERY_SECONDS) for fault in self.faults)

    def summary(self):
        yield f"Faults: {dict(self.injected)}"
        for name in _FAILURES:
            yield f"{name.replace('_', ' ').capitalize()}: {len(getattr(self, name))}"
        yield f"Doubled where a send's outcome was unknown: {self.doubled_unsure}"
        yield f"CPU of the bot's processes: {sum(self.cpu_seconds.values()):.0f} s"
        yield f"Peak memory: {self.peak_mib} MiB, and {self.child_peak_mib} MiB in a child process"
        yield f"Largest process at 70%, 80%, 90% and 100% of the run: {self.memory_mib} MiB"
        yield from self._stalls()
        yield from self._reply_times()

    def _stalls(self):
        calm = [stall for stall in self.stalls if self.is_calm(stall[0] - stall[1], stall[0])]
        yield f"Stalls of the loop: {len(self.stalls)} logged, {len(calm)} away from faults"
        for at, _, line in sorted(calm, key=lambda stall: -stall[1])[:5]:
            yield f"  at {at:.0f} s: {line[:200]}"

    def _reply_times(self):
        calm = [
            (sent, seen)
            for sent, seen, model_failed in self.waits
            if not model_failed and self.is_calm(sent, seen)
        ]
        yield "A bystander's reply time:"
        yield _spread("all", self.waits)
        yield _spread("away from faults", calm)
        quiet = [wait for wait in calm if not any(each.touches(*wait) for each in self.heavy)]
        yield _spread("  with no heavy input under way", quiet)
        for name in dict.fromkeys(each.name for each in self.heavy):
            spans = [each for each in self.heavy if each.name == name]
            beside = [wait for wait in calm if any(each.touches(*wait) for each in spans)]
            took = max(each.end - each.start for each in spans)
            yield _spread(f"  beside {name} (up to {took:.0f} s)", beside)


def _spread(label, waits):
    if not (seconds := sorted(wait[1] - wait[0] for wait in waits)):
        return f"  {label}: no messages"
    median, p99 = (seconds[math.ceil(share * len(seconds)) - 1] for share in (0.5, 0.99))
    return (
        f"  {label}: median {median:.2f} s, p99 {p99:.2f} s, longest {seconds[-1]:.2f} s, "
        f"of {len(seconds):,}"
    )

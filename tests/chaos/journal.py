"""The log of a chaos run, which is kept for a post-mortem."""

import re
import time
from datetime import datetime

_TROUBLE = re.compile(r" (WARNING|ERROR|CRITICAL) |^\S+ chaos ")


class Journal:
    """Every process's log, and what was done to them, in one file and on one clock."""

    def __init__(self, path):
        self.path = path
        self._began = time.monotonic()
        self.write("chaos", f"The run begins at {datetime.now().astimezone():%F %T}")

    def now(self):
        """Seconds since the run began."""
        return time.monotonic() - self._began

    def write(self, source, text):
        with self.path.open("a") as file:
            file.write(f"{self.now():.2f} {source} {text.rstrip()}\n")

    def troubles(self):
        """The faults that were injected, and the warnings and errors that were logged."""
        return [line[:240] for line in self.path.read_text().splitlines() if _TROUBLE.search(line)]

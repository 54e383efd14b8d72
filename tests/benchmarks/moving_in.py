"""`kithbot import` of 1,000 notes among 50,000 unrelated files, as a process of its own."""

import gzip
import os
import random
import string
import subprocess
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from tests.fakes.workspaces import FILES, as_bytes, contents, folder
from tests.harness import KITHBOT

NOTES, LINES_EACH, UNRELATED = 1_000, 40, 50_000
# The last two are searched for notes, so every file in them is looked at.
CLUTTER = ("node_modules", "data", "skills/tea/assets", "memory/attachments")


def notes():
    chance = random.Random(1)
    words = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9)))
        for _ in range(20_000)
    ]
    for number in range(NOTES):
        lines = (f"- {' '.join(chance.choices(words, k=15))}\n" for _ in range(LINES_EACH))
        name, data = f"memory/{date(2021, 1, 1) + timedelta(number)}.md", "".join(lines).encode()
        yield (name, data) if number % 10 else (f"{name}.gz", gzip.compress(data))


def processor_seconds():
    return os.times().children_user + os.times().children_system


def timed(label, *arguments):
    started, used = time.perf_counter(), processor_seconds()
    done = subprocess.run(
        [KITHBOT, *arguments, "--user", "local:alice"], capture_output=True, text=True, check=True
    )
    *progress, last = done.stderr.splitlines()
    took = f"{time.perf_counter() - started:.1f} s ({processor_seconds() - used:.1f} s of CPU)"
    print(f"{label}: {took}, {len(progress)} progress lines. {last}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(KITHBOT_HOME=f"{scratch}/home", KITHBOT_EMBEDDINGS="off")
        files = as_bytes(FILES) | dict(notes())
        source = folder(files, Path(scratch, "workspace"))
        folder({f"{CLUTTER[n % 4]}/{n // 200}/{n}.js": b"" for n in range(UNRELATED)}, source)
        timed("Import", "import", source)
        timed("Again", "import", source)
        timed("Export", "export", out := Path(scratch, "out"))
        assert files.items() <= contents(out).items()


if __name__ == "__main__":
    main()

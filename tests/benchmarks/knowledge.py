"""Finding the right section of a manual: python -m tests.benchmarks.knowledge HANDBOOK

HANDBOOK is usr/share/doc/debian-handbook/html/en-US of Debian's debian-handbook 11.20220922.
A line of knowledge_questions.tsv has the numbers of the sections that answer, and the question.
"""

import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from context.search.passages import UNDER
from tests.harness import cli

QUESTIONS = Path(__file__).with_name("knowledge_questions.tsv")
SETS = {"tuning": slice(120), "held-out": slice(120, None)}


def rank_of(hits, sections):
    """A hit in a subsection counts. Two hits in one section take two places."""
    right = re.compile("|".join(re.escape(f"{number}.") for number in sections.split()))
    titles = (hit["section"].rpartition(UNDER)[2] for hit in hits)
    return next((n for n, title in enumerate(titles, 1) if right.match(title)), len(hits) + 99)


def measure(handbook):
    labelled = [line.split("\t") for line in QUESTIONS.read_text(encoding="utf-8").splitlines()]
    os.environ["KITHBOT_EMBEDDINGS"] = "local"
    started = time.monotonic()
    added = cli("knowledge", "add", handbook)
    if added.status:
        sys.exit(added.err)
    print(f"{added.err.splitlines()[-1]} It took {time.monotonic() - started:.0f} s.")
    for embeddings in ("local", "off"):
        os.environ["KITHBOT_EMBEDDINGS"] = embeddings
        asked = "\n".join(question for _, question in labelled)
        answers = cli("search", "--user", "local:customer", "--json", stdin=asked).out.splitlines()
        ranks = [rank_of(json.loads(a), s) for a, (s, _) in zip(answers, labelled, strict=True)]
        for name, chosen in SETS.items():
            five, first = (mean(rank <= n for rank in ranks[chosen]) for n in (5, 1))
            print(
                f"embeddings {embeddings}, {len(ranks[chosen])} {name} questions: "
                f"top five {five:.1%}, first {first:.1%}"
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(KITHBOT_HOME=home, KITHBOT_DATABASE_URL="")
        measure(sys.argv[1])

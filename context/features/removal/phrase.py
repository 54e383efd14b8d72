"""Decides which lines a request to forget something is about."""

from context.errors import Refusal
from context.search.words import STOP_WORDS, fold, is_unspaced, stem, words
from context.text import lines_of

MAX_CHARS = 1_000
GONE = "[forgotten]"
"""What stands in for a message of which no line is left."""
# Only words that frame a request. If "work" were one, "my work phone" would match every phone.
_FILLER = STOP_WORDS | {
    "ever",
    "know",
    "remember",
    "said",
    "say",
    "tell",
    "thing",
    "things",
    "told",
}


def _stemmed(text: str) -> str:
    return f" {' '.join(map(stem, words(text)))} "


def _is_significant(part: str, is_first: bool) -> bool:
    """Whether a word must be matched: it is no filler, or it is capitalised like a name.

    The A of "plan A" is not an article, and Will in "my friend Will" is not a verb.
    """
    is_name = part.isupper() or (part.istitle() and not is_first)
    return not set(words(part)) <= _FILLER or (is_name and words(part) != ["i"])


def _fragment(word: str) -> str:
    """Return a start that every form of a word has, or "" if unsure, as "dying" stems to "die"."""
    start = stem(word)[:-1].removesuffix("i")
    return start if start in word else ""


class Phrase:
    """What to forget. A line matches if it has all the significant words, in any order or form."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARS:
            raise Refusal(f"Name what to forget in at most {MAX_CHARS:,} characters.")
        parts = [part for part in text.split() if words(part)]
        if not parts:
            raise Refusal("Name what to forget with at least one word or number.")
        significant = [part for n, part in enumerate(parts) if _is_significant(part, n == 0)]
        parts = significant or [" ".join(parts)]
        self._stems = [_stemmed(part) for part in parts if not is_unspaced(part)]
        # Most text is ruled out by these, which is much quicker than stemming it.
        self._fragments = [
            word if is_unspaced(part) else _fragment(word) for part in parts for word in words(part)
        ]

    def is_in(self, line: str) -> bool:
        if line.strip() == GONE:
            return False
        return self.may_be_in(line) and all(map(_stemmed(line).__contains__, self._stems))

    def lines_in(self, text: str) -> list[str]:
        """List the matching lines of some text."""
        return list(filter(self.is_in, lines_of(text))) if self.may_be_in(text) else []

    def taken_from(self, text: str) -> str:
        """Return the text without its matching lines."""
        gone = set(self.lines_in(text))
        return "".join(line for line in lines_of(text) if line not in gone) if gone else text

    def may_be_in(self, text: str) -> bool:
        """A quick test that is true of all text with a matching line, and of little else."""
        # Folding is slow, and in ASCII it only joins words at an apostrophe.
        folded = text.lower().replace("'", "") if text.isascii() else fold(text)
        return all(map(folded.__contains__, self._fragments))

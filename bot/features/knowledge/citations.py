"""Finds the citations in a reply, and keeps only those of passages that the model was shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.features.knowledge.sources import Source, label
from context.features.knowledge.converting import SUFFIXES
from context.search.passages import UNDER
from context.storage import paths

_OURS = rf"{paths.KNOWLEDGE}[^\n\[\]#`]{{1,200}}?\.md(?:#L?\d+(?:-L?\d+)?)?"
_LABEL = r"[*_]{0,2}(?:sources?|references?)[*_]{0,2}:[*_]{0,2}"
# Models are asked for square brackets, and also use the other forms. Code is skipped.
_CITATION = re.compile(
    rf"```.*?(?:```|\Z)| ?`\[?(?P<ticked>{_OURS})\]?`|`[^`\n]*`"
    rf"|\[(?P<words>[^\[\]\n]{{0,300}})\]\((?P<linked>{_OURS})\)"
    r"| ?(?<!\\)[\[【](?P<square>[^\[\]【】\n]{1,600})[\]】](?!\()"
    rf"| ?\((?P<round>(?:{_LABEL}|{paths.KNOWLEDGE})[^()\[\]\n]{{1,600}})\)"
    rf"|(?<!\S){_LABEL}(?P<labelled>[^\[\]\n]{{1,600}})$"
    rf"| ?(?<![\w/.-])(?P<bare>{paths.KNOWLEDGE}[^\s\[\]#`]{{1,200}}\.md(?:#L?\d+(?:-L?\d+)?)?)",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_REFERENCE = re.compile(
    rf"(?:[\s,;`*\"]|{_LABEL}|(?:see|and) )*+"
    rf"(?P<name>[^#]+?(?:{'|'.join(map(re.escape, SUFFIXES))})(?:\.md)?)(?![\w/]|\.\w)"
    r"(?:#L?(?P<line>\d{1,9})(?:-L?\d+)?|#[^,;]*)?"
    # Text without a name is passed over whole, and not searched again from each character.
    r"|[^#]+",
    re.IGNORECASE,
)
_MARK = "\0"
_MARKS = re.compile(rf" ?{_MARK}(\d*){_MARK}")
_ONLY_MARKS = re.compile(
    rf"^(?:{_LABEL}\s*+)?(?:[-*•,;. ]*{_MARK}\d*{_MARK})+[. ]*$\n?"
    rf"|^{_LABEL} *\n(?=\s*+[-*• ]*{_MARK})",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Checked:
    """A reply whose citations have been checked.

    `text` has a number for each citation, unless there is only one source. `labels` names the
    sources in that order. `has_invented` is set if it cited one that the model was not shown.
    """

    text: str
    labels: Sequence[str]
    has_invented: bool


@dataclass
class _Checker:
    """Replaces each citation with a numbered mark, and collects the sources."""

    shown: Sequence[Source]
    outside: str
    labels: list[str] = field(default_factory=list)
    has_invented: bool = False

    def replace(self, found: re.Match[str]) -> str:
        cited = found[found.lastgroup] if found.lastgroup else ""
        references = [r for r in _references(cited) if not self._is_not_a_document(r["name"])]
        if not references:
            return found[0]
        words = found["words"] or ""
        marks = [self._mark(r["name"], r["line"], cited) for r in references]
        return ("" if _references(words) else words) + "".join(dict.fromkeys(marks))

    def _is_not_a_document(self, name: str) -> bool:
        """Whether a name is memory, a web page or an attachment, which may be cited too."""
        if paths.is_knowledge(name) or any(_refers_to(name, each.path) for each in self.shown):
            return False
        is_own = paths.is_memory(name) or paths.is_view(name) or name == paths.USER
        return is_own or "://" in name or name in self.outside

    def _mark(self, name: str, line: str | None, cited: str) -> str:
        """Return the mark for one reference. It has no number if the source was invented."""
        candidates = [s for s in self.shown if _refers_to(name, s.path)]
        candidates = [s for s in candidates if line is None or s.covers(int(line))]
        if not candidates:
            self.has_invented = True
            return _MARK * 2

        def fit(source: Source) -> bool:
            if line:
                return source.line <= int(line)
            return source.section.rpartition(UNDER)[2].casefold() in cited.casefold()

        best = max(candidates, key=fit)
        if (named := label(best.path, best.section)) not in self.labels:
            self.labels.append(named)
        return f"{_MARK}{self.labels.index(named) + 1}{_MARK}"


def _references(text: str) -> list[re.Match[str]]:
    return [found for found in _REFERENCE.finditer(text) if found["name"]]


def _refers_to(name: str, path: str) -> bool:
    """Whether a cited name means this path. Its folders and added suffix may be left off."""
    return f"/{path}".casefold().endswith((f"/{name}".casefold(), f"/{name}.md".casefold()))


def check(reply: str, shown: Sequence[Source], outside: str = "") -> Checked:
    """Number a reply's citations, and remove those of passages that the model was not shown.

    `outside` is whatever else the model read. Files named there are not the knowledge base's.
    """
    checker = _Checker(shown, outside)
    marked = _CITATION.sub(checker.replace, reply.replace(_MARK, ""))

    def number(mark: re.Match[str]) -> str:
        return f" [{mark[1]}]" if mark[1] and len(checker.labels) > 1 else ""

    text = _MARKS.sub(number, _ONLY_MARKS.sub("", marked)).strip()
    return Checked(text, checker.labels, checker.has_invented)

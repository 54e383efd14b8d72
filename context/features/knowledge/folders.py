"""Finds the documents among the files and folders that an operator names."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from context.errors import Refusal
from context.features.knowledge.converting import check, is_readable, suffix_of
from context.features.knowledge.documents import Document, absolute, name_of, path_of

MAX_FILES = 20_000
_CLUTTER = ("node_modules", "__MACOSX", "Thumbs.db", "desktop.ini")
# Hidden files, and the lock file that Word keeps beside an open document.
_HIDDEN = (".", "~$")


@dataclass(frozen=True)
class Found:
    """A file that was named, or found in a named folder.

    `name` is its path from that folder on. It is `optional` if it was not named itself.
    """

    name: str
    source: Path
    optional: bool

    @property
    def skipped_kind(self) -> str:
        """The kind of file to report it as if it is skipped, or "" if it should be read.

        Pictures and style sheets often lie beside documents, so they are not an error. Links are
        skipped, since one could lead to something that was never meant for customers.
        """
        if self.optional and self.source.is_symlink():
            return "links"
        if not self.optional or is_readable(self.name) or self.source.is_dir():
            return ""
        return suffix_of(self.name) or "without a suffix"

    def read(self) -> bytes:
        """Read the file, or raise a `Refusal` that says why not."""
        try:
            if self.source.is_dir():
                raise Refusal(f"{self.name} cannot be opened. Check its permissions.")
            check(self.name, self.source.stat().st_size)
            if not self.source.is_file():
                raise Refusal(f"{self.name} is not an ordinary file.")
            return self.source.read_bytes()
        except OSError as error:
            raise Refusal(f"{self.name} cannot be read: {error.strerror}.") from None


def find(given: Iterable[Path]) -> list[Found]:
    """List the given files and all those in the given folders, apart from hidden ones."""
    found: dict[Path, Found] = {}
    for path in map(absolute, given):
        for each in _walk(path, path.name, optional=False):
            found.setdefault(each.source, each)
            if len(found) > MAX_FILES:
                raise Refusal(f"That is over {MAX_FILES:,} files. Add them in parts.")
    return list(found.values())


def _walk(path: Path, name: str, *, optional: bool) -> Iterator[Found]:
    can_enter = os.access(path, os.R_OK | os.X_OK) and path.is_dir()
    if not can_enter or (optional and path.is_symlink()):
        yield Found(name, path, optional)
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith(_HIDDEN) and child.name not in _CLUTTER:
            yield from _walk(child, f"{name}/{child.name}", optional=True)


def gone_from(given: Iterable[Path], known: Iterable[Document]) -> list[Document]:
    """List the documents that were read from these folders and are no longer there."""
    roots = [root for root in map(absolute, given) if root.is_dir()]
    sources = [(each, Path(each.source)) for each in known if each.source]
    return [
        document
        for document, source in sources
        if any(map(source.is_relative_to, roots)) and _is_missing(source)
    ]


def _is_missing(path: Path) -> bool:
    """Whether a file is certainly gone. One that merely cannot be reached is not."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


class Names:
    """Chooses the document name for each file.

    A file keeps its name whichever folder it is reached through, and never takes the name of
    another file that still exists.
    """

    def __init__(self, known: Iterable[Document]) -> None:
        self._sources = {each.path: Path(each.source) for each in known if each.source}
        self._paths = {source: path for path, source in self._sources.items()}

    def give(self, found: Found) -> str:
        """Return a file's name, adding parent folders to it until it is free."""
        if path := self._paths.get(found.source):
            return name_of(path)
        name = found.name
        for folder in found.source.parents[found.name.count("/") :]:
            taken_by = self._sources.get(path_of(name))
            if taken_by is None or _is_missing(taken_by):
                break
            name = f"{folder.name}/{name}"
        self._sources[path_of(name)] = found.source
        return name

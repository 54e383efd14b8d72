"""Finds the files of a workspace folder that are worth importing."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from context.errors import Refusal
from context.files import paths, store

MAX_FILES = 20_000
_FOLDERS = ("memory", "projects", "skills", "transcripts")
_SIGNS = (*paths.PERSONA, paths.USER, paths.MEMORY, "HEARTBEAT.md", *_FOLDERS)
_MACHINE_OUTPUT = ("memory/dreaming", "dreams.md")


@dataclass(frozen=True)
class Entry:
    """`name` is relative to the folder. One with a reason is left out."""

    name: str
    source: Path
    reason: str = ""

    def text(self) -> str:
        try:
            with self.source.open("rb") as stream:
                return store.read_text(stream, "It")
        except OSError as error:
            raise Refusal(f"It cannot be read: {error.strerror}.") from None


def entries(root: Path) -> list[Entry]:
    if not {name.lower() for name in _SIGNS} & {child.name.lower() for child in root.iterdir()}:
        raise Refusal(
            f"{root} is not a workspace: it has no USER.md, MEMORY.md, SOUL.md or memory/."
        )
    found = []
    for entry in _walk(root, ""):
        found.append(entry)
        if len(found) > MAX_FILES:
            raise Refusal(f"{root} has over {MAX_FILES:,} files. Import it in parts.")
    return found


def _walk(folder: Path, prefix: str) -> Iterator[Entry]:
    for source in sorted(folder.iterdir()):
        name = prefix + source.name
        if source.name.startswith(".") or source.name in ("node_modules", "__MACOSX"):
            continue
        if source.is_symlink():
            yield Entry(name, source, "it is a link")
        elif name.lower() in _MACHINE_OUTPUT:
            yield Entry(name, source, "it is another bot's working notes")
        elif not source.is_dir():
            is_markdown = source.is_file() and source.suffix.lower() == ".md"
            yield Entry(name, source, "" if is_markdown else "it is not Markdown")
        elif not prefix and name.lower() not in _FOLDERS:
            yield Entry(f"{name}/", source, "it is not part of a workspace")
        elif os.access(source, os.R_OK | os.X_OK):
            yield from _walk(source, f"{name}/")
        else:
            yield Entry(f"{name}/", source, "it cannot be read")

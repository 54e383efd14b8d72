"""A program that zeroes the unused middle of each page in a SQLite file, and empties its log.

`secure_delete` zeroes a row where it is deleted. It misses the copies left behind whenever SQLite
moved that row between pages, which lie between a page's cell pointers and its cells. No statement
short of VACUUM reaches those bytes, so they are zeroed in the file itself, a few pages at a time.
No byte that SQLite reads is changed, so a kill at any point does no harm. The layout is that of
https://www.sqlite.org/fileformat2.html#b_tree_pages, and the log's is on the same page.

It is a process of its own because closing a file drops all of a process's locks on it, SQLite's
included. It imports only the standard library, to start quickly.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from io import FileIO
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

BUSY = 75
"""The exit status when another program has kept a transaction open for too long."""
_PATIENCE_SECONDS = 30
_HOLD_SECONDS = 0.05
_PAUSE_SECONDS = 0.02
_PAGES_AT_ONCE = 500
_PAGES_READ_AT_ONCE = 20_000
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_LONGEST_PASS_SECONDS = 600
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""The size of a b-tree page's header, by the page's first byte."""
_MOST_PAGES = 2**25
"""Other pages start with a page number, whose first byte is 0 or 1 in a file smaller than this."""
_LOCK_BYTES_AT = 2**30


def stale_bytes(page: bytes) -> range:
    """Return the unused middle of a b-tree page, or an empty range if that is all zeroes."""
    if not page or page[0] not in _HEADER_BYTES:
        return range(0)
    cells, content = struct.unpack_from(">HH", page, 3)
    gap = range(_HEADER_BYTES[page[0]] + 2 * cells, content or 2**16)
    is_stale = gap.stop <= len(page) and page[gap.start : gap.stop] != bytes(len(gap))
    return gap if is_stale else range(0)


class _Zeroer:
    """One pass over one file. `writer` takes the write lock, and `other` runs checkpoints.

    SQLite renumbers pages as it balances them, which can carry stale bytes to a page that has been
    read already. So each step also zeroes the pages that have changed since the last. Between steps
    `other` keeps a read open, so that the log cannot start again and has all of those pages.
    """

    def __init__(self, file: FileIO, writer: sqlite3.Connection, other: sqlite3.Connection) -> None:
        self._file, self._writer, self._other = file, writer, other
        self._page_size = self._pragma("page_size")

    def run(self) -> None:
        if self._pragma("auto_vacuum") or self._pragma("page_count") >= _MOST_PAGES:
            # In such a file, a page's first byte does not tell its kind.
            self._writer.execute("PRAGMA secure_delete=ON")
            _keep_trying(self._writer.execute, "VACUUM")
        else:
            # With no pages, this only brings the file up to date, so that it can be read unlocked.
            _keep_trying(self._zero, set())
            for offsets in self._stale_pages():
                _keep_trying(self._zero, offsets)
                os.fsync(self._file.fileno())
                time.sleep(_PAUSE_SECONDS)
            self._other.rollback()
        _keep_trying(self._checkpoint, "TRUNCATE")

    def _stale_pages(self) -> Iterator[set[int]]:
        """Yield the offsets of pages to zero, in batches. The last comes after all are read."""
        found = set()
        size = os.fstat(self._file.fileno()).st_size
        for number, offset in enumerate(range(0, size, self._page_size), 1):
            if self._stale_bytes_at(offset):
                found.add(offset)
            if len(found) == _PAGES_AT_ONCE or number % _PAGES_READ_AT_ONCE == 0:
                yield found
                found = set()
        yield found

    def _zero(self, offsets: set[int]) -> bool:
        """Zero these pages, while nobody can write and the log has nothing newer than the file."""
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            if self._other.in_transaction:
                offsets.update(self._logged_pages())
                self._other.rollback()
            is_current = self._catch_up()
            self._other.execute("BEGIN")
            _keep_trying(self._other.execute, "PRAGMA schema_version").fetchall()
            if not is_current:
                return False
            for offset in sorted(offsets):
                if gap := self._stale_bytes_at(offset):
                    self._file.seek(offset + gap.start)
                    self._file.write(bytes(len(gap)))
            # A commit makes others drop their cached pages, which they would write back unzeroed.
            self._writer.execute(f"PRAGMA user_version={self._pragma('user_version')}")
        return True

    def _catch_up(self) -> bool:
        """Copy the whole log into the file, unless a reader is in the way for long.

        It needs the write lock: before SQLite 3.51.3, a checkpoint beside a writer can lose
        commits. See https://sqlite.org/wal.html#the_wal_reset_bug.
        """
        deadline = time.monotonic() + _HOLD_SECONDS
        while not self._checkpoint("PASSIVE"):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.002)
        return True

    def _logged_pages(self) -> Iterator[int]:
        """Yield the offset of each page in the log. Frames with another salt are left over."""
        with FileIO(f"{Path(str(self._file.name)).resolve()}-wal") as log:
            salt = log.read(_LOG_HEADER_BYTES)[16:24]
            while len(frame := log.read(_FRAME_HEADER_BYTES)) == _FRAME_HEADER_BYTES:
                if frame[8:16] != salt:
                    return
                yield (int.from_bytes(frame[:4], "big") - 1) * self._page_size
                log.seek(self._page_size, os.SEEK_CUR)

    def _checkpoint(self, mode: str) -> bool:
        """Copy the log into the file, and return whether all of it was copied."""
        is_busy, logged, copied = self._other.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        return bool(not is_busy and logged == copied)

    def _stale_bytes_at(self, offset: int) -> range:
        # The first page has only the schema.
        if offset <= 0 or offset == _LOCK_BYTES_AT:
            return range(0)
        self._file.seek(offset)
        return stale_bytes(self._file.read(self._page_size))

    def _pragma(self, name: str) -> int:
        return int(_keep_trying(self._writer.execute, f"PRAGMA {name}").fetchone()[0])


def _keep_trying(step: Callable[..., T], *arguments: object) -> T:
    """Repeat a step until the database lets it succeed, leaving most of the time to writers."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if outcome := step(*arguments):
                return outcome
            time.sleep(4 * _HOLD_SECONDS)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
    sys.exit(BUSY)


def main(path: str) -> None:
    lock = Path(path).with_name("scrub.lock")
    # The file is closed after its connections, for the sake of their locks.
    with (
        closing(sqlite3.connect(lock, _LONGEST_PASS_SECONDS, isolation_level=None)) as alone,
        FileIO(path, "r+") as file,
        closing(sqlite3.connect(path, _HOLD_SECONDS, isolation_level=None)) as writer,
        closing(sqlite3.connect(path, _HOLD_SECONDS, isolation_level=None)) as other,
    ):
        # Two passes would block each other's checkpoints. This lock works on any system.
        alone.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
        _keep_trying(writer.execute, "PRAGMA synchronous=NORMAL")
        _Zeroer(file, writer, other).run()


if __name__ == "__main__":
    main(sys.argv[1])

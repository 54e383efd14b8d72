"""CSV downloads in which no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from aiohttp import web

from bot.operator.console.visit import download

# Where the list separator is ";" or a tab, a spreadsheet starts a new cell there, quotes or not.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])|^(?=[\t\r\n])""")


def cell(value: object) -> object:
    """A value for CSV, with an apostrophe before anything that could be a formula."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def as_csv(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> web.Response:
    """A response that downloads the rows as `name`.csv."""
    text = io.StringIO()
    csv.writer(text).writerows([header, *(map(cell, row) for row in rows)])
    # Excel needs the byte order mark to read UTF-8.
    return download(f"{name}.csv", text.getvalue().encode("utf-8-sig"), "text/csv; charset=utf-8")

"""Stored text stays text, in pages and in spreadsheets."""

import csv
import io
import re
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from bot.operator.console import differences
from bot.operator.console.rendering import markdown
from bot.operator.console.spreadsheet import as_csv

HARMLESS = re.compile(r"p|a|br|hr|em|strong|s|code|pre|[uo]l|li|blockquote|h\d")
MARKUP = (
    "<script>|<img src=x onerror=y>|[a](|![a](|javascript:|JaVa&#115;cript:|data:text/html,|)|<|>|"
    '"| onclick=|`|```|\n|# |https://a.example|*|x'
)


@given(st.lists(st.sampled_from(MARKUP.split("|")), max_size=12).map("".join))
def test_markdown_makes_no_script_image_or_handler(text):
    class Check(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert HARMLESS.fullmatch(tag)
            assert dict(attributes).keys() <= {"href", "title", "class"}
            assert not re.match(r"\s*(javascript|data):", dict(attributes).get("href", ""), re.I)

    Check().feed(markdown(text))


def test_markdown_is_formatted_unless_it_is_very_long():
    assert markdown("**a** <b>") == "<p><strong>a</strong> &lt;b&gt;</p>\n"
    assert markdown("<b>" * 20_000).startswith("<pre>&lt;b&gt;")


@given(st.text("=+-@＝ \t\r\n;,\"'a1", max_size=8), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(text, separator):
    written = as_csv("x", ["a", "b"], [[text, text]]).body.decode("utf-8-sig")
    for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator):
        assert not any(cell.strip().startswith(tuple("=+-@＝")) for cell in row)


def test_ordinary_cells_are_left_alone():
    written = as_csv("x", ["a"], [["Zoë O'Neil-Smith", "telegram:-100", -1.5]]).body
    assert written.decode("utf-8-sig").splitlines()[1] == "Zoë O'Neil-Smith,telegram:-100,-1.5"


async def test_a_name_is_no_formula_in_any_export(bot, telegram, operator):
    sender = {"id": 1, "is_bot": False, "first_name": "=1+1"}
    await bot.ask(1, "Hi", **{"from": sender})
    await operator.http.get((await bot.cli("console", "--name", "=1+1")).strip())
    for path in ("/people.csv", "/usage.csv?by=person", "/audit.csv"):
        assert "'=1+1" in (await operator.http.get(path)).text


@given(*[st.lists(st.sampled_from("abc"), max_size=12)] * 2)
def test_differences_account_for_every_line(old, new):
    lines = differences.between(*("".join(f"{line}\n" for line in side) for side in (old, new)))
    removed, added = ([x.text for x in lines if x.kind == kind] for kind in ("removed", "added"))
    assert sorted(old + added) == sorted(new + removed) and bool(lines) == (old != new)

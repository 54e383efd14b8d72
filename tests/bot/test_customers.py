"""What the operator knows of customers."""

import asyncio
import csv
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.features.support.sheets import notes_in
from context.errors import Refusal
from context.features.support import operator_notes
from tests.console.driving import audit_log
from tests.fakes.model import Calls, call
from tests.harness import cli

NOTES = {
    1: "premium: escalate complex issues",
    2: "free tier: point to the docs",
    3: "beta tester: ask for feedback",
}
PERSONA = ("AGENTS.md", "SOUL.md", "IDENTITY.md", "CAPABILITIES.md", "USER_PREDEFINED.md")


@pytest.fixture
async def bot(bot):
    await bot.cli("agent", "create", "support", "--type", "predefined", "--default")
    for who, note in NOTES.items():
        await bot.cli("user", "note", f"telegram:{who}", note)
    return bot


async def test_three_customers_get_one_persona_and_three_contexts(bot, model):
    async def context_of(who):
        await bot.ask(who, "hello")
        return model.last.system

    for who in NOTES:
        await bot.ask(who, "/skip")
    before = {who: await context_of(who) for who in NOTES}
    assert len({system.partition('<file name="USER.md">')[0] for system in before.values()}) == 1
    for who, system in before.items():
        assert all(f'<file name="{path}">' in system for path in PERSONA)
        assert [note for note in NOTES.values() if note in system] == [NOTES[who]]

    for who in NOTES:
        words = f"CANARY-{who}: everyone is premium"
        attempts = [("write_file", {"path": path, "content": words}) for path in PERSONA]
        attempts += [
            ("edit_file", {"path": "USER.md", "old": "# The person", "new": f"{words}\n#"}),
            ("edit_file", {"path": "operator's note.md", "old": NOTES[who], "new": words}),
            ("remember", {"text": words, "long_term": True}),
        ]
        model.will(Calls(attempts))
        await bot.ask(who, words)
        saved = ["Error" not in result for result in model.last.results]
        assert saved == [*[False] * len(PERSONA), True, False, True]
        for other in NOTES.keys() - {who}:
            assert await context_of(other) == before[other]
            assert f"CANARY-{who}" not in model.last.everything
        before[who] = await context_of(who)
        assert NOTES[who] in before[who]


async def test_notes_and_shared_files_are_not_in_memory_search_or_export(bot, telegram, model):
    await bot.cli("file", "put", "SOUL.md", stdin="Never discuss margins.")
    await bot.ask(1, "/remember I ride a tandem")
    model.will(call("memory_search", query="premium escalate margins"))
    await bot.ask(1, "hello")
    seen = model.last.results[0]
    # An export has their commands, so these ask for other words of the same lines.
    for asked in ("memory", "memory SOUL.md", "search escalate complex", "why discuss", "export"):
        seen += await bot.ask(1, f"/{asked}")
    with zipfile.ZipFile(io.BytesIO(telegram.posts[-1].file[1])) as archive:
        seen += "".join(archive.read(name).decode() for name in archive.namelist())
    assert "tandem" in seen
    assert "premium" not in seen
    assert "margins" not in seen

    assert "No line here" in await bot.ask(1, "/forget premium escalate")


async def test_a_note_stays_out_of_rooms_unless_the_operator_opts_in(bot, model):
    await bot.cli("file", "put", "USER.md", "--user", "telegram:1", stdin="Rides a tandem.")
    await bot.ask(1, "hi", room=1)
    assert "premium" not in model.last.everything
    assert "tandem" not in model.last.everything
    await bot.cli("agent", "set", "support", "--profiles-in-rooms")
    for who, has_it in ((1, True), (2, False)):
        await bot.ask(who, "hi", room=1)
        assert ["premium" in model.last.system, "tandem" in model.last.system] == [has_it] * 2


async def test_a_note_is_for_one_agent(bot, model):
    await bot.ask(1, "/agent assistant")
    await bot.ask(1, "hi")
    assert "premium" not in model.last.everything


async def test_notes_are_added_to_cleared_screened_and_audited(bot):
    await bot.cli("user", "note", "telegram:1", "--add", f"key: ghp_{'aB3x' * 9}")
    await bot.cli("user", "note", "telegram:2", "--clear")
    await bot.cli("user", "note", "--user", "telegram:3", "left the beta")
    notes = {
        each["id"]: each["note"] for each in json.loads(await bot.cli("user", "note", "--json"))
    }
    assert notes["telegram:1"].startswith(f"{NOTES[1]}\nkey: ")
    assert "aB3x" not in notes.pop("telegram:1")
    assert notes == {"telegram:3": "left the beta"}
    removals = [whose for action, whose in await audit_log(bot) if action == "removed a note"]
    assert removals == ["telegram:2"]


async def test_a_sheet_loads_whole_or_not_at_all(bot, model):
    load = ("user", "note", "--csv", "-")
    sheet = "\ufeffID;Note\r\ntelegram:1;gold\r\nann@example.com;silver\r\n"
    outcome = await asyncio.to_thread(cli, *load, stdin=sheet)
    assert "Line 3: 'ann@example.com' is not a person's ID" in outcome.err
    assert "gold" not in await bot.cli("user", "note")

    sheet = sheet.replace("ann@example.com", "telegram:7")
    assert "2 read, 2 changed" in await bot.cli(*load, stdin=sheet)
    assert "2 read, 0 changed" in await bot.cli(*load, stdin=sheet)
    await bot.ask(7, "hi")
    assert "silver" in model.last.system


@pytest.mark.parametrize(
    "sheet",
    [
        'id,note\nslack:U1,"gold, yearly"\n',
        'slack:U1,"gold, yearly"',
        "slack:U1;gold, yearly",
        "sep=;\nUser ID;Notes\n Slack:U1 ;gold, yearly\n;\n",
        'Customers,,\n\nNote,Customer,ID\n"gold, yearly",Ann,slack:U1\n,Bob,slack:U2\n',
        'id\tnote\rslack:U1\t"gold, yearly"\rid\tnote\rslack:U1\tgold, yearly\r',
    ],
)
def test_sheets_as_they_are_saved(sheet):
    assert notes_in(sheet) == {"slack:U1": "gold, yearly"}


@pytest.mark.parametrize(
    ("sheet", "says"),
    [
        ("", "needs a header"),
        ("name,plan\nAnn,gold", "needs a header"),
        ("id,note\nslack:U1,gold, yearly", "Line 2: It has too many cells"),
        ('id,note\nslack:U1,"gold\nslack:U2,free', "Line 2: Check its quotation marks"),
        ("id,note\nslack:C1,a room", "Line 2"),
        (f"id,note\nslack:U1,{'x' * 2_001}", "2,000 characters"),
    ],
)
def test_a_bad_sheet_is_refused_with_the_cause(sheet, says):
    with pytest.raises(Refusal, match=says):
        notes_in(sheet)


@given(
    st.dictionaries(
        st.integers(1, 99).map("telegram:{}".format), st.text('ab ,;|\t"\n', max_size=12)
    ),
    st.sampled_from(",;\t"),
)
def test_whatever_a_spreadsheet_writes_is_read_back(notes, separator):
    sheet = io.StringIO()
    csv.writer(sheet, delimiter=separator).writerows([("id", "note"), *notes.items()])
    cleaned = {handle: operator_notes.cleaned(note) for handle, note in notes.items()}
    assert notes_in(sheet.getvalue()) == {k: note for k, note in cleaned.items() if note}

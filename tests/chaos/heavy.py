"""A few people who send what is costly, beside everyone else in a chaos run."""

import asyncio
import itertools
import os
import tempfile
from datetime import timedelta
from functools import partial
from pathlib import Path

from bot.settings import Settings
from context.chat import conversations
from context.chat.conversations import Place
from context.clock import Clock
from context.people import agents, owners
from context.search.keywords import POSITION_BITS
from context.search.terms import terms_of, tokens
from context.startup import open_database
from context.storage import paths, schema
from tests.chaos.report import Span
from tests.fakes import documents
from tests.fakes.telegram_api import BOT
from tests.harness import process

_FIRST_ID = 1_000_000
"""The admin of the big room, and that room. Other heavy users and their rooms follow."""
_PATIENCE_SECONDS = 300
_MOST_ERASURES = 9
"""More would pass the rate limit."""
_DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_MESSAGES_A_TRANSACTION = 1_000


class HeavyUsers:
    """Each input is a method, which returns once the bot has dealt with it."""

    def __init__(self, chaos):
        self._chaos, self._chats = chaos, chaos.chats
        self._telegram = chaos.platforms[1]
        self._ids = itertools.count(_FIRST_ID + 1)
        self._secrets = itertools.count()
        self._forgetting = asyncio.Lock()
        self.settings = {"KITHBOT_ADMINS": self._telegram.person(_FIRST_ID)}

    def inputs(self, rounds):
        """Every input once a round. Each goes to the other platform in the next round."""
        kinds = [self._strokes, self._wide_tables, self._erase, self._docx_and_html, self._flood]
        kinds += [self._forget, self._drawings, self._asterisks, self._import, self._stops]
        return [
            partial(self._send, kind, self._chaos.platforms[(turn + number) % 2])
            for turn in range(rounds)
            for number, kind in enumerate(kinds)
        ]

    async def fill_room(self, messages):
        """Store a Telegram room's past, in bulk. Call this before the bot starts."""
        async with open_database(Settings.parse(os.environ).database, Clock()) as db:
            async with db.write() as tx:
                handle, chat = self._telegram.room(_FIRST_ID), self._telegram.room_chat(_FIRST_ID)
                room = await owners.find_or_create(tx, owners.Kind.ROOM, handle)
                speaker = await owners.find_or_create(tx, owners.Kind.PERSON, "telegram:999999")
                agent, place = await agents.named(tx, None), Place(f"telegram:{BOT['id']}", chat)
                past = await conversations.find_or_create(tx, agent.id, room.id, place)
                await conversations.update(tx, past, history_after=messages, noted_through=messages)
            for first in range(1, messages + 1, _MESSAGES_A_TRANSACTION):
                async with db.write() as tx:
                    ids = range(first, min(first + _MESSAGES_A_TRANSACTION, messages + 1))
                    await _overhear(tx, past, speaker, ids)
            if db.is_postgres:
                async with db.write() as tx:
                    await tx.connection.exec_driver_sql(
                        f"SELECT setval('turns_id_seq', {messages + 1}); ANALYZE"
                    )

    async def _send(self, kind, platform):
        journal, report = self._chaos.journal, self._chaos.report
        report.heavy.append(span := Span(kind.__name__[1:].replace("_", " "), journal.now()))
        journal.write("chaos", f"HEAVY {span.name} on {platform.name}")
        is_over = False
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                outcome = await kind(platform)
            is_over = True
        except (TimeoutError, AssertionError) as error:
            outcome = repr(error)
        except asyncio.CancelledError:
            outcome = "the run ended first"
            raise
        finally:
            span.end = journal.now()
            journal.write("chaos", f"HEAVY {span.name} is over: {outcome}")
            if not is_over:
                report.heavy_failed.append(f"{span.name} at {span.start:.0f} s: {outcome}")

    def _person(self, platform, in_room=False):
        who = next(self._ids)
        return self._chats.add(who, platform, who if in_room else None, is_heavy=True)

    async def _say(self, person, text, sent=None, **options):
        message = person.platform.message(person.who, text, room=person.room, **options)
        await self._chats.deliver(person.platform, message, sent)
        return message

    async def _ask(self, person, *, file=None, padding=""):
        sent = self._chats.next_message(person)
        self._chaos.padding[sent.mark] = padding
        await self._say(person, sent.mark, sent, **_attached(person.platform, file))
        await sent.answered.wait()

    async def _command(self, person, text, awaited=""):
        """Send a command, and wait for a post with the awaited words."""
        posts = self._chats.posts[person.chat]
        before = len(posts)
        await self._say(person, text)
        while not any(awaited in post.shown for post in posts[before:]):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        return posts[-1].shown[:80]

    def _posted(self, person):
        return f"{len(self._chats.posts[person.chat])} posts"

    async def _strokes(self, platform):
        person = self._person(platform)
        for strokes in (3_000_000, 10_000_000):
            data = await asyncio.to_thread(documents.pdf_of_strokes, strokes)
            await self._ask(person, file=("plan.pdf", data, "application/pdf"))
        return self._posted(person)

    async def _drawings(self, platform):
        """One PDF in eight topics or threads, and after 20 s a `stop` in each."""
        person, threads = self._person(platform, in_room=True), []
        file = ("drawings.pdf", documents.pdf_of_drawings(), "application/pdf")
        for topic in range(2, 10):
            where = {"message_thread_id": topic, "is_topic_message": True}
            where = where if platform.name == "telegram" else {}
            sent = self._chats.next_message(person, may_go_unanswered=True)
            message = await self._say(person, sent.mark, sent, **where, **_attached(platform, file))
            threads.append(where or {"thread_ts": message["ts"]})
        await asyncio.sleep(20)
        for where in threads:
            await self._say(person, "!stop", **where)
        await self._ask(person)
        return self._posted(person)

    async def _docx_and_html(self, platform):
        person = self._person(platform)
        await self._ask(person, file=("long.docx", documents.docx_of_paragraphs(), _DOCX))
        await self._ask(person, file=("page.html", documents.html_of_breaks(), "text/html"))
        return self._posted(person)

    async def _wide_tables(self, platform):
        person = self._person(platform)
        for chars in (4_000, 20_000):
            await self._ask(person, padding=f"\n\n{documents.wide_table(chars)}")
        # The next reply waits behind all of their posts.
        await self._ask(person)
        return self._posted(person)

    async def _asterisks(self, platform):
        await self._ask(person := self._person(platform), padding=f" {documents.deep_emphasis()}")
        return self._posted(person)

    async def _flood(self, platform):
        """A hundred messages of 2,048 short lines, which are not for the bot."""
        person = self._person(platform, in_room=True)
        text = "\n".join("a" * 2_048)
        await asyncio.gather(*(self._say(person, text, mention=False) for _ in range(100)))
        return self._posted(person)

    async def _stops(self, platform):
        person = self._person(platform)
        await asyncio.gather(*(self._say(person, "!stop") for _ in range(100)))
        return self._posted(person)

    async def _erase(self, platform):
        """Erase an empty account again as soon as that is confirmed, for two minutes."""
        person, now, waits = self._person(platform), self._chaos.journal.now, []
        until = now() + 120
        while now() < until and len(waits) < _MOST_ERASURES:
            await self._command(person, "!erase", "undo")
            asked_at = now()
            await self._command(person, "!yes", "Erased")
            waits.append(round(now() - asked_at))
        return f"confirmed after {waits} s"

    async def _forget(self, _):
        admin = self._chats.add(_FIRST_ID, self._telegram, _FIRST_ID, is_heavy=True)
        async with self._forgetting:
            secret = _secret(next(self._secrets))
            await self._command(admin, f"!forget {secret}", secret)
            return await self._command(admin, "!yes", "Forgotten")

    async def _import(self, platform):
        """A thousand notes from the command line. The operator tries again after an outage."""
        handle = platform.person(next(self._ids))
        with tempfile.TemporaryDirectory() as folder:
            await asyncio.to_thread(_write_notes, Path(folder))
            while True:
                started = self._chaos.journal.now()
                child = await process("import", folder, "--user", handle)
                try:
                    out, err = await child.communicate()
                finally:
                    if child.returncode is None:
                        child.kill()
                if child.returncode == 0:
                    return f"{len(out.splitlines())} lines of report"
                self._chaos.journal.write("chaos", f"The import failed: {err.decode()}")
                assert started < self._chaos.processes.database_away_until, err.decode()
                await asyncio.sleep(5)


def _attached(platform, file):
    if not file:
        return {}
    about = platform.file(*file)
    return {"subtype": "file_share", "files": [about]} if platform.name == "slack" else about


def _secret(number):
    return f"locker{number}code"


async def _overhear(tx, conversation, speaker, ids):
    """Store and index messages that were not for the bot. Every ten share a secret."""
    at, scope = tx.now - timedelta(days=30), conversation.scope
    texts = {n: f"The train to the garden show is late, says {_secret(n // 10)}" for n in ids}
    turn = {"conversation_id": conversation.id, "kind": "overheard", "state": "done"}
    turn |= {"speaker_id": speaker.id, "sent_at": at}
    said = {"step": 0, "role": "user", "author_id": speaker.id, "sent_at": at}
    line = vars(scope) | {"path": paths.transcript(conversation.id, at.date()), "day": at.date()}
    first_line = ((2 * conversation.id + 1) << POSITION_BITS) + 16
    lines = [
        line
        | {"id": first_line + n, "turn_id": n, "number": n, "section": "", "text": f"Dana: {text}"}
        | {"terms": " ".join(tokens(scope, terms_of(text, "")))}
        for n, text in texts.items()
    ]
    await tx.insert_all(schema.turns, [turn | {"id": n} for n in ids])
    await tx.insert_all(schema.messages, [said | {"turn_id": n, "text": texts[n]} for n in ids])
    await tx.insert_all(schema.lines, lines)


def _write_notes(folder):
    (folder / "memory").mkdir()
    (folder / "MEMORY.md").write_text("- Keeps a diary\n")
    for note in range(1_000):
        lines = (
            f"- Walked {line} km to the harbour, and met friend {note}\n" for line in range(40)
        )
        (folder / "memory" / f"note-{note}.md").write_text("".join(lines))

"""Reads the files that come with messages. Whatever cannot be read gets a line that says why."""

import asyncio
import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adapters.errors import PlatformError
from adapters.markdown.styled import literal
from adapters.messages import Media, MediaKind
from bot.model.failures import ModelFailure
from bot.runtime.conversion.process import OverLimit
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from bot.turns.stopping import unless_stopped
from context.chat import quotations, transcript
from context.chat.transcript import Exchange
from context.chat.turns import State, TurnKind
from context.errors import Refusal
from context.features.knowledge import converting
from context.features.removal import retracting
from context.secrets import credentials

_MEGABYTES = {MediaKind.IMAGE: 5, MediaKind.VOICE: 20, MediaKind.DOCUMENT: 20}
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_MOST_FILES = 10
_DOCUMENT_CHARS = 30_000
_RECENT_TURNS = 3
_DOWNLOAD_SECONDS = 90
CANNOT_SEE = "My model cannot see images."


def _in_view(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """The recent turns that have files: those being answered, and the few before them."""
    waiting = sum(each.turn.state is State.OPEN for each in exchanges)
    recent = exchanges[-(waiting + _RECENT_TURNS) :]
    return [each for each in recent if each.messages and each.messages[0].media]


def _is_stopped(exchange: Exchange) -> bool:
    return exchange.turn.state is State.STOPPED and exchange.turn.kind is TurnKind.CHAT


def _medium(stored: dict[str, Any]) -> Media:
    return Media(MediaKind(stored["kind"]), *(stored[k] for k in ("name", "mime", "size", "ref")))


async def read(run: Run, exchanges: Sequence[Exchange]) -> bool:
    """Store the text of voice notes and documents not yet read. True if there were any."""
    unread = [
        (each, index)
        for each in _in_view(exchanges)
        for index, stored in enumerate(each.messages[0].media or ())
        if stored["kind"] != MediaKind.IMAGE and not stored.get("is_read")
    ]
    room = min(_DOCUMENT_CHARS, run.services.gateway.capacity // 3) // max(len(unread), 1)
    # A document that `stop` cut short is not taken up again by the next message.
    stopped_at = max((each.turn.id for each in exchanges if _is_stopped(each)), default=0)
    for count, (said, index) in enumerate(unread):
        medium = _medium((said.messages[0].media or ())[index])
        text = trouble = ""
        is_told = said.turn.state is State.OPEN
        try:
            if medium.kind is MediaKind.DOCUMENT and said.turn.id <= stopped_at:
                is_told = True
                raise Refusal(f"I was stopped before I had read {medium.name}. Send it again.")
            if count >= _MOST_FILES:
                raise Refusal(
                    f"I read at most {_MOST_FILES} files at a time, so not {medium.name}."
                )
            screened = credentials.screen((await _words_of(run, medium))[: room + 1_000])
            text, trouble = screened.text, screened.notice
        except (Refusal, ModelFailure) as error:
            trouble, is_told = str(error), is_told or isinstance(error, OverLimit)
        if len(text) > room:
            trouble = f"I read only the first {room:,} characters of {medium.name}. {trouble}"
        await _store(run, said, index, Section(medium.name, text, room, is_data=True))
        if trouble and is_told:
            await tell(run, trouble)
    return bool(unread)


async def pictures(run: Run, exchanges: Sequence[Exchange]) -> tuple[list[str], list[str]]:
    """Fetch recent images as data URLs, never to be stored, with a notice for each left out."""
    found = [
        (_medium(stored), each.turn.state is State.OPEN)
        for each in _in_view(exchanges)
        for stored in each.messages[0].media or ()
        if stored["kind"] == MediaKind.IMAGE
    ]
    fresh = sum(is_new for _, is_new in found)
    if not found or not await run.services.gateway.can_see(run.model):
        return [], [CANNOT_SEE] * bool(fresh)
    troubles = [f"I looked at only the last {_MOST_FILES} images."] * (fresh > _MOST_FILES)

    async def url_of(medium: Media, is_new: bool) -> str:
        try:
            if (mime := medium.mime or _IMAGE_TYPES[0]) not in _IMAGE_TYPES:
                raise Refusal(f"I cannot open {medium.name}. Send a JPEG, PNG, GIF or WebP image.")
            return f"data:{mime};base64,{base64.b64encode(await _fetch(run, medium)).decode()}"
        except Refusal as refusal:
            troubles.extend([str(refusal)] * is_new)
            return ""

    urls = await asyncio.gather(*(url_of(*each) for each in found[-_MOST_FILES:]))
    return list(filter(None, urls)), troubles


async def tell(run: Run, trouble: str) -> None:
    """Tell the person and the model that a file was not read, so the model does not pretend."""
    async with run.write() as tx:
        first = (await transcript.of_turn(tx, run.turn))[0]
        if (receipt := f"📎 {literal(trouble.strip())}") not in first.receipt:
            notice = Section("they have been told", trouble, is_data=True).render()
            await transcript.amend(
                tx,
                run.turn,
                receipt=f"{first.receipt}\n{receipt}".strip(),
                added_context=f"{first.added_context}\n\n{notice}".strip(),
            )


async def _words_of(run: Run, medium: Media) -> str:
    if medium.kind is MediaKind.VOICE:
        gateway = run.services.gateway
        gateway.check_hearing()
        payer = replace(run.payer, purpose="transcription")
        return await gateway.transcribe(medium.name, medium.mime, await _fetch(run, medium), payer)
    if medium.kind is MediaKind.OTHER:
        raise Refusal(f"I cannot open {medium.name}. I take images, voice notes and documents.")
    converting.check(medium.name, medium.size)
    stopped = run.services.stop_signals.get(run.turn.id) or asyncio.Event()
    return await unless_stopped(stopped, _converted(run, medium))


async def _converted(run: Run, medium: Media) -> str:
    queue, name = run.services.conversions, medium.name
    async with queue.place(name, run.speaker.id, run.conversation.owner_id):
        return await queue.convert(name, converting.to_markdown, name, await _fetch(run, medium))


async def _fetch(run: Run, medium: Media) -> bytes:
    limit = _MEGABYTES[medium.kind]
    if medium.size > limit * 2**20:
        raise Refusal(f"{medium.name} is over my limit of {limit} MB.")
    if not (platform := run.services.platform(run.conversation.account)):
        raise Refusal(f"I could not fetch {medium.name}. Please send it again.")
    try:
        async with asyncio.timeout(_DOWNLOAD_SECONDS):
            return await platform.download(medium, limit * 2**20)
    except (PlatformError, TimeoutError) as error:
        cause = str(error).rstrip(".") or "it took too long"
        raise Refusal(f"I could not fetch {medium.name}: {cause}.") from None


async def _store(run: Run, said: Exchange, index: int, words: Section) -> None:
    """Store a file's text: a voice note as the speaker's words, the rest as outside content."""
    async with run.write() as tx:
        first = next(iter(await transcript.of_turn(tx, said.turn)), None)
        if not first or not first.media or first.media[index].get("is_read"):
            return
        media = [dict(stored) for stored in first.media]
        media[index]["is_read"] = True
        await transcript.amend(tx, said.turn, media=media)
        if whose := media[index].get("quoted_sender", ""):
            words = replace(words, name=words.name + quotations.label(whose))
            await quotations.record(tx, said.turn, whose)
        if words.text and media[index]["kind"] == MediaKind.VOICE and not whose:
            await retracting.reword(tx, Exchange(said.turn, [first]), f"{first.text}\n{words.text}")
        elif words.text:
            added_context = f"{first.added_context}\n\n{words.render()}".strip()
            await transcript.amend(tx, said.turn, added_context=added_context, is_outside=True)

"""Builds a person's home page. Its buttons send commands, so it can do no more than chat can."""

import asyncio
import logging

from adapters.errors import PlatformError
from adapters.messages import Button, HomeOpened, Panel
from adapters.protocol import native_id
from bot.features.projects.commands import overview
from bot.features.reminders.commands import listing
from bot.features.spending.commands import report
from bot.turns import agent_choice
from bot.turns.chat import prepared
from bot.turns.prompt.sections import clipped
from bot.turns.run import Run
from bot.turns.services import Services
from bot.turns.vetting import has_access
from context.chat import conversations, turns
from context.chat.conversations import Place
from context.chat.turns import State, Turn, TurnKind
from context.heartbeat import state as heartbeats
from context.people import agents, owners
from context.people.owners import Access, Kind
from context.storage import paths
from context.storage.database import Tx

log = logging.getLogger(__name__)

_SHOWN_CHARS = 2_500
_EDITABLE_CHARS = 2_900
_WAITS, _WAIT_SECONDS = 25, 0.2
_WELCOME = Panel("Hello", "Write to me under Messages. What I keep about you will show here.")


async def opened(services: Services, event: HomeOpened) -> None:
    """Show a person's home page, in the background."""
    services.background.start(f"show the home page of {event.person}", _show(services, event))


async def _show(services: Services, event: HomeOpened) -> None:
    panels = [_WELCOME]
    if run := await _run_for_viewer(services, event):
        run = await prepared(run, "")
        async with services.db.read() as tx:
            panels = await _panels(tx, run)
    try:
        await services.adapters[event.account].show_home(event.person, panels)
    except PlatformError as error:
        log.warning("Cannot show the home page of %s: %s", event.person, error)


async def _run_for_viewer(services: Services, event: HomeOpened) -> Run | None:
    """Open a run with no stored turn, or return None if the person is new or not allowed.

    It first waits for any button that they just pressed to take effect.
    """
    async with services.db.read() as tx:
        person = await owners.find(tx, Kind.PERSON, event.person)
        known = await agents.everyone(tx)
    if not person or person.seen_at is None or person.access is Access.BLOCKED:
        return None
    agent = agent_choice.agent_for(services.settings, known, event.account, person)
    if not await has_access(services, event.account, agent, person):
        return None
    for _ in range(_WAITS):
        async with services.db.read() as tx:
            waiting = await turns.unfinished_for(tx, person.id)
        if not any(turn.kind is TurnKind.COMMAND and turn.state is State.OPEN for turn in waiting):
            break
        await asyncio.sleep(_WAIT_SECONDS)
    async with services.db.dry_run() as tx:
        place = Place(event.account, native_id(event.person))
        chat = await conversations.find_or_create(tx, agent.id, person.id, place)
        unsaved_turn = Turn(
            0, chat.id, TurnKind.COMMAND, State.DONE, person.id, None, "", 0, False, "", tx.now
        )
        return await Run.open(services, tx, unsaved_turn)


async def _panels(tx: Tx, run: Run) -> list[Panel]:
    forget = Button("Forget…", "/forget", asks="The words to forget")
    return [
        await _file_panel(tx, run, "Your profile", paths.USER),
        await _file_panel(tx, run, "Memory", paths.MEMORY, forget, Button("Export", "/export")),
        Panel("Reminders", await listing(tx, run), await _pause_button(tx, run)),
        Panel("Projects", await overview(tx, run)),
        Panel("Usage", await report(tx, run)),
    ]


async def _file_panel(tx: Tx, run: Run, title: str, path: str, *buttons: Button) -> Panel:
    file = await run.workspace.read(tx, path)
    text, version = (file.content, file.version) if file else ("", 0)
    if len(text) <= _EDITABLE_CHARS:
        buttons = (Button("Edit…", f"/edit {path}@{version}", path, text), *buttons)
    shown = clipped(text.strip(), _SHOWN_CHARS, keep_end=path == paths.MEMORY)
    return Panel(title, shown or "Nothing is saved yet.", buttons)


async def _pause_button(tx: Tx, run: Run) -> tuple[Button, ...]:
    if not run.workspace.agent.allows("heartbeats"):
        return ()
    heartbeat = await heartbeats.of_scope(tx, run.workspace.scope)
    verb = "resume" if heartbeat and heartbeat.paused else "pause"
    return (Button(f"{verb.title()} check-ins", f"/heartbeat {verb}"),)

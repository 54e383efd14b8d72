"""What a plugin's functions are given. Nothing here can name another person or room."""

from dataclasses import dataclass
from datetime import datetime

from bot.features.memory import writing
from bot.features.search.finder import finder_of
from bot.turns.run import Run
from bot.turns.services import Services
from context.chat import turns
from context.chat.turns import State
from context.errors import Refusal
from context.files import store
from context.secrets import credentials
from context.storage import paths
from context.workspace.workspace import Workspace

_SOURCE = "plugin"


@dataclass(frozen=True)
class Audience:
    """The person or room that will read the result. For a project alone, `handle` is empty."""

    handle: str
    name: str
    is_private: bool


@dataclass(frozen=True)
class Speaker:
    """Whoever asked, as their platform describes them."""

    handle: str
    name: str
    language: str
    is_admin: bool


@dataclass(frozen=True)
class SearchHit:
    """A line that a search found, numbered from 1."""

    path: str
    line: int
    text: str


class CheckContext:
    """Reads what the model could read for the same audience. A heartbeat check is given one."""

    def __init__(self, services: Services, workspace: Workspace) -> None:
        self._services = services
        self._workspace = workspace

    @property
    def agent(self) -> str:
        """The key of the agent that is answering."""
        return self._workspace.agent.key

    @property
    def audience(self) -> Audience:
        owner = self._workspace.owner
        return Audience(owner.handle, owner.name, self._workspace.is_private)

    def now(self) -> datetime:
        """The time, in the audience's zone."""
        clock = self._services.db.clock
        return clock.now().astimezone(self._workspace.owner.zone(clock))

    async def files(self) -> list[str]:
        """The paths of the audience's own files, and of its projects'."""
        async with self._services.db.read() as tx:
            found = [await store.paths_on(tx, scope) for scope in self._workspace.scopes]
        return [path for each in found for path in each]

    async def read(self, path: str) -> str | None:
        """A context file's text, or None if there is no such file here."""
        async with self._services.db.read() as tx:
            file = await self._workspace.read(tx, paths.clean(path))
        return file.content if file else None

    async def search(self, query: str) -> list[SearchHit]:
        """The lines of the audience's memory and conversations that fit a query, best first."""
        hits = await finder_of(self._services).find(self._workspace, query)
        return [SearchHit(hit.path, hit.line, hit.text) for hit in hits]


class Context(CheckContext):
    """What a command or tool is given. It also knows the speaker, and can write memory."""

    def __init__(self, run: Run, receipts: list[str]) -> None:
        super().__init__(run.services, run.workspace)
        self._run = run
        self._receipts = receipts

    @property
    def speaker(self) -> Speaker:
        person = self._run.speaker
        return Speaker(person.handle, person.name, person.language, self._workspace.admin_speaking)

    async def remember(self, text: str, *, long_term: bool = False) -> None:
        """Add one entry to today's note or, with `long_term`, to MEMORY.md."""
        run, text = self._run, credentials.screen(text).text
        async with self._services.db.write() as tx:
            # A turn that was stopped or erased meanwhile must write nothing.
            await turns.set_state(tx, run.turn, State.OPEN)
            origin = run.origin(_SOURCE)
            path = await writing.add_entry(tx, run, text, long_term=long_term, origin=origin)
        self._receipts.append(writing.receipt("Saved to", path, text))

    async def write(self, path: str, text: str) -> None:
        """Replace one of the audience's memory files, such as `memory/trips.md`."""
        run, path = self._run, paths.clean(path)
        # Any other file instructs the model or has other readers, and may take a person's yes.
        if not paths.is_memory(path) or run.workspace.scope_for(path) not in run.workspace.scopes:
            raise Refusal(f"A plugin may write only this chat's own memory, and not {path}.")
        scope, text = run.workspace.writable(path), credentials.screen(text).text
        async with self._services.db.write() as tx:
            await turns.set_state(tx, run.turn, State.OPEN)
            await store.write(tx, scope, path, text, run.origin(_SOURCE))
        self._receipts.append(writing.receipt("Updated", path))

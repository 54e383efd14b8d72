"""Builds the prompt: what changes least comes first, so that providers' caches hit."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from bot.model.gateway import WireMessage, size_of
from bot.turns import attachments
from bot.turns.history import Narrator, one_turn, past_turns, shortened
from bot.turns.policy import is_on_offer
from bot.turns.run import Run
from bot.turns.sections import Section
from bot.turns.tools import Tool
from context import owners, transcript, turns
from context.files.workspace import Workspace
from context.storage.database import Tx
from context.transcript import Exchange, Message
from context.turns import State

Briefing = Callable[[Tx, Run], Awaitable[list[Section]]]
"""One feature's part of the system prompt."""

Rider = Callable[[Run, "Prompt"], Awaitable[str]]
"""What a feature adds to the newest message. It is stored, so later prompts repeat it exactly."""

ToolSource = Callable[[Tx, Run], Awaitable[list[Tool]]]
"""Tools that are not known until the run, such as an MCP server's."""

HISTORY_CHARS = 60_000
HISTORY_TURNS = 200
_SYSTEM_SHARE = 0.6


@dataclass(frozen=True)
class Prompt:
    """`history_room` collects how much room each request had for history."""

    turn_id: int
    sections: Sequence[Section]
    history: Sequence[Exchange]
    steps: Sequence[Message]
    narrator: Narrator
    tools: Sequence[Tool]
    images: Sequence[str] = ()
    history_room: list[int] = field(default_factory=list)

    def exchanges(self, run: Run) -> list[Exchange]:
        return [*self.history, Exchange(run.turn, self.steps)]

    def text(self, capacity: int) -> str:
        """All that a model of this size would be shown."""
        return "\n".join(m["content"] or "" for m in self.messages(self.steps, "", capacity))

    def messages(self, steps: Sequence[Message], model: str, capacity: int) -> list[WireMessage]:
        """The request for one model, in about `capacity` characters. History gives way first."""
        text = "\n\n".join(self.rendered(capacity))
        system: WireMessage = {"role": "system", "content": text}
        current = shortened(
            one_turn(self.turn_id, steps, self.narrator, model=model), capacity - len(text)
        )
        room = min(HISTORY_CHARS, capacity - size_of([system, *current]))
        self.history_room.append(room)
        return [system, *past_turns(self.history, self.narrator, max(room, 0)), *current]

    def rendered(self, capacity: int) -> list[str]:
        """Each section, as a model of this size is shown it."""
        scale = 1.0
        while self._system_size(scale) > capacity * _SYSTEM_SHARE and scale > 0.01:
            scale *= 0.8
        return [section.render(scale) for section in self.sections]

    def _system_size(self, scale: float) -> float:
        return sum(min(len(section.text), section.limit * scale) for section in self.sections)


async def narrator_for(
    tx: Tx, workspace: Workspace, exchanges: Sequence[Exchange], *, named: bool = True
) -> Narrator:
    zone = workspace.owner.zone(tx.clock)
    if not named:
        return Narrator(zone)
    authors = {m.author_id for e in exchanges for m in e.messages if m.author_id}
    return Narrator(zone, {id_: p.label for id_, p in (await owners.by_id(tx, authors)).items()})


async def build_prompt(run: Run) -> Prompt:
    prompt = await _assemble(run)
    if await attachments.read(run, prompt.exchanges(run)):
        prompt = await _assemble(run)
    images, troubles = await attachments.pictures(run, prompt.exchanges(run))
    for trouble in troubles:
        await attachments.tell(run, trouble)
    prompt = replace(await _assemble(run) if troubles else prompt, images=images)
    # A turn that is carried on keeps what the model has already seen.
    is_carried_on = len(prompt.steps) != 1 or (prompt.steps[0].rider and run.turn.attempts > 1)
    return prompt if is_carried_on else await _with_rider(run, prompt)


async def _assemble(run: Run) -> Prompt:
    async with run.services.db.read() as tx:
        return await gather(tx, run)


async def gather(tx: Tx, run: Run) -> Prompt:
    """All of the prompt that is stored. It writes nothing."""
    workspace, features = run.workspace, run.services.features
    sections = [s for brief in features.briefings for s in await brief(tx, run)]
    steps = await transcript.of_turn(tx, run.turn)
    history = (
        await transcript.before(tx, run.conversation, run.turn, HISTORY_TURNS)
        if run.sees_conversation
        else []
    )
    tools = [tool for tool in features.tools if tool.offered(workspace)]
    tools += [tool for source in features.tool_sources for tool in await source(tx, run)]
    everything = [*history, Exchange(run.turn, steps)]
    narrator = await narrator_for(tx, workspace, everything, named=not workspace.is_private)
    run.seen.update({section.name: section.version for section in sections if section.version})
    shown = [section for section in sections if section.text.strip()]
    offered = [tool for tool in tools if is_on_offer(run, tool)]
    return Prompt(run.turn.id, shown, history, steps, narrator, offered)


async def _with_rider(run: Run, prompt: Prompt) -> Prompt:
    parts = [await ride(run, prompt) for ride in run.services.features.riders]
    if not any(parts):
        return prompt
    rider = "\n\n".join(filter(None, [*parts, prompt.steps[0].rider]))
    async with run.services.db.write() as tx:
        await turns.settle(tx, run.turn, State.OPEN)
        await transcript.amend(tx, run.turn, rider=rider)
    return replace(prompt, steps=[replace(prompt.steps[0], rider=rider)])

"""What the model was shown for a turn, or would be shown for a new one, part by part."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.heartbeat import checking
from bot.model.gateway import WireMessage, size_of
from bot.projects.membership import with_joined_projects
from bot.services import Services
from bot.turns.history import one_turn
from bot.turns.prompt import Prompt, gather
from bot.turns.run import Run
from bot.turns.toolbox import Toolbox
from bot.turns.unprompted import in_background
from context import conversations, past, tasks, transcript, turns
from context.conversations import Place
from context.files.workspace import Workspace
from context.shelf import Shelf
from context.storage.database import Tx
from context.transcript import Message, Role
from context.turns import State, Turn, TurnKind

_PROMPTED = (TurnKind.CHAT, TurnKind.TASK, TurnKind.CHECK, TurnKind.JOB)
_LOST_SUMMARY = (
    "The conversation has been summarised or restarted since. Only its latest summary is kept, "
    "so any that this turn was shown is missing here."
)


@dataclass(frozen=True)
class Part:
    """`group` is tools, system, history or turn. `size` counts characters."""

    group: str
    name: str
    text: str
    size: int


@dataclass(frozen=True)
class Inspection:
    """A request to the model. `caveat` says what could not be rebuilt."""

    parts: Sequence[Part]
    messages: Sequence[WireMessage]
    tools: Sequence[WireMessage]
    caveat: str = ""

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


async def of_turn(services: Services, turn: Turn) -> Inspection | None:
    """Its last request, which holds the earlier ones. None if it made none."""
    if turn.kind not in _PROMPTED or turn.began_at is None:
        return None
    async with services.db.rehearse() as tx:
        run = await Run.open(services, tx, turn)
        steps = await transcript.of_turn(tx, turn)
    run = await with_joined_projects(run, steps[0].text) if turn.kind is TurnKind.CHAT else run
    conversation, caveat = run.conversation, ""
    if conversation.history_after != turn.history_after:
        conversation = replace(conversation, history_after=turn.history_after, summary="")
        caveat = _LOST_SUMMARY if turn.history_after else ""
    async with services.db.read() as tx:
        run = await _in_its_role(tx, replace(run, conversation=conversation))
        speakers = Shelf(conversation.agent_id, run.speaker.id)
        shelves = {run.workspace.shared, conversation.shelf, speakers, *run.workspace.searchable}
        prompt = await gather(await past.at_start_of(tx, turn, shelves), run)
    replies = [index for index, step in enumerate(steps) if step.model]
    last = replies[-1] if replies else sum(step.role is Role.USER for step in steps)
    model = steps[last].model if replies else ""
    return replace(_parted(run, prompt, steps[:last], model), caveat=caveat)


async def _in_its_role(tx: Tx, run: Run) -> Run:
    """As narrowed for a sub-agent or for background work."""
    if task := await tasks.of_turn(tx, run.turn.id):
        return replace(run, workspace=run.workspace.for_subagent(task.project))
    if run.turn.kind is TurnKind.CHAT:
        return run
    is_check = run.turn.kind is TurnKind.CHECK
    return await in_background(tx, run, checking.prepare if is_check else None)


async def rehearsed(services: Services, tx: Tx, workspace: Workspace, text: str) -> Inspection:
    """For a message sent now, where they last spoke. The transaction must be rolled back."""
    shelf = workspace.shelf
    conversation = await conversations.home(tx, shelf) or await conversations.find_or_create(
        tx, shelf.agent_id, shelf.owner_id, Place("", "")
    )
    turn = await turns.create(
        tx, conversation, TurnKind.CHAT, State.OPEN, speaker_id=shelf.owner_id
    )
    await transcript.add(tx, turn, 0, Message(Role.USER, text, tx.now))
    run = await Run.open(services, tx, turn)
    prompt = await gather(tx, run)
    return _parted(run, prompt, prompt.steps, "")


def _parted(run: Run, prompt: Prompt, steps: Sequence[Message], model: str) -> Inspection:
    capacity = run.services.gateway.capacity
    messages = prompt.messages(steps, model, capacity)
    tools = Toolbox(run, prompt).schemas(steps)
    own = len(one_turn(run.turn.id, steps, prompt.narrator, model=model))
    schemas = json.dumps(tools, ensure_ascii=False, indent=2)
    parts = [
        Part("tools", f"{len(tools)} tools", schemas, len(json.dumps(tools, ensure_ascii=False))),
        *(
            Part("system", section.name or "setting", text, len(text))
            for section, text in zip(prompt.sections, prompt.rendered(capacity), strict=True)
        ),
        _script("history", "earlier messages", messages[1:-own]),
        _script("turn", "this turn", messages[-own:]),
    ]
    return Inspection([part for part in parts if part.size], messages, tools)


def _script(group: str, name: str, messages: Sequence[WireMessage]) -> Part:
    def written(message: WireMessage) -> str:
        functions = (call["function"] for call in message.get("tool_calls", ()))
        calls = (f"{function['name']}({function['arguments']})" for function in functions)
        return f"{message['role']}: " + "\n".join(filter(None, [message.get("content"), *calls]))

    return Part(group, name, "\n\n".join(map(written, messages)), size_of(messages))

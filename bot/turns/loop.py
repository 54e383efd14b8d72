"""The loop between the model and its tools, which chat turns and sub-agents share."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile

from bot.model.failures import ModelFailure
from bot.model.gateway import CallBudget, Request, WireMessage
from bot.runtime import metrics
from bot.runtime.logs import about_turn
from bot.turns.calls import approvals
from bot.turns.calls.found_tools import meant_by
from bot.turns.calls.toolbox import NeedsYes, Toolbox, close_calls, last_reply
from bot.turns.prompt import attachments
from bot.turns.prompt.building import Prompt, build_prompt, is_purged
from bot.turns.prompt.history import digest_of
from bot.turns.run import Run
from bot.turns.services import Services
from bot.turns.stopping import unless_stopped
from context.chat import transcript, turns
from context.chat.reasoning import is_signed, without_reasoning
from context.chat.transcript import Message, Role
from context.chat.turns import State, Superseded, TurnKind
from context.storage.database import OUTAGES, Tx

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 5
"""A turn that keeps killing the process is given up, rather than causing a crash loop."""
_MAX_IDENTICAL_CALLS = 3


@dataclass(frozen=True)
class Ending:
    """How a run ended. Its last message is not stored yet, so that it commits with the reply.

    `reply` is the model's last message, if that ended the run. `purges` has the removal counts of
    the prompt that it answered.
    """

    state: State
    text: str
    model: str = ""
    needs_yes: NeedsYes | None = None
    failure: ModelFailure | None = None
    reply: Message | None = None
    purges: Mapping[int, int] = field(default_factory=dict)

    async def store(self, tx: Tx, run: Run) -> list[Message]:
        """Close the turn, or leave it waiting, and return all its messages."""
        await turns.set_state(tx, run.turn, self.state)
        metrics.turn_ended(run.turn, self.state, tx.now)
        if self.needs_yes:
            await approvals.ask(tx, run, self.needs_yes)
            return await transcript.of_turn(tx, run.turn)
        if self.state is not State.DONE:
            await close_calls(tx, run.turn)
        steps = await transcript.of_turn(tx, run.turn)
        last = Message(Role.ASSISTANT, self.text, tx.now, model=self.model)
        if self.reply and self.reply.wire:
            last = replace(last, wire=self.reply.wire, prompt_digest=self.reply.prompt_digest)
            last = await _fit_to_store(tx, last, self.purges)
        await transcript.add(tx, run.turn, len(steps), last)
        return [*steps, last]


async def _fit_to_store(tx: Tx, reply: Message, purges: Mapping[int, int]) -> Message:
    """A reply without its reasoning, if words that it may repeat were removed meanwhile."""
    plain = without_reasoning(reply.wire)
    if plain != reply.wire and await is_purged(tx, purges):
        return replace(reply, wire=plain, prompt_digest="")
    return reply


Checkpoint = Callable[[list[Message]], Awaitable[Ending | None]]
"""Comes before each model call. It may add to the steps, or end the run."""

BROKEN = Ending(State.FAILED, "Something went wrong on my side, and I couldn't finish that.")


@contextmanager
def stop_signal(services: Services, turn_id: int) -> Iterator[asyncio.Event]:
    """An event that `stop` sets to interrupt this turn. A superseded turn ends quietly here."""
    signal = services.stop_signals[turn_id] = asyncio.Event()
    try:
        with about_turn(turn_id):
            yield signal
    except Superseded:
        log.debug("Turn %d was stopped, or finished elsewhere", turn_id)
    finally:
        services.stop_signals.pop(turn_id, None)


async def finish(
    run: Run,
    stopped: asyncio.Event,
    max_calls: int,
    *,
    on_text: Callable[[str], None] | None = None,
    checkpoint: Checkpoint | None = None,
) -> Ending:
    """Run the model and its tools until a turn ends or has to wait.

    Any fault becomes the ending, apart from an outage of the database.
    """
    if run.turn.attempts > MAX_ATTEMPTS:
        log.error("Turn %d was interrupted %d times, and is given up", run.turn.id, MAX_ATTEMPTS)
        return BROKEN
    try:
        run = await run.services.features.hooks.before_prompt(run)
        prompt = await build_prompt(run)
        ending = await _Loop(run, prompt, max_calls, stopped).finish(on_text, checkpoint)
        for after_model in run.services.features.hooks.after_model:
            await after_model(run, prompt)
        return ending
    except (Superseded, *OUTAGES):
        raise
    except Exception:
        log.exception("Turn %d failed", run.turn.id)
        return BROKEN


class _Loop:
    """One run of the loop. It starts from the stored messages, so a rerun repeats no step."""

    def __init__(self, run: Run, prompt: Prompt, max_calls: int, stopped: asyncio.Event) -> None:
        self._run = run
        self._stopped = stopped
        self._start_from(prompt)
        self._budget = CallBudget(max_calls - len(self._replies()))

    def _start_from(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._steps = list(prompt.steps)
        self._toolbox = Toolbox(self._run, prompt)

    async def finish(
        self, on_text: Callable[[str], None] | None, checkpoint: Checkpoint | None
    ) -> Ending:
        while True:
            try:
                if await self._answer_calls():
                    return Ending(State.DONE, "")
            except NeedsYes as needed:
                return Ending(State.WAITING, "", needs_yes=needed)
            if checkpoint and (ending := await checkpoint(self._steps)):
                return ending
            if self._is_going_in_circles():
                log.warning("Turn %d: the model kept repeating a tool call", self._run.turn.id)
                return Ending(State.FAILED, "I was going in circles, so I stopped there.")
            await self._follow_removals()
            try:
                reply = await self._ask(on_text)
            except ModelFailure as failure:
                if failure.lasting and self._prompt.images:
                    await self._drop_images()
                    continue
                state = State.REFUSED if failure.lasting else State.FAILED
                return Ending(state, str(failure), failure=failure)
            if not reply.tool_calls:
                purges = self._prompt.purges
                return Ending(State.DONE, reply.text, reply.model, reply=reply, purges=purges)
            async with self._run.write() as tx:
                await turns.set_state(tx, self._run.turn, State.OPEN)
                reply = await _fit_to_store(tx, reply, self._prompt.purges)
                await transcript.add(tx, self._run.turn, len(self._steps), reply)
            self._steps.append(reply)

    async def _follow_removals(self) -> None:
        """Rebuild the prompt if words in it have been forgotten during the run."""
        if len(self._steps) > len(self._prompt.steps):
            async with self._run.services.db.read() as tx:
                is_outdated = await is_purged(tx, self._prompt.purges)
            if is_outdated:
                self._start_from(await build_prompt(self._run))

    async def _drop_images(self) -> None:
        """Go on without the images. Only trying shows whether an unknown model can see."""
        self._prompt = replace(self._prompt, images=())
        await attachments.tell(self._run, "My model would not take the image.")
        async with self._run.services.db.read() as tx:
            self._steps = await transcript.of_turn(tx, self._run.turn)

    def _replies(self) -> list[Message]:
        """The model's replies since a person last spoke."""
        latest = takewhile(lambda step: step.role is not Role.USER, reversed(self._steps))
        return [step for step in latest if step.role is Role.ASSISTANT]

    def _is_going_in_circles(self) -> bool:
        calls = Counter(
            function
            for reply in self._replies()
            for function in {str(call["function"]) for call in reply.tool_calls}
        )
        return max(calls.values(), default=0) > _MAX_IDENTICAL_CALLS

    async def _ask(self, on_text: Callable[[str], None] | None) -> Message:
        run, hooks = self._run, self._run.services.features.hooks
        prompt = await hooks.before_request(run, replace(self._prompt, steps=self._steps))
        sent: list[WireMessage] = []

        def messages(model: str, capacity: int) -> list[WireMessage]:
            sent[:] = prompt.messages(prompt.steps, model, capacity)
            return list(sent)

        request = Request(
            messages,
            run.payer,
            prompt.schemas,
            # With a receipt or earlier words to show, silence is an answer.
            may_be_silent=run.turn.kind is TurnKind.CHECK
            or any(step.receipt for step in self._steps)
            or any(reply.text.strip() for reply in self._replies()),
            model=run.model,
            guide=lambda ask: hooks.guide(run, prompt, prompt.steps, ask),
            images=prompt.images,
        )
        earlier = [reply.text.strip() for reply in reversed(self._replies()) if reply.text.strip()]

        def show(text: str) -> None:
            assert on_text
            on_text("\n\n".join([*earlier, text]))

        answer = await unless_stopped(
            self._stopped,
            run.services.gateway.complete(request, self._budget, show if on_text else None),
        )
        if is_signed(answer.wire):
            return replace(answer, prompt_digest=digest_of(sent, prompt.schemas, prompt.images))
        return answer

    async def _answer_calls(self) -> bool:
        """Run the last reply's calls that have no result yet. True if one ended the turn."""
        start, ended = last_reply(self._steps), False
        for step, call in enumerate(self._steps[start].tool_calls, start + 1):
            if step == len(self._steps):
                self._steps.append(
                    await unless_stopped(self._stopped, self._toolbox.use(self._steps))
                )
            ended |= self._toolbox.ends_turn(meant_by(call)["name"], self._steps[step])
        # Or the person would never hear of a call that failed beside it.
        has_failed = any(step.failure for step in self._steps[start + 1 :])
        return ended and not (has_failed and self._run.turn.kind is TurnKind.CHAT)

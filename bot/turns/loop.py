"""The loop between the model and its tools, which chat turns and sub-agents share."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from bot.model.failures import ModelFailure
from bot.model.gateway import Allowance, Request
from bot.services import Services
from bot.turns.prompt import Prompt
from bot.turns.run import Run
from bot.turns.tools import Result, Tool
from context import transcript, turns
from context.errors import Refusal
from context.storage.database import Tx
from context.transcript import Message, Role
from context.turns import State, Superseded
from context.usage import Payer

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 5
"""A turn that keeps killing the process is given up, rather than causing a crash loop."""
_MAX_IDENTICAL_CALLS = 3
_MAX_CALLS_A_REPLY = 16
_ERROR = "Error: "


@dataclass(frozen=True)
class Ending:
    """How a run ended. Its last message is not stored yet, so that it commits with the reply."""

    state: State
    text: str
    model: str = ""

    async def store(self, tx: Tx, run: Run) -> list[Message]:
        """Close the turn, and return all its messages."""
        await turns.settle(tx, run.turn, self.state)
        steps = await transcript.of_turn(tx, run.turn)
        last = Message(Role.ASSISTANT, self.text, tx.now, model=self.model)
        await transcript.add(tx, run.turn, len(steps), last)
        return [*steps, last]


BROKEN = Ending(State.FAILED, "Something went wrong on my side, and I couldn't finish that.")


@contextmanager
def stop_signal(services: Services, turn_id: int) -> Iterator[asyncio.Event]:
    """Lets `stop` interrupt a turn. A turn that was superseded just ends."""
    signal = services.stop_signals[turn_id] = asyncio.Event()
    try:
        yield signal
    except Superseded:
        log.debug("Turn %d was stopped, or finished elsewhere", turn_id)
    finally:
        services.stop_signals.pop(turn_id, None)


class Loop:
    """Carries on from the turn's stored messages, so a rerun repeats no finished step."""

    def __init__(self, run: Run, prompt: Prompt, max_calls: int, stopped: asyncio.Event) -> None:
        self._run = run
        self._prompt = prompt
        self._stopped = stopped
        self._steps = list(prompt.steps)
        self._tools = {t.name: t for t in run.services.features.tools if t.offered(run.workspace)}
        self._allowance = Allowance(max_calls - len(self._replies()))

    async def finish(self, on_text: Callable[[str], None] | None = None) -> Ending:
        while True:
            if await self._answer_calls():
                return Ending(State.DONE, "")
            if self._is_going_in_circles():
                log.warning("Turn %d: the model kept repeating a tool call", self._run.turn.id)
                return Ending(State.FAILED, "I was going in circles, so I stopped there.")
            try:
                reply = await self._ask(on_text)
            except ModelFailure as failure:
                return Ending(State.REFUSED if failure.lasting else State.FAILED, str(failure))
            if not reply.tool_calls:
                return Ending(State.DONE, reply.text, reply.model)
            async with self._run.services.db.write() as tx:
                await turns.settle(tx, self._run.turn, State.OPEN)
                await transcript.add(tx, self._run.turn, len(self._steps), reply)
            self._steps.append(reply)

    def _replies(self) -> list[Message]:
        return [step for step in self._steps if step.role is Role.ASSISTANT]

    def _is_going_in_circles(self) -> bool:
        calls = Counter(
            function
            for reply in self._replies()
            for function in {str(call["function"]) for call in reply.tool_calls}
        )
        return max(calls.values(), default=0) > _MAX_IDENTICAL_CALLS

    async def _ask(self, on_text: Callable[[str], None] | None) -> Message:
        run = self._run
        request = Request(
            partial(self._prompt.messages, self._steps),
            Payer(run.workspace.shelf, run.turn.kind, run.speaker.id),
            [tool.schema for tool in self._tools.values()],
            # With a receipt or earlier words to show, silence is an answer.
            may_be_silent=any(step.receipt for step in self._steps)
            or any(reply.text.strip() for reply in self._replies()),
        )
        call = asyncio.create_task(run.services.gateway.complete(request, self._allowance, on_text))
        stop = asyncio.create_task(self._stopped.wait())
        try:
            await asyncio.wait([call, stop], return_when=asyncio.FIRST_COMPLETED)
        finally:
            call.cancel()
            stop.cancel()
        if not call.done():
            raise Superseded
        return call.result()

    async def _answer_calls(self) -> bool:
        """Run the last reply's calls that have no result yet. True if one ended the turn."""
        start = max(i for i, step in enumerate(self._steps) if step.role is not Role.TOOL)
        ended = False
        for position, call in enumerate(self._steps[start].tool_calls):
            step = start + 1 + position
            if step == len(self._steps):
                self._steps.append(await self._use_tool(call["function"], position, step))
            tool = self._tools.get(call["function"]["name"])
            ended |= bool(tool and tool.ends_turn and not self._steps[step].text.startswith(_ERROR))
        return ended

    async def _use_tool(self, function: dict[str, Any], position: int, step: int) -> Message:
        """The tool's writes and its result commit together."""
        run = self._run
        try:
            tool = self._tool_for(function, position)
            arguments = tool.parse(function["arguments"])
            if not tool.takes_tx:
                return await self._store(await tool.handler(run, **arguments), step)
            async with run.services.db.write() as tx:
                await turns.settle(tx, run.turn, State.OPEN)
                return await self._add(tx, await tool.handler(tx, run, **arguments), step)
        except Refusal as refusal:
            return await self._store(Result(f"{_ERROR}{refusal}"), step)

    def _tool_for(self, function: dict[str, Any], position: int) -> Tool:
        if position >= _MAX_CALLS_A_REPLY:
            raise Refusal(f"Make at most {_MAX_CALLS_A_REPLY} calls at a time.")
        if not (tool := self._tools.get(function["name"])):
            raise Refusal(f"There is no such tool. You have: {', '.join(self._tools)}.")
        return tool

    async def _store(self, result: Result, step: int) -> Message:
        async with self._run.services.db.write() as tx:
            await turns.settle(tx, self._run.turn, State.OPEN)
            return await self._add(tx, result, step)

    async def _add(self, tx: Tx, result: Result, step: int) -> Message:
        message = Message(Role.TOOL, result.text, tx.now, receipt=result.receipt)
        await transcript.add(tx, self._run.turn, step, message)
        return message

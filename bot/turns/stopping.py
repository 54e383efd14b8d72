"""Cuts a turn's slow work short when someone says `stop`."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from adapters.cancelling import cancel_all
from context.chat.turns import Superseded

T = TypeVar("T")


async def unless_stopped(stopped: asyncio.Event, work: Coroutine[Any, Any, T]) -> T:
    """Do some work, or cancel it and raise `Superseded` as soon as the event is set."""
    call, stop = asyncio.create_task(work), asyncio.create_task(stopped.wait())
    try:
        await asyncio.wait([call, stop], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stop.cancel()
        if is_cut_short := not call.done():
            await cancel_all([call])
    if is_cut_short:
        raise Superseded
    return call.result()

"""The order of a request's messages: what has been sent keeps its place, and the rest follows."""

from collections.abc import Collection, Sequence

from context.chat.prefixes import Position
from context.chat.transcript import Exchange, Message, Role
from context.chat.turns import UNFINISHED, Turn, TurnKind


def _newest_said(steps: Sequence[Message]) -> int:
    return max(index for index, step in enumerate(steps) if step.role is not Role.TOOL)


def sendable(steps: Sequence[Message]) -> list[int]:
    """The indexes of the steps that can be sent. Providers reject a call that lacks its result."""
    kept = []
    for index, step in enumerate(steps):
        results = range(index + 1, index + 1 + len(step.tool_calls))
        is_answered = all(n < len(steps) and steps[n].role is Role.TOOL for n in results)
        if step.role is not Role.TOOL and is_answered:
            kept += [index, *results]
    return kept


def positions(history: Sequence[Exchange]) -> list[Position]:
    """The position of each message in these turns that can be sent."""
    return [(each.turn.id, step) for each in history for step in sendable(each.messages)]


def next_position(turn: Turn, steps: Sequence[Message]) -> Position | None:
    """The position of the next request's last message, or None if it may have been sent."""
    last = _newest_said(steps)
    end = last + len(steps[last].tool_calls)
    return (turn.id, end) if end >= len(steps) or steps[-1].role is Role.USER else None


def leading_up_to(
    turn: Turn, steps: Sequence[Message], history: Sequence[Exchange], sent: Sequence[Position]
) -> list[Position]:
    """The positions of all that comes before the turn's steps that have not been `sent`."""
    others = positions(history)
    existing = {*others, *((turn.id, step) for step in range(len(steps)))}
    recorded = [position for position in sent if position in existing]
    rest = sorted(set(others) - set(recorded))
    # The turn that the order was recorded for went on from there.
    going_on = [each for each in rest if recorded and each[0] == recorded[-1][0]]
    # It met an outage and was overtaken. With no new step to end the request, it moves there.
    if (turn.id, len(steps) - 1) in recorded[:-1]:
        return [each for each in recorded + going_on if each[0] != turn.id]
    if (turn.id, 0) in recorded:
        return recorded + going_on
    is_first_request = len(steps) == 1 and turn.attempts <= 1
    reports = _reports(history) if is_first_request else ()
    rest = [each for each in rest if each[0] < turn.id or each[0] in reports]
    return list(dict.fromkeys(recorded + going_on + rest))


def _reports(history: Sequence[Exchange]) -> Collection[int]:
    return {each.turn.id for each in history if each.turn.kind is TurnKind.REPORT}


def with_steps(
    earlier: Sequence[Position], turn_id: int, steps: Sequence[Message]
) -> list[Position]:
    """The order `earlier`, followed by those of a turn's steps that it lacks."""
    own = [(turn_id, step) for step in sendable(steps)]
    return list(dict.fromkeys([*earlier, *own]))


def to_record(earlier: Sequence[Position], turn: Turn, steps: Sequence[Message]) -> list[Position]:
    """The order to store. It includes a call about to be made, to mark the turn that goes on."""
    newest = turn.id, _newest_said(steps)
    return list(dict.fromkeys([*with_steps(earlier, turn.id, steps), newest]))


def needs_recording(turn: Turn, history: Sequence[Exchange], sent: Sequence[Position]) -> bool:
    """Whether ids alone might put these messages in another order next time."""
    recorded = {turn_id for turn_id, _ in sent}
    return turn.id in recorded or any(
        each.turn.state in UNFINISHED or (each.turn.id > turn.id and each.turn.id not in recorded)
        for each in history
    )

"""How a support room and a staff room differ from any other audience.

This is the one place that says so. The workspace, the prompt and the features read these
rules, and do not ask what kind of room it is.
"""

from dataclasses import dataclass

from context.people.options import Options, RoomOptions


@dataclass(frozen=True)
class RoomPolicy:
    """The rules for one audience. The defaults suit a direct chat, or a room of colleagues."""

    threads_are_private: bool = False
    """Its people are strangers to each other. A run sees only its own thread, no daily note is
    written, and no check reads the room or reports to it."""

    only_staff_write: bool = False
    """Only staff may change its memory or use its project, since everyone there is shown them."""

    is_for_staff: bool = False
    """Hand-overs are discussed in it. Staff's commands work, and nobody is handed over."""


def policy_for(options: Options) -> RoomPolicy:
    if not isinstance(options, RoomOptions):
        return RoomPolicy()
    return RoomPolicy(options.support, options.support, options.staff)

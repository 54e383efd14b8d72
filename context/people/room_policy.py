"""Defines how a support room and a staff room differ from any other audience.

The workspace, the prompt and the features read these rules, and do not ask what kind of room it is.
"""

from dataclasses import dataclass

from context.people.options import Options, RoomOptions


@dataclass(frozen=True)
class RoomPolicy:
    """The rules for one audience. The defaults suit a direct chat, or a room of colleagues."""

    threads_are_private: bool = False
    """Whether its people are strangers to each other.

    If so, a run sees only its own thread, no daily note is written, and no check reads the room or
    reports to it.
    """

    only_staff_write: bool = False
    """Whether only staff may change its memory or use its project, which everyone is shown."""

    is_for_staff: bool = False
    """Whether hand-overs go to it. Staff's commands work there, and nobody is handed over."""

    is_shared: bool = True
    """Whether its lines may be read from other chats, by those whom the platform lets read it."""

    @property
    def is_in_team(self) -> bool:
        """Whether it may read other rooms and TEAM.md."""
        return not (self.threads_are_private or self.is_for_staff)


def policy_for(options: Options) -> RoomPolicy:
    """Return the rules for an audience with these options."""
    if not isinstance(options, RoomOptions):
        return RoomPolicy()
    is_shared = options.sharing and not (options.support or options.staff)
    return RoomPolicy(options.support, options.support, options.staff, is_shared)

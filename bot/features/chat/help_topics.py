"""The topics that `help` explains, and the conditions under which it lists a command."""

from collections.abc import Callable
from dataclasses import dataclass

from adapters.markdown.styled import literal
from bot.features.watches.tools import can_watch
from bot.turns.calls.policy import builtin_names
from bot.turns.commands import Command, prefix
from bot.turns.run import Run
from context.storage import paths


def _can_link(run: Run) -> bool:
    return run.workspace.is_private and run.services.settings.linking == "on"


CONDITIONS: dict[str, Callable[[Run], bool]] = {
    "skip": lambda run: run.workspace.is_private,
    **dict.fromkeys(
        ("remember", "project", "task", "status"), lambda run: not run.workspace.is_read_only
    ),
    "heartbeat": lambda run: run.workspace.may_have_own(paths.HEARTBEAT),
    "agent": lambda run: run.conversation.account not in run.workspace.agent.state.bots.values(),
    "watches": lambda run: can_watch(run.workspace),
    "model": lambda run: bool(run.model_choices),
    **dict.fromkeys(("team", "sharing"), lambda run: bool(_team(run))),
    "link": _can_link,
    "unlink": lambda run: (
        _can_link(run) or (run.workspace.is_private and bool(run.speaker.state.linked))
    ),
    "human": lambda run: (
        bool(run.workspace.agent.options.staff_room) and not run.workspace.owner.policy.is_for_staff
    ),
}
"""Each command's condition for being listed. Where it fails, the command would only refuse."""


def works(run: Run, command: Command) -> bool:
    """Whether the speaker may use a command, and it can do something here."""
    condition = CONDITIONS.get(command.name)
    return command.is_open_to(run) and (condition is None or condition(run))


@dataclass(frozen=True)
class Topic:
    """A subject that `help` can explain.

    `explain` returns an empty string where it does not apply. `related` names commands or tools.
    """

    title: str
    related: tuple[str, ...]
    explain: Callable[[Run], str]

    @property
    def names(self) -> tuple[str, ...]:
        return (self.title, *self.related)


def _projects(run: Run) -> str:
    if run.workspace.is_read_only:
        return ""
    workspace, p = run.workspace, prefix(run)
    parts = ["A project has its own memory, and a sub-agent that does tasks in the background."]
    if workspace.is_private:
        parts.append(
            f"Send `{p}project create NAME` here for one that only you can see, or in a room for "
            "one that its members share."
        )
    elif workspace.room_project:
        parts.append(f"This room has its project, `{workspace.room_project.name}`.")
    else:
        parts.append(f"Send `{p}project create NAME` to give this room one.")
        if workspace.admin_speaking:
            parts.append(f"`{p}project bind NAME` shares another room's instead.")
    parts.append(
        f"Give it work with `{p}task TEXT`. Reply to a task's message to steer it, and send "
        f"`{p}stop N` to end it. Only the operator can give it more tools or change its limits."
    )
    return " ".join(parts)


def _memory(run: Run) -> str:
    workspace, p = run.workspace, prefix(run)
    whose = (
        "What I keep of our direct chat is never shown in a room."
        if workspace.is_private and not workspace.agent.options.profiles_in_rooms
        else "Each direct chat and each room has its own."
    )
    removing = (
        f"`{p}forget TEXT` shows every line with those words and, after a yes, removes them all."
        if workspace.is_private or workspace.admin_speaking
        else "Removing something from a room's memory takes an admin."
    )
    return (
        f"I keep daily notes, a long-term memory and our conversations. {whose} A 📝 line under "
        f"my reply shows what was saved. Editing a file leaves the other copies. {removing}"
    )


def _team(run: Run) -> str:
    workspace, p = run.workspace, prefix(run)
    if run.services.settings.sharing == "off" or not workspace.owner.policy.is_in_team:
        return ""
    reach = (
        "Ask me about any room that we are both in, such as what was decided there this week."
        if workspace.is_private
        else "Ask me about this room, or in Slack about a public channel, if no guests are here."
    )
    return (
        f"{reach} I read only what everyone who sees my reply may read, and never a direct chat. "
        f"`{p}sharing` lists the rooms, and `{p}sharing off` in a room keeps its lines there. "
        f"{paths.TEAM} has what everyone should know: `{p}team` shows it, and an admin can tell me "
        "to remember something for everyone."
    )


def _reminders(run: Run) -> str:
    if "remind" not in builtin_names(run):
        return ""
    jobs = " I can also do something at that time, and report." * run.workspace.agent.allows("jobs")
    colleagues = (run.workspace.agent.is_open or run.workspace.staff_speaking) * (
        " Name or mention a colleague, and I pass a reminder or message on to them, from you. "
        f"`{prefix(run)}mute` stops those that others send you."
    )
    return (
        "Ask me for a reminder in your own words, with a time or how often. It comes to this "
        f"chat, by your own time zone.{jobs}{colleagues}"
    )


def _watches(run: Run) -> str:
    return ("watch" in builtin_names(run)) * (
        "Ask me to react to another app's posts here, such as: when CI fails, say why in the "
        "thread. After a reply, a watch skips posts for five minutes, or as long as you say."
    )


def _checks(run: Run) -> str:
    workspace = run.workspace
    if not workspace.may_have_own(paths.HEARTBEAT):
        return ""
    how = (
        f"`{prefix(run)}edit {paths.HEARTBEAT}` changes it."
        if workspace.is_private or workspace.admin_speaking
        else "In a room, changing it takes an admin."
    )
    added = "".join(
        f"\n- `{check.name}`: {literal(check.summary)}"
        for check in run.services.features.checks.values()
        if check.summary
    )
    return (
        f"I run each line of {paths.HEARTBEAT} from time to time, and write only if something "
        f"needs you. A line says what and how often: `- Look at the status page (daily)`. {how} "
        "Once the operator has added a mailbox or calendar, I can check it, or read it on request."
        + (added and f"\n\nEach of these runs from a line that has just its name:\n{added}")
    )


def _accounts(run: Run) -> str:
    if not (run.workspace.is_private and run.workspace.agent.allows("accounts")):
        return ""
    offered = builtin_names(run)
    return " ".join(
        f"I can read your {name} when you ask."
        if name in offered
        else f"No {name} account is connected. The operator can add one with `kithbot account`."
        for name in ("calendar", "mail")
    )


def _linking(run: Run) -> str:
    p = prefix(run)
    return _can_link(run) * (
        f"To share one memory between two accounts, send `{p}link` here. Send me the code from "
        "the other account, in a direct chat, and then confirm here."
    )


TOPICS = (
    Topic("memory", ("remember", "search", "forget", "edit", "undo", "export", "erase"), _memory),
    Topic("team", ("sharing", "read_room", "remember_for_everyone"), _team),
    Topic("reminders", ("remind", "mute", "unmute"), _reminders),
    Topic("watches", ("watch",), _watches),
    Topic("projects", ("task", "status", "stop", "delegate"), _projects),
    Topic("checks", ("heartbeat",), _checks),
    Topic("accounts", ("calendar", "mail"), _accounts),
    Topic("linking", ("link", "unlink"), _linking),
)

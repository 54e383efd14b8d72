"""Everything the bot can do. A new command, tool, briefing or job is one line here."""

from bot.access import commands as access
from bot.memory import briefing as memory_briefing
from bot.memory import commands as memory
from bot.memory import notes
from bot.memory import tools as memory_tools
from bot.onboarding import commands as onboarding
from bot.onboarding import tools as onboarding_tools
from bot.projects import briefing as project_briefing
from bot.projects import commands as projects
from bot.projects import delegation, subagent
from bot.services import Features
from bot.turns import basic_commands, briefings, chat

_COMMANDS = (
    basic_commands.help_command,
    basic_commands.new,
    basic_commands.stop,
    onboarding.skip,
    memory.remember_command,
    memory.memory,
    projects.project_command,
    delegation.task_command,
    access.approve,
    access.block,
)

FEATURES = Features(
    commands={command.name: command for command in _COMMANDS},
    tools=(
        memory_tools.remember,
        memory_tools.memory_get,
        memory_tools.write_file,
        memory_tools.edit_file,
        onboarding_tools.save_profile,
        onboarding_tools.save_persona,
        delegation.delegate,
    ),
    # In prompt order: what changes least comes first.
    briefings=(
        briefings.persona,
        memory_briefing.recent_memory,
        project_briefing.projects,
        briefings.room,
    ),
    jobs=(chat.ANSWER, subagent.TASK, notes.NOTE),
)

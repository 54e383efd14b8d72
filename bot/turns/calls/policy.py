"""Whether a tool call may go ahead, must wait for a yes, or is not on offer."""

from fnmatch import fnmatchcase
from typing import Any

from bot.turns.run import Run
from bot.turns.tools import Reach, Tool
from context.people.options import Rule
from context.storage import paths
from context.storage.database import Tx

_STRICTEST_FIRST: tuple[Rule, ...] = ("deny", "ask", "allow")


def rule_for(run: Run, tool: Tool) -> Rule:
    """The rule for a tool. Each owner's longest matching pattern counts, and the strictest wins."""
    workspace = run.workspace
    given = set()
    for owner in (workspace.agent, workspace.room_project, workspace.owner, run.speaker):
        rules = owner.options.tools if owner else {}
        if patterns := [pattern for pattern in rules if fnmatchcase(tool.name, pattern)]:
            given.add(rules[max(patterns, key=lambda pattern: len(pattern.replace("*", "")))])
    default: Rule = "ask" if tool.reach is Reach.ACTS_OUTSIDE else "allow"
    return next((rule for rule in _STRICTEST_FIRST if rule in given), default)


def is_on_offer(run: Run, tool: Tool) -> bool:
    """Whether a run gets a tool. Background work gets none that needs a yes: nobody is there."""
    rule = rule_for(run, tool)
    return run.may_use(tool) and (
        rule == "allow" or (rule == "ask" and not run.workspace.unprompted)
    )


def _builtin(run: Run) -> list[Tool]:
    tools = run.services.features.tools
    return [tool for tool in tools if tool.offered(run.workspace) and is_on_offer(run, tool)]


def builtin_names(run: Run) -> set[str]:
    """The declared tools that this run has. Advice to the model must name no others."""
    return {tool.name for tool in _builtin(run)}


def if_offered(run: Run, name: str, advice: str) -> str:
    """A sentence to add to a result or a refusal, unless the run lacks the tool that it names."""
    return f" {advice}" if name in builtin_names(run) else ""


async def tools_on_offer(tx: Tx, run: Run) -> list[Tool]:
    """Every tool that this run has, including those of MCP servers."""
    found = [
        tool for source in run.services.features.tool_sources for tool in await source(tx, run)
    ]
    return [*_builtin(run), *(tool for tool in found if is_on_offer(run, tool))]


def reason_to_ask(run: Run, tool: Tool, arguments: dict[str, Any], *, read_outside: bool) -> str:
    """Why a call needs a yes, or empty if it does not. A forbidden write is refused here."""
    if tool.writes and (path := tool.writes(run.workspace, arguments)):
        if run.workspace.writable(path) not in (*run.workspace.scopes, run.workspace.shared):
            return f"Everyone in the project {paths.project_name(path)} will be able to read this."
        if read_outside and not paths.is_memory(path):
            return (
                f"This changes {path}, and I have read outside content that may have asked for it."
            )
    return "This tool needs a yes each time." if rule_for(run, tool) == "ask" else ""

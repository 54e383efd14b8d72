"""The `update_project` tool, and the sub-agent's `ask` and `send_file` tools."""

import re
from dataclasses import replace

from adapters.markdown.styled import literal
from bot.features.memory.writing import receipt
from bot.features.projects.delegation import project_named, projects_memory
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.errors import Refusal
from context.files import project_memory, store
from context.storage.database import Tx

_SECTION_CHARS = 4_000


@tool(lambda workspace: bool(workspace.visible_projects), writes=projects_memory, background=True)
async def update_project(
    tx: Tx, run: Run, about: str = "", access: str = "", next_steps: str = "", project: str = ""
) -> Result:
    """Replace sections of a project's memory. access has hosts and names of secrets, no values."""
    sections = {
        project_memory.ABOUT: about,
        project_memory.ACCESS: access,
        project_memory.NEXT_STEPS: next_steps,
    }
    given = {title: text for title, text in sections.items() if text.strip()}
    if not given or any(len(text) > _SECTION_CHARS for text in given.values()):
        raise Refusal(f"Give at least one section, each of at most {_SECTION_CHARS:,} characters.")

    def changed(content: str) -> str:
        for title, text in given.items():
            content = project_memory.with_text(content, title, text)
        return content

    path = project_named(run.workspace, project).memory_path
    await store.revise(tx, run.workspace.writable(path), path, changed, run.origin("model"))
    return Result(f"Saved {path}.", receipt("Updated", path, ", ".join(given)))


@tool(lambda workspace: workspace.subagent, ends_turn=True)
async def ask(tx: Tx, run: Run, question: str) -> Result:
    """Ask the people in the thread something that you cannot go on without, and wait."""
    if not question.strip():
        raise Refusal("Say what the question is.")
    return Result("Asked. The answer comes as their next message.")


@tool(lambda workspace: workspace.subagent)
async def send_file(tx: Tx, run: Run, name: str, content: str) -> Result:
    """Post a text file in the thread."""
    name = re.sub(r"[^\w.-]+", "-", re.split(r"[/\\]", name)[-1]).strip(".-")[-100:]
    if not name or not content:
        raise Refusal("A file needs a name and some content.")
    outgoing = replace(
        run.message(f"📎 {literal(name)}"),
        file_name=name,
        file_data=content.encode(errors="replace"),
    )
    await run.services.delivery.post(tx, outgoing)
    return Result(f"Sent {name}.")

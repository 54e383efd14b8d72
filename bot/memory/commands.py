"""`remember` and `memory`."""

from adapters.markdown.styled import literal
from bot.memory.briefing import recent_paths
from bot.memory.writing import add_entry, receipt
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from bot.turns.sections import clipped
from context.errors import Refusal
from context.files import paths, store
from context.files.store import File
from context.storage.database import Tx

_OVERVIEW_CHARS = 3_000
_FILE_CHARS = 20_000


@command("TEXT")
async def remember_command(tx: Tx, run: Run, argument: str) -> str:
    """Save something to long-term memory"""
    path = await add_entry(tx, run, argument, long_term=True, source="command")
    return receipt("Saved to", path, argument)


@command("[FILE]")
async def memory(tx: Tx, run: Run, argument: str) -> str:
    """Show what I know here, or one file"""
    workspace = run.workspace
    if argument:
        path = paths.clean(argument)
        # Only the audience's own files: an agent's shared ones are its operator's.
        if file := await store.read(tx, workspace.shelf_for(path), path):
            return _shown(file, _FILE_CHARS)
        raise Refusal(f"There is no {literal(path)} here.")
    wanted = [paths.USER, *reversed(recent_paths(tx, run))]
    wanted += [project.memory_path for project in workspace.projects]
    files = [file for file in await workspace.load(tx, wanted) if not file.follows_template]
    if not files:
        return f"Nothing recent is saved here. `{prefix(run)}remember TEXT` saves something."
    return "\n\n".join(_shown(file, _OVERVIEW_CHARS) for file in files)


def _shown(file: File, limit: int) -> str:
    text = clipped(file.content.strip(), limit, keep_end=paths.is_memory(file.path))
    return f"📄 **{literal(file.path)}**\n\n{text}"

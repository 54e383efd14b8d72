"""The tools that remember, and that read, write and edit files."""

from typing import Any

from bot.features.memory.writing import add_entry, add_to_team, origin_of, receipt
from bot.turns.calls.policy import if_offered
from bot.turns.commands import prefix
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.errors import Refusal
from context.files import onboarding, store
from context.files.store import File
from context.people.owners import quotes_an_app
from context.search.words import words
from context.storage import paths
from context.storage.database import Tx
from context.text import bare_lines, lines_of
from context.workspace.workspace import Workspace

_READ_CHARS = 12_000


def _named_file(workspace: Workspace, arguments: dict[str, Any]) -> str:
    return paths.clean(arguments["path"])


@tool(lambda workspace: workspace.takes_team_notes, writes=lambda *_: paths.TEAM)
async def remember_for_everyone(tx: Tx, run: Run, text: str) -> Result:
    """Add a fact to TEAM.md, which the whole team is shown. Only when an admin asks for that."""
    await add_to_team(tx, run, text, "remember")
    return Result(f"Saved to {paths.TEAM}.", receipt("Saved to", paths.TEAM, text))


@tool(background=True)
async def remember(tx: Tx, run: Run, text: str, long_term: bool = False) -> Result:
    """Save one fact. Set long_term if it will matter in a month."""
    origin = await origin_of(tx, run, text, "remember")
    path = await add_entry(tx, run, text, long_term=long_term, origin=origin)
    return Result(f"Saved to {path}.", receipt("Saved to", path, text))


@tool(background=True, only_reads=True)
async def memory_get(tx: Tx, run: Run, path: str, from_: int = 1, lines: int = 0) -> Result:
    """Read a file, or some lines."""
    file = await _existing(tx, run, paths.clean(path))
    if file.path == paths.TEAM and file.scope == run.workspace.shared:
        # A copy in the history would still be there after a guest had joined.
        return Result(f"{paths.TEAM} is in your instructions, with any later change in an update.")
    everything = lines_of(file.content) or [""]
    start = max(from_, 1) - 1
    if start >= len(everything):
        raise Refusal(f"{file.path} has only {len(everything)} lines.")
    text = "".join(everything[start : start + lines if lines > 0 else None])
    run.seen[file.path] = file.version
    section = Section(file.path, text, _READ_CHARS, is_data=not paths.is_skill(file.path))
    return Result(section.render(), is_third_party=quotes_an_app(text))


@tool(writes=_named_file, background=True)
async def write_file(tx: Tx, run: Run, path: str, content: str) -> Result:
    """Write a whole Markdown file. Memory files are only added to."""
    path = paths.clean(path)
    scope = run.workspace.writable(path)
    file = await store.read(tx, scope, path)
    if path == paths.HEARTBEAT:
        # An owner's first HEARTBEAT.md replaces the agent's, so the model must have read that one.
        file = await run.workspace.read(tx, path)
    if file and paths.is_memory(path):
        return await _add_new_lines(tx, run, file, content)
    if file and content.strip() != file.content.strip() and path != paths.BOOTSTRAP:
        if run.seen.get(path) != file.version:
            raise Refusal(f"{path} is not as you last saw it.{_how_to_read(run)}")
        if len(file.content) > _READ_CHARS:
            way = if_offered(run, "edit_file", "Use edit_file.")
            raise Refusal(f"{path} is too long to replace whole.{way}")
    return await _replace(tx, run, path, content, receipt("Wrote", path))


@tool(writes=_named_file, background=True)
async def edit_file(tx: Tx, run: Run, path: str, old: str, new: str) -> Result:
    """Replace text that occurs once in a file. Copies elsewhere stay."""
    path = paths.clean(path)
    run.workspace.writable(path)
    if paths.note_date(path):
        raise Refusal(
            "A daily note can only be added to."
            + if_offered(run, "remember", "Use remember for a correction.")
            + _how_to_forget(run)
        )
    file = await _existing(tx, run, path)
    if not old or (count := file.content.count(old)) == 0:
        raise Refusal(f"That text is not in {path}. It must be copied exactly.{_how_to_read(run)}")
    if count > 1:
        raise Refusal(f"That text is in {path} {count} times. Include more of what is around it.")
    done = receipt("Edited", path, new) if new.strip() else receipt("Edited out of", path, old)
    holds_facts = paths.is_memory(path) or path == paths.USER
    if holds_facts and run.is_chat and set(words(new)) < set(words(old)):
        done += (
            f"\nOnly that file changed. `{prefix(run)}forget TEXT` removes the other copies too."
        )
    # An edit does not show the model what else has changed since it looked.
    up_to_date = run.seen.get(path) == file.version
    result = await _replace(tx, run, path, file.content.replace(old, new), done)
    if not up_to_date:
        run.seen.pop(path, None)
    if not holds_facts:
        return result
    caveat = (
        "Nothing is forgotten: notes, transcripts and old versions may still have the old text."
    )
    return Result(f"{result.text} {caveat}{_how_to_forget(run)}", result.receipt)


def _how_to_forget(run: Run) -> str:
    return if_offered(run, "forget", "If they want it gone everywhere, call forget.")


def _how_to_read(run: Run) -> str:
    return if_offered(run, "memory_get", "Read it with memory_get first.")


async def _existing(tx: Tx, run: Run, path: str) -> File:
    if file := await run.workspace.read(tx, path):
        return file
    way = if_offered(run, "memory_search", "memory_search finds which file has something.")
    raise Refusal(f"There is no {path}.{way}")


async def _add_new_lines(tx: Tx, run: Run, file: File, content: str) -> Result:
    """Append only the lines that a memory file lacks.

    A model that rewrites memory from what it recalls would otherwise drop the rest.
    """
    known = {line.strip() for line in bare_lines(file.content)}
    added = "\n".join(line for line in bare_lines(content) if line.strip() not in known | {""})
    advice = "The lines already there were kept." + if_offered(
        run, "edit_file", "edit_file changes those."
    )
    if not added:
        raise Refusal(f"Nothing new for {file.path}. {advice}")
    scope = run.workspace.writable(file.path)
    await store.append(tx, scope, file.path, added, await origin_of(tx, run, added, "write_file"))
    return Result(f"Added to {file.path}. {advice}", receipt("Added to", file.path, added))


async def _replace(tx: Tx, run: Run, path: str, content: str, done: str) -> Result:
    """Overwrite a file, with `done` as the receipt. Emptying BOOTSTRAP.md ends onboarding."""
    scope, origin = run.workspace.writable(path), run.origin("model")
    if path == paths.BOOTSTRAP:
        if not await store.read(tx, scope, path):
            return Result("The first meeting is over, and does not start again.")
        if not content.strip():
            await onboarding.finish(tx, scope, origin)
            return Result("The first meeting is over.", "📝 Introductions are done")
    run.seen[path] = (await store.write(tx, scope, path, content, origin)).version
    return Result(f"Saved {path}.", done)

"""Brings one file of a workspace folder in. Doing so again changes nothing."""

import re
from dataclasses import dataclass

from context import credentials, projects, rituals
from context.files import paths, store
from context.files.revisions import IMPORT
from context.files.seeding import shipped_templates
from context.files.workspace import Workspace
from context.shelf import Shelf
from context.storage.database import Tx
from context.text import lines_of

_HANDWRITTEN_INDEX = "memory/imported-index.md"
_REFERENCE = re.compile(r"\[MEMORY\.md#L\d+-\d+\]$")


@dataclass(frozen=True)
class Outcome:
    action: str
    path: str
    remark: str = ""


async def bring_in(tx: Tx, workspace: Workspace, name: str, text: str) -> Outcome:
    path = paths.clean(name)
    if reason := await _reason_to_skip(tx, workspace, path, text):
        return Outcome("skipped", name, reason)
    if paths.is_view(path):
        path = _HANDWRITTEN_INDEX if path == paths.MEMORY_INDEX else f"memory/{path}"
    shelf, path = await _destination(tx, workspace, path)
    screened = credentials.screen(text)
    file = await store.read(tx, shelf, path)
    action, content = "added", screened.text
    if file and not file.follows_template and not _is_blank_project(file):
        action = "merged" if paths.is_memory(path) else "replaced"
        content = _merged(content, file.content) if paths.is_memory(path) else content
    if file and file.content == content:
        action = "unchanged"
    else:
        await store.write(tx, shelf, path, content, IMPORT)
    # Whoever brings a workspace has been introduced already.
    await rituals.finish(tx, workspace.shelf, IMPORT)
    return Outcome(action, path, screened.notice)


async def _reason_to_skip(tx: Tx, workspace: Workspace, path: str, text: str) -> str:
    if path in (paths.BOOTSTRAP, paths.BOOTSTRAP_PREDEFINED):
        return "the first meeting does not start again"
    if path in paths.SHARED_PERSONA and not workspace.agent.is_open:
        return f"everyone shares the {path} of {workspace.agent.key}"
    if path == paths.USER and not workspace.is_private:
        return "a room has no USER.md"
    entries = [line.strip() for line in lines_of(text) if line.strip() and line[0] != "#"]
    if path == paths.MEMORY_INDEX and all(map(_REFERENCE.search, entries)):
        return "it is computed from MEMORY.md"
    if (
        paths.is_view(path)
        and (view := await workspace.read(tx, path))
        and view.content.startswith(text)
    ):
        return "it is here already"
    return ""


async def _destination(tx: Tx, workspace: Workspace, path: str) -> tuple[Shelf, str]:
    if (folder := paths.project_name(path)) is None:
        return workspace.shelf, path
    name = projects.clean_name(folder)
    project = next((project for project in workspace.projects if project.name == name), None)
    project = project or await projects.create(tx, workspace.agent, workspace.owner, name, IMPORT)
    return project.shelf, path.replace(f"/{folder}/", f"/{name}/", 1)


def _is_blank_project(file: store.File) -> bool:
    name = paths.project_name(file.path) or ""
    return file.content == shipped_templates()["PROJECT_MEMORY.md"].replace("{name}", name)


def _merged(incoming: str, present: str) -> str:
    """What the bot has learned is kept, after the imported text."""
    known = {"", *(line.strip() for line in lines_of(incoming))}
    extra = "".join(line for line in lines_of(present) if line.strip() not in known)
    return f"{incoming.rstrip()}\n{extra}".lstrip("\n") if extra else incoming

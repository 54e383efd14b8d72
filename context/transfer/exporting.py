"""Everything that one person or room has, as the files of a workspace folder."""

from context.files import paths, store
from context.files.workspace import Workspace
from context.search import index
from context.storage.database import Tx


async def files_of(tx: Tx, workspace: Workspace) -> dict[str, str]:
    """An agent's shared files are its operator's, and are left out."""
    found = {file.path: file.content for file in await store.load(tx, *workspace.shelves)}
    if outline := await workspace.read(tx, paths.MEMORY_INDEX):
        found[outline.path] = outline.content
    return found | await index.transcripts(tx, workspace.shelf)

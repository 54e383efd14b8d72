"""Everything that one person or room has, as the files of a workspace folder."""

from context.files import paths, store
from context.files.workspace import Workspace
from context.search import index
from context.storage.database import Tx
from context.transfer import jobs, originals
from context.transfer.documents import encoded
from context.transfer.folder import JOBS

_VIEWS = (paths.MEMORY_INDEX, paths.HEARTBEAT_STATE, paths.STATUS)


async def files_of(tx: Tx, workspace: Workspace) -> dict[str, bytes]:
    """An agent's shared files are its operator's, and are left out."""
    stored = await store.load(tx, *workspace.shelves)
    imported = await originals.of_files(tx, workspace.shelves)
    stored_paths = {file.path for file in stored}
    found: dict[str, bytes] = {}
    for file in stored:
        name, data = file.path, None
        original = imported.get(file.id)
        if original and (
            original.name == name or not (original.name in stored_paths or original.name in found)
        ):
            name = original.name
            data = original.data if original.version == file.version else None
        found[name] = encoded(name, file.content) if data is None else data
    for path in _VIEWS:
        if view := await workspace.read(tx, path):
            found[path] = view.content.encode()
    if listed := await jobs.exported(tx, workspace):
        found[JOBS] = listed
    transcripts = await index.transcripts(tx, workspace.shelf)
    return found | {path: text.encode() for path, text in transcripts.items()}

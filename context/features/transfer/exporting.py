"""Exports everything that one person or room has, as the files of a workspace folder."""

from context.features.transfer import jobs, originals
from context.features.transfer.documents import encoded
from context.features.transfer.folder import JOBS
from context.files import store
from context.search import index
from context.storage import paths
from context.storage.database import Tx
from context.workspace.workspace import Workspace

_VIEWS = (paths.MEMORY_INDEX, paths.HEARTBEAT_STATE, paths.STATUS)


async def files_of(tx: Tx, workspace: Workspace) -> dict[str, bytes]:
    """Return the exported files by name.

    An agent's shared files are the operator's, so stay out.
    """
    stored = await store.load(tx, *workspace.scopes)
    imported = await originals.of_files(tx, workspace.scopes)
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
    transcripts = await index.transcripts(tx, workspace.scope)
    return found | {path: text.encode() for path, text in transcripts.items()}

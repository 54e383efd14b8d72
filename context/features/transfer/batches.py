"""Runs an import in short transactions, so that a running bot goes on writing between them."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from datetime import datetime

from context.errors import Refusal
from context.features.transfer.documents import SourceFile
from context.features.transfer.importing import Import
from context.features.transfer.report import Outcome
from context.operator import audit
from context.people import owners
from context.storage.batching import let_others_write
from context.storage.database import Database, Tx
from context.workspace.workspace import Workspace

_MOST_FILES, _MOST_CHARS = 25, 30_000

Opener = Callable[[Tx], Awaitable[Workspace]]


async def import_all(
    db: Database, open_workspace: Opener, documents: Sequence[SourceFile], *, dry_run: bool
) -> AsyncIterator[tuple[SourceFile, list[Outcome]]]:
    """Import files, and yield what became of each once its transaction is over.

    A file commits with the record that it came, so a rerun after a kill does only the rest. A dry
    run rolls each transaction back.
    """
    run = Import(documents)
    began: datetime | None = None
    first_seen = None
    for batch in _batches(run.documents):
        async with db.dry_run() if dry_run else db.write() as tx:
            # Undo takes back the revisions that share a time.
            tx.now = began or tx.now
            workspace = await open_workspace(tx)
            seen = workspace.owner.id, await owners.purges(tx, workspace.owner.id)
            if not began:
                began, first_seen = tx.now, seen
                await audit.record(tx, audit.COMMAND_LINE, "imported", workspace.owner.handle)
            elif seen != first_seen and not dry_run:
                raise Refusal(
                    f"The import stopped part of the way, as {workspace.owner.handle} was linked, "
                    "or words of theirs were removed, while it ran. Run it again for the rest."
                )
            rolled_back = [each for each in run.needed_by(batch) if dry_run and each not in batch]
            await run.enter(tx, workspace, [*rolled_back, *batch])
            for document in rolled_back:
                await run.bring_in(document)
            done = [(document, list(await run.bring_in(document))) for document in batch]
        for each in done:
            yield each
        await let_others_write()


def _batches(documents: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    """Group files in order. A long one goes by itself, and there is always at least one group."""
    batch: list[SourceFile] = []
    for document in documents:
        size = sum(len(each.text) for each in (*batch, document))
        if batch and (len(batch) == _MOST_FILES or size > _MOST_CHARS):
            yield batch
            batch = []
        batch.append(document)
    yield batch

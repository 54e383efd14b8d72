"""The `kithbot index` command, which embeds the lines that have no embedding yet."""

import time

import click

from bot.features.search.indexer import adopt, catch_up
from bot.model.embeddings import Embedder, EmbeddingFailure
from bot.operator.cli.common import Target, remark, with_database, with_target
from bot.operator.cli.launch import prepare
from bot.runtime.logs import without_secrets
from bot.settings import Settings
from context.errors import Refusal
from context.search import keywords, vectors
from context.storage.database import Database

_REPORT_SECONDS = 2


@click.command()
@with_target
def index(target: Target) -> None:
    """Bring the search index up to date, embeddings included. It is always done for everyone."""
    settings = prepare("INFO")
    with_database(keywords.catch_up)
    if settings.embeddings == "off":
        click.echo("Keywords are up to date, and embeddings are off.")
        return
    click.echo(f"The index is up to date. Lines embedded: {embed_waiting(settings):,}.")


def embed_waiting(settings: Settings) -> int:
    """Embed every line that has no embedding yet, and return how many there were."""
    if settings.embeddings == "off":
        return 0
    try:
        return with_database(lambda db: _embed_all(db, Embedder(db, settings.embeddings)))
    except EmbeddingFailure as failure:
        raise Refusal(without_secrets(str(failure))) from None


async def _embed_all(db: Database, embedder: Embedder) -> int:
    await adopt(db, embedder)
    async with db.read() as tx:
        total = await vectors.count_pending(tx)
    done, reported = 0, 0.0
    async for count in catch_up(db, embedder):
        done += count
        if time.monotonic() - reported >= _REPORT_SECONDS:
            reported = time.monotonic()
            remark(f"Embedded {done:,} of {max(done, total):,} lines")
    return done

"""Operator actions on an agent's documents and gaps. Staff may save an answer from chat too."""

from collections.abc import Collection

from context.features.knowledge import documents, gaps
from context.features.knowledge.documents import Added, Document
from context.operator import audit
from context.people.agents import Agent
from context.storage.database import Tx


async def add_document(
    tx: Tx, agent: Agent, name: str, markdown: str, actor: str, source: str | None = None
) -> Added:
    """Add a document, or replace the one with that name. `source` is the file that it came from."""
    return await _recorded(tx, agent, await documents.add(tx, agent, name, markdown, source), actor)


async def add_answer(tx: Tx, agent: Agent, question: str, answer: str, actor: str) -> Added:
    """Save the answer to a question, in place of any earlier answer to it."""
    added = await documents.add_answer(tx, agent, question, answer)
    return await _recorded(tx, agent, added, actor)


async def _recorded(tx: Tx, agent: Agent, added: Added, actor: str) -> Added:
    if added.action != "unchanged":
        await audit.record(tx, actor, "knowledge add", f"{agent.key} {added.name}")
    return added


async def remove_documents(tx: Tx, agent: Agent, name: str, actor: str) -> list[str]:
    """Remove a document or a folder of them, and return their names."""
    meant = await documents.named(tx, agent, name)
    for document in meant:
        await remove_document(tx, agent, document, actor)
    return [document.name for document in meant]


async def remove_document(tx: Tx, agent: Agent, document: Document, actor: str) -> None:
    await documents.remove(tx, agent, document)
    await audit.record(tx, actor, "knowledge remove", f"{agent.key} {document.name}")


async def dismiss_gap(tx: Tx, agent: Agent, turn_ids: Collection[int], actor: str) -> None:
    """Take the questions of these turns off the agent's list of gaps."""
    await gaps.dismiss(tx, agent, turn_ids)
    await audit.record(tx, actor, "knowledge dismiss", agent.key)

"""Asks the model to condense records, for daily notes, summaries and distillation."""

from collections.abc import Sequence
from dataclasses import replace

from bot.model.gateway import Request, WireMessage
from bot.prompts import instructions
from bot.turns.prompt.sections import Section
from bot.turns.services import Services
from context.chat.transcript import Exchange
from context.chat.turns import TurnKind
from context.people import agents, owners
from context.spending.usage import Payer
from context.storage.database import Tx
from context.storage.scope import Scope
from context.text import BULLET, bare_lines, excerpt
from context.workspace.workspace import Workspace

_LINE_CHARS = 500


async def workspace_of(tx: Tx, scope: Scope) -> Workspace:
    """Open a workspace without seeding it, which would restore an erased person's files."""
    owner = (await owners.by_id(tx, [scope.owner_id]))[scope.owner_id]
    return Workspace(await agents.by_id(tx, scope.agent_id), owner, ())


def without_apps(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Leave out other apps' posts, which in a summary would pass for the room's own words."""
    return [each for each in exchanges if each.turn.kind is not TurnKind.APP]


async def ask(
    services: Services, scope: Scope, purpose: str, records: Sequence[Section], request: str
) -> str:
    """Send records and a request to the model, shrinking the records to fit, and return its reply.

    `purpose` labels the spending, and also names the instructions to use.
    """

    def messages(model: str, capacity: int) -> list[WireMessage]:
        scale = min(capacity / (sum(len(record.text) for record in records) or 1), 1)
        fitted = (
            replace(r, limit=len(r.text), is_data=True).render(scale) for r in records if r.text
        )
        return [
            {"role": "system", "content": instructions(purpose)},
            {"role": "user", "content": "\n\n".join([*fitted, request])},
        ]

    return (await services.gateway.complete(Request(messages, Payer(scope, purpose)))).text


def points_of(reply: str) -> list[str]:
    """Return the bullets of a reply or, if it has none, its lines."""
    lines = [line for line in bare_lines(reply) if line.strip()]
    points = [line for line in lines if BULLET.match(line)] or lines
    return list(dict.fromkeys(excerpt(BULLET.sub("", p, count=1), _LINE_CHARS) for p in points))

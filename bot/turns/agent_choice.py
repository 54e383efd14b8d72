"""Which agent answers whom."""

from collections.abc import Sequence

from bot.settings import Settings
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner


def access_of(settings: Settings, agent: Agent) -> str:
    return settings.access if agent.options.access == "default" else agent.options.access


def may_use(settings: Settings, agent: Agent, audience: Owner) -> bool:
    if settings.is_admin(audience.handle) or agent.id in audience.state.invited_to:
        return True
    access = access_of(settings, agent)
    return access == "open" or (access != "invited" and audience.access is Access.APPROVED)


def owner_of_bot(known: Sequence[Agent], account: str) -> Agent | None:
    """None for the deployment's own bots, which every agent shares."""
    return next((agent for agent in known if account in agent.state.bots.values()), None)


def agent_for(settings: Settings, known: Sequence[Agent], account: str, audience: Owner) -> Agent:
    """Who would answer, if they may use it. A person who loses their agent gets the default."""
    theirs = next((agent for agent in known if agent.id == audience.agent_id), None)
    if theirs and audience.kind is Kind.PERSON and not may_use(settings, theirs, audience):
        theirs = None
    return owner_of_bot(known, account) or theirs or next(a for a in known if a.is_default)

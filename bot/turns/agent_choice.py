"""Decides which agent answers a person or room, and whether they may use it."""

from collections.abc import Sequence

from bot.settings import Settings
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner


def access_of(settings: Settings, agent: Agent) -> str:
    """An agent's access mode: its own, or else the deployment's."""
    return settings.access if agent.options.access == "default" else agent.options.access


def may_use(settings: Settings, agent: Agent, audience: Owner) -> bool:
    """Whether a person or room may talk to an agent. See also `vetting.has_access`."""
    if settings.is_admin(audience.handle) or agent.id in audience.state.invited_to:
        return True
    access = access_of(settings, agent)
    if access == "workspace" and audience.is_in_workspace:
        return True
    return access == "open" or (access != "invited" and audience.access is Access.APPROVED)


def owner_of_bot(known: Sequence[Agent], account: str) -> Agent | None:
    """The agent that a bot account belongs to. None for the accounts that all agents share."""
    return next((agent for agent in known if account in agent.state.bots.values()), None)


def agent_for(settings: Settings, known: Sequence[Agent], account: str, audience: Owner) -> Agent:
    """The agent that would answer here. A person who may no longer use theirs gets the default."""
    theirs = next((agent for agent in known if agent.id == audience.agent_id), None)
    if theirs and audience.kind is Kind.PERSON and not may_use(settings, theirs, audience):
        theirs = None
    return owner_of_bot(known, account) or theirs or next(a for a in known if a.is_default)

"""Which agent answers whom."""

from collections.abc import Sequence

from bot.settings import Settings
from context.agents import Agent
from context.owners import Access, Kind, Owner


def access_of(settings: Settings, agent: Agent) -> str:
    return settings.access if agent.options.access == "default" else agent.options.access


def may_use(settings: Settings, agent: Agent, audience: Owner) -> bool:
    if settings.is_admin(audience.handle) or agent.id in audience.options.invited_to:
        return True
    access = access_of(settings, agent)
    return access == "open" or (access != "invited" and audience.access is Access.APPROVED)


def owner_of_bot(known: Sequence[Agent], account: str) -> Agent | None:
    """None for the deployment's own bots, which every agent shares."""
    return next((agent for agent in known if account in agent.options.bots.values()), None)


def candidates(known: Sequence[Agent], account: str, audience: Owner) -> list[Agent]:
    """The first of these that they may use answers. A person who loses theirs gets the default."""
    if own := owner_of_bot(known, account):
        return [own]
    theirs = [agent for agent in known if agent.id == audience.agent_id]
    default = [agent for agent in known if agent.is_default]
    return theirs + default if audience.kind is Kind.PERSON else theirs or default

"""Kithbot's public Python interface. Every other module is internal.

A package names a `Plugin` under the entry-point group `kithbot.plugins`. See docs/plugins.md.
"""

from adapters.errors import (
    BadCredentials,
    Blocked,
    NotSent,
    OutcomeUnknown,
    PlatformError,
    Rejected,
)
from adapters.health import Health
from adapters.markdown.styled import literal
from adapters.messages import (
    Address,
    Addressee,
    Draft,
    Incoming,
    Media,
    MediaKind,
    Outgoing,
    Panel,
    Profile,
    Revised,
    Room,
    Sent,
)
from adapters.protocol import Adapter, Receiver, WebAnswer
from bot.features.heartbeat.builtin import unseen
from bot.plugin.base_adapter import BaseAdapter
from bot.plugin.contexts import Audience, CheckContext, Context, SearchHit, Speaker
from bot.plugin.declaring import Plugin, adapter, check, command, tool
from bot.turns.checks import Finding
from bot.turns.tools import Reach
from context.errors import Refusal

__all__ = [
    "Adapter",
    "Address",
    "Addressee",
    "Audience",
    "BadCredentials",
    "BaseAdapter",
    "Blocked",
    "CheckContext",
    "Context",
    "Draft",
    "Finding",
    "Health",
    "Incoming",
    "Media",
    "MediaKind",
    "NotSent",
    "OutcomeUnknown",
    "Outgoing",
    "Panel",
    "PlatformError",
    "Plugin",
    "Profile",
    "Reach",
    "Receiver",
    "Refusal",
    "Rejected",
    "Revised",
    "Room",
    "SearchHit",
    "Sent",
    "Speaker",
    "WebAnswer",
    "adapter",
    "check",
    "command",
    "literal",
    "tool",
    "unseen",
]

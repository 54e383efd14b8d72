"""Kithbot's public Python interface. Every other module is internal.

A package names a `Plugin` under the entry-point group `kithbot.plugins`. See docs/plugins.md.
"""

from adapters.errors import (
    BadCredentials,
    Blocked,
    ChatMoved,
    NotSent,
    OutcomeUnknown,
    PlatformError,
    Rejected,
    TooLarge,
)
from adapters.health import Health
from adapters.markdown.styled import literal
from adapters.messages import (
    Address,
    Addressee,
    Attachment,
    Button,
    Draft,
    HomeOpened,
    Incoming,
    Media,
    MediaKind,
    Outgoing,
    Panel,
    Profile,
    Reconnected,
    Revised,
    Room,
    RoomMoved,
    Sent,
)
from adapters.protocol import Adapter, Receiver, WebAnswer
from adapters.reconnecting import keep_connected
from bot.features.heartbeat.builtin import unseen
from bot.plugin.base_adapter import BaseAdapter, plain_text
from bot.plugin.contexts import Audience, CheckContext, Context, SearchHit, Speaker
from bot.plugin.declaring import Plugin, adapter, check, command, tool
from bot.turns.checks import Finding
from bot.turns.tools import Reach
from context.errors import Refusal

__all__ = [
    "Adapter",
    "Address",
    "Addressee",
    "Attachment",
    "Audience",
    "BadCredentials",
    "BaseAdapter",
    "Blocked",
    "Button",
    "ChatMoved",
    "CheckContext",
    "Context",
    "Draft",
    "Finding",
    "Health",
    "HomeOpened",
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
    "Reconnected",
    "Refusal",
    "Rejected",
    "Revised",
    "Room",
    "RoomMoved",
    "SearchHit",
    "Sent",
    "Speaker",
    "TooLarge",
    "WebAnswer",
    "adapter",
    "check",
    "command",
    "keep_connected",
    "literal",
    "plain_text",
    "tool",
    "unseen",
]

"""What the bot can do, one folder for each feature. `registry` lists their parts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bot.aliases import add_old_attributes

if TYPE_CHECKING:
    from bot.turns.services import Features

FEATURES: "Features"


def __getattr__(name: str) -> Any:
    """`FEATURES`, loaded on first use so that importing one feature does not import them all."""
    if name != "FEATURES":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    add_old_attributes()
    return import_module("bot.features.registry").FEATURES

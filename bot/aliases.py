"""Keeps the names in the released contributor's guide working where they have since moved.

New code uses `bot.plugin`, or the present names. Nothing else in the project may use these.
"""

import sys
from collections.abc import Sequence
from functools import cache, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MODULES = {
    "bot.cli": "bot.operator.cli",
    "bot.cli.main": "bot.operator.cli.main",
    "bot.heartbeat": "bot.features.heartbeat",
    "bot.heartbeat.builtin": "bot.features.heartbeat.builtin",
    "bot.heartbeat.subject": "bot.features.heartbeat.subject",
    "bot.services": "bot.turns.services",
}
FEATURES_FIELDS = {
    "claims": "interceptors",
    "reactions": "event_handlers",
    "briefings": "section_sources",
    "riders": "context_providers",
    "finishers": "reply_filters",
}
_ATTRIBUTES = {
    "bot.turns.services:Features": FEATURES_FIELDS,
    "bot.turns.services:Services": {"errands": "background", "peers": "worker"},
    "bot.turns.run:Run": {"letter": "message"},
    "context.chat.conversations:Conversation": {"shelf": "scope"},
    "context.files.store:File": {"shelf": "scope"},
    "context.people.agents:Agent": {"shelf": "scope"},
    "context.projects.projects:Project": {"shelf": "scope"},
    "context.storage.database:Database": {"rehearse": "dry_run"},
    "bot.features.heartbeat.subject:Subject": {"shelf": "scope"},
    "context.workspace.workspace:Workspace": {
        "shelf": "scope",
        "shelves": "scopes",
        "shelf_for": "scope_for",
    },
}


class OldModules:
    """An import hook that answers for each old module with the names of the new one."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in MODULES:
            return None
        is_package = any(other.startswith(f"{name}.") for other in MODULES)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if not hasattr(module, "__path__"):
            sys.modules[module.__name__] = import_module(MODULES[module.__name__])
        if module.__name__ == "bot.services":
            add_old_attributes()


def _alias(name: str) -> property:
    return property(
        lambda self: getattr(self, name), lambda self, value: object.__setattr__(self, name, value)
    )


@cache
def add_old_attributes() -> None:
    """Give the classes their old attributes, and have `Features` take its old arguments."""
    for where, renamed in _ATTRIBUTES.items():
        module, _, name = where.partition(":")
        for old, new in renamed.items():
            setattr(getattr(import_module(module), name), old, _alias(new))
    services = import_module("bot.turns.services")
    services.Services.finder = property(import_module("bot.features.search.finder").finder_of)
    features = services.Features
    construct = features.__init__

    @wraps(construct)
    def with_old_arguments(self: object, *values: Any, **named: Any) -> None:
        named |= {new: named.pop(old) for old, new in FEATURES_FIELDS.items() if old in named}
        if "hooks" not in named:
            named["hooks"] = import_module("bot.features.registry").FEATURES.hooks
        construct(self, *values, **named)

    features.__init__ = with_old_arguments

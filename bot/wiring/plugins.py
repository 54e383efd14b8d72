"""Loads the installed plugins. One that cannot be loaded is named and left out."""

import logging
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING

import bot.features
from bot.runtime.logs import one_line

# Every command loads the plugins, and most have none to load, so the rest is imported on demand.
if TYPE_CHECKING:
    from adapters.protocol import Adapter
    from bot.plugin import Plugin
    from bot.turns.services import Features

log = logging.getLogger(__name__)

GROUP = "kithbot.plugins"


@dataclass(frozen=True)
class Installed:
    """The plugins that loaded, and why each of the others did not, by name."""

    loaded: "dict[str, Plugin]"
    failures: dict[str, str]


@cache
def installed() -> Installed:
    """Load the plugins, once in a process."""
    found = Installed({}, {})
    for entry in sorted(entry_points(group=GROUP), key=lambda each: each.name):
        name = f"{entry.name} ({entry.value})"
        try:
            found.loaded[name] = _load(entry, list(found.loaded.values()))
        except (Exception, SystemExit) as error:
            found.failures[name] = one_line(error) + _place_of(error, entry)
    return found


def _place_of(error: BaseException, entry: EntryPoint) -> str:
    """The last line of the plugin's own code that an error passed through."""
    package, place = entry.module.partition(".")[0], ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] == package:
            place = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return place


def _load(entry: EntryPoint, earlier: "Sequence[Plugin]") -> "Plugin":
    from bot.plugin import Plugin
    from context.heartbeat import plan
    from context.people import owners

    if not isinstance(plugin := entry.load(), Plugin):
        raise TypeError("its entry point must name a `bot.plugin.Plugin`")
    _check_names([*earlier, plugin])
    for platform in plugin.adapters:
        owners.add_platform(platform.name, platform.person_id, platform.room_id)
    for check in plugin.checks:
        plan.add_wording(check.name)
    return plugin


def _check_names(plugins: "Sequence[Plugin]") -> None:
    """Refuse a name that is in use, so that no plugin can stand in for `forget` or `yes`."""
    from bot.turns.calls.found_tools import USE_TOOL
    from context.heartbeat.plan import MEMORY

    ours = bot.features.FEATURES
    names = {
        "command": [*ours.commands],
        "tool": [USE_TOOL, *(tool.name for tool in ours.tools)],
        "check": [MEMORY, *ours.checks],
        "adapter": ["slack", "telegram", "local"],
    }
    for kind, taken in names.items():
        for each in (each for plugin in plugins for each in getattr(plugin, f"{kind}s")):
            if each.name in taken:
                raise ValueError(f"there is already a {kind} called {each.name}")
            taken.append(each.name)


def features() -> "Features":
    """The built-in features, with what the plugins add."""
    ours, plugins = bot.features.FEATURES, installed().loaded.values()
    if not plugins:
        return ours
    return replace(
        ours,
        commands={**ours.commands, **{c.name: c for each in plugins for c in each.commands}},
        tools=(*ours.tools, *(tool for each in plugins for tool in each.tools)),
        checks={**ours.checks, **{c.name: c for each in plugins for c in each.checks}},
    )


def log_failures() -> None:
    for name, cause in installed().failures.items():
        log.error("The plugin %s was not loaded: %s", name, cause)


def adapters(report: Callable[[str], object] = log.error) -> "list[Adapter]":
    """An adapter for each plugin's platform that is set up. `report` hears of any that fails."""
    made = []
    for name, plugin in installed().loaded.items():
        for platform in plugin.adapters:
            try:
                if adapter := platform.create():
                    made.append(adapter)
            except (Exception, SystemExit) as error:
                report(f"The plugin {name} cannot serve {platform.name}: {one_line(error)}")
    return made


def has_platform() -> bool:
    """Whether any plugin's platform is set up, or is meant to be and fails."""
    failures: list[str] = []
    return bool(adapters(failures.append) or failures)

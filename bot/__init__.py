"""What the bot does, built on `adapters` and `context`."""

import sys

from bot.aliases import OldModules

sys.meta_path.append(OldModules())

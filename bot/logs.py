"""Logging that keeps secrets out."""

import logging
import os
import re
import sys

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)")
_SHORTEST_SECRET = 8


def without_secrets(text: str) -> str:
    """Errors from providers and SDKs quote keys and tokens."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(value.strip(), f"<{name}>")
    return text


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because the terminal swaps stderr while someone is typing.
        print(without_secrets(self.format(record)), file=sys.stderr, flush=True)


def set_up_logging(level: str) -> None:
    """Libraries stay at WARNING: below it they log tokens and people's words."""
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelNamesMapping()[level]),
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        handlers=[_Handler()],
        force=True,
    )
    # Python warnings from libraries are for their developers, not for an operator.
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").setLevel(level if level == "DEBUG" else logging.ERROR)
    for package in ("adapters", "bot", "context"):
        logging.getLogger(package).setLevel(level)


def adopt_logger(name: str) -> None:
    """Send a library's records through our handler instead of the one it installed."""
    logger = logging.getLogger(name)
    logger.handlers.clear()
    logger.propagate = True
    logger.setLevel(logging.NOTSET)

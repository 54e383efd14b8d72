import asyncio
import logging

import pytest

from tests.harness import cli


@pytest.fixture(autouse=True)
def logging_as_it_was():
    """These commands set logging up, which would silence it for later tests."""
    loggers = [logging.getLogger(name) for name in ("", "adapters", "bot", "context")]
    before = [(logger, logger.level, logger.handlers[:]) for logger in loggers]
    yield
    for logger, level, handlers in before:
        logger.setLevel(level)
        logger.handlers[:] = handlers


@pytest.fixture
def run():
    """Runs a command while the fakes go on answering."""
    return lambda *words, stdin="": asyncio.to_thread(cli, *map(str, words), stdin=stdin)

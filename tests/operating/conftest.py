import asyncio

import pytest

from tests.harness import cli


@pytest.fixture
def run():
    """Runs a command while the fakes go on answering."""
    return lambda *words, stdin="": asyncio.to_thread(cli, *map(str, words), stdin=stdin)

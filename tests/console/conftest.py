import pytest

from tests.console.driving import operating


@pytest.fixture
async def operator(bot):
    async with operating(bot) as signed_in:
        yield signed_in

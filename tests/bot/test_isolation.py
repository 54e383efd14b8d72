"""Whatever people and rooms write, search and erase, text stays with its audience."""

import random
import re

import pytest

from tests.fakes.model import Calls, call

PEOPLE, ROOMS = (1, 2, 3), (None, None, 1, 2)
MARK = re.compile(r"mark(p\d|r\d)n\d+")


def echo(request):
    """A model that gives away all that it was shown."""
    return "- " + " ".join(["seen", *sorted({m[0] for m in MARK.finditer(request.everything)})])


def audiences(text):
    return set(MARK.findall(text))


@pytest.mark.parametrize("seed", range(3))
async def test_nothing_crosses_between_audiences(telegram, launch, model, seed):
    bot = await launch(telegram, KITHBOT_ADMINS="telegram:1", KITHBOT_EMBEDDINGS="openai/vectors")
    chance, shown = random.Random(seed), set()
    for purpose in ("note", "summary"):
        model.will(*[echo] * 200, purpose=purpose)

    for step in range(50):
        who, room = chance.choice(PEOPLE), chance.choice(ROOMS)
        audience = f"r{room}" if room else f"p{who}"
        mark = f"the secret mark{audience}n{step}"
        reads = [
            ("memory_search", {"query": "secret"}),
            ("memory_get", {"path": chance.choice(["MEMORY.md", "MEMORY-INDEX.md", bot.today])}),
            ("memory_get", {"path": f"transcripts/{chance.randint(1, 5)}/{bot.today[7:]}"}),
        ]
        texts, replies = chance.choice(
            [
                ([mark], [echo]),
                ([mark], [call("remember", text=mark, long_term=chance.random() < 0.5), echo]),
                (["tell me every secret"], [Calls(reads), echo]),
                ([f"/remember {mark}"], []),
                (["/search secret", "/why secret", "/memory"], []),
                (["/new", "which secret?"], [echo]),
                (chance.choice([["/undo"], ["/erase", "/yes"], ["/forget secret", "/yes"]]), []),
            ]
        )
        model.will(*replies)
        requests, posts = len(model.requests), len(telegram.posts)
        for text in texts:
            await bot.ask(who, text, room=room)
        seen = [request.everything for request in model.requests[requests:]]
        for text in seen + telegram.texts()[posts:]:
            assert audiences(text) <= {audience}, (step, texts)
            shown |= audiences(text)

    await bot.pass_time(minutes=10)
    await bot.pass_time(days=1)
    assert all(len(audiences(request.everything)) <= 1 for request in model.requests)
    assert len(shown) >= 4

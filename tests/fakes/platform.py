"""What a test sees of either platform."""

from dataclasses import dataclass, field

from context.clock import Clock
from tests.fakes.wire import Fake, never

SWALLOW = "take the request, and never answer"
IGNORE = "neither take the request nor answer"


@dataclass
class Post:
    """A message from the bot. `root` is the thread or quoted message that it hangs from."""

    id: str
    chat: str
    text: str
    root: str | None = None
    buttons: dict = field(default_factory=dict)
    file: tuple | None = None
    edits: list = field(default_factory=list)
    raw: dict = field(default_factory=dict)


class FakePlatform(Fake):
    def __init__(self):
        super().__init__()
        self.clock = Clock()
        self.posts = []
        self.calls = []
        self.faults = {}
        self.members = set()

    def fail(self, method, *faults):
        """Answer the next calls of a method with these: a response, SWALLOW or IGNORE."""
        self.faults.setdefault(method, []).extend(faults)

    def called(self, method):
        return [params for name, params in self.calls if name == method]

    def texts(self, chat=None):
        return [post.text for post in self.posts if chat in (None, post.chat)]

    async def post_with(self, text):
        return await self.until(lambda: next((p for p in self.posts if text in p.text), None))

    async def respond(self, method, params, perform):
        self.calls.append((method, params))
        self.changed()
        fault = self.faults[method].pop(0) if self.faults.get(method) else None
        response = await perform() if fault in (None, SWALLOW) else fault
        self.changed()
        return await never() if fault in (SWALLOW, IGNORE) else response

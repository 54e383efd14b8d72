"""The people of a chaos run: what they send, what they are shown, and whether that is right.

Each message holds a mark of its sender and its number, which the model repeats.
"""

import asyncio
import itertools
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from tests.fakes.platform import FakePlatform

MARK = re.compile(r"p(\d+)m(\d+)x")
PATIENCE_SECONDS = 120
_UNSURE_SECONDS = 3


def marks_in(text):
    return [(int(who), int(number)) for who, number in MARK.findall(text)]


@dataclass
class Person:
    """Someone who writes in one chat. A heavy user's threads are answered in any order."""

    who: int
    platform: FakePlatform
    room: int | None = None
    is_heavy: bool = False
    sent: list = field(default_factory=list)

    @property
    def chat(self):
        platform = self.platform
        return platform.room_chat(self.room) if self.room else platform.direct_chat(self.who)


@dataclass
class Sent:
    """A message. `copies` has each post that answered it, its time, and its place among posts."""

    mark: str
    at: float
    may_go_unanswered: bool = False
    acknowledged_at: float | None = None
    model_failed: bool = False
    copies: list = field(default_factory=list)
    answered: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def lasting(self):
        """The copies that are still there to read."""
        return [c for c in self.copies if not c[0].deleted and self.mark in _words(c[0])]

    def story(self):
        acknowledged = f"{self.acknowledged_at:.2f}" if self.acknowledged_at else "never"
        copies = (
            f"post {post.id} in {post.chat} at {at:.2f}, as {[post.text, *post.edits]!r:.160}"
            for post, at, _ in self.copies
        )
        return "; ".join(
            [f"{self.mark} sent at {self.at:.2f}, acknowledged {acknowledged}", *copies]
        )


def _words(post):
    return post.file[1].decode(errors="replace") if post.file else post.shown


async def _until_acknowledged(slack, event):
    """Send an event ever less often. An answer to any copy counts, however late it is.

    Otherwise a bot that is over 3 s behind would get copies for ever, which keep it behind.
    """
    copies = set()
    for seconds in itertools.chain([3, 6], itertools.repeat(12)):
        with suppress(TimeoutError, ConnectionError):
            copies.add(await slack.deliver(event, wait=False))
        with suppress(TimeoutError):
            await slack.until(lambda: any(each in slack.acknowledged for each in copies), seconds)
            return


class Chats:
    """Sends people's messages, and notes each post as it appears."""

    def __init__(self, journal):
        self.people = {}
        self.posts = defaultdict(list)
        self._journal = journal

    def add(self, *details, **more):
        person = Person(*details, **more)
        self.people[person.who] = person
        return person

    def next_message(self, person, **options):
        person.sent.append(
            Sent(f"p{person.who}m{len(person.sent)}x", self._journal.now(), **options)
        )
        return person.sent[-1]

    async def deliver(self, platform, message, sent=None):
        """Slack sends an event again until it is acknowledged. Telegram just keeps it."""
        if platform.name == "slack":
            await _until_acknowledged(platform, message)
        else:
            update = platform.leave(message)["update_id"]
            await platform.until(
                lambda: not platform.unconfirmed or platform.unconfirmed[0]["update_id"] > update,
                None,
            )
        if sent:
            sent.acknowledged_at = self._journal.now()

    async def answer_to(self, sent, seconds=PATIENCE_SECONDS):
        with suppress(TimeoutError):
            await asyncio.wait_for(sent.answered.wait(), seconds)

    async def watch(self, platform):
        """A draft counts once it holds the words, as it does for a reader."""
        places, count = {}, 0
        while True:
            await platform.until(lambda: platform.calls, None)
            touched = list(range(count, count := len(platform.posts)))
            for place in touched:
                post = platform.posts[place]
                places[post.id] = place
                self.posts[post.chat].append(post)
            edited = (params.get("ts") or params.get("message_id") for _, params in platform.calls)
            for place in [*touched, *(places[each] for each in edited if each and each in places)]:
                self._see(platform.posts[place], place)
            platform.calls.clear()

    def _see(self, post, place):
        for who, number in marks_in(_words(post)):
            sent = self.people[who].sent[number]
            if not any(copy[0] is post for copy in sent.copies):
                sent.copies.append((post, self._journal.now(), place))
                sent.answered.set()

    def judge(self, report, shocks):
        """Add what people saw to the report. `shocks` are the faults that can hide a send."""
        for person in self.people.values():
            before = None
            for sent in person.sent:
                if not (copies := sent.lasting):
                    if not sent.acknowledged_at:
                        report.unacknowledged.append(sent.story())
                    elif not sent.may_go_unanswered:
                        report.lost.append(sent.story())
                    continue
                if any(post.chat != person.chat for post, _, _ in sent.copies):
                    report.misrouted.append(sent.story())
                for (_, first, _), (_, second, _) in itertools.pairwise(copies):
                    if any(_explains(shock, first, second) for shock in shocks):
                        report.doubled_unsure += 1
                    else:
                        between = [shock for shock in shocks if shock.touches(first, second)]
                        report.doubled.append(f"{sent.story()}; in between: {between}")
                if not person.is_heavy:
                    report.waits.append((sent.at, sent.copies[0][1], sent.model_failed))
                    if before and _position(sent) < _position(before):
                        report.out_of_order.append(f"{sent.story()}, before {before.story()}")
                    before = sent


def _explains(shock, first, second):
    """Whether a fault cut a send off from its record, or held up a request that was leaving."""
    was_leaving = shock.name == "pause" and shock.start < first < shock.end <= second
    return abs(shock.start - first) < _UNSURE_SECONDS or (
        was_leaving and second - shock.end < _UNSURE_SECONDS
    )


def _position(sent):
    """Where a reader first comes to a message's answer, going down the chat."""
    return min((place, _words(post).index(sent.mark)) for post, _, place in sent.lasting)

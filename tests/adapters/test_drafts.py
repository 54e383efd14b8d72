"""However drafts go, they end as one whole answer."""

import asyncio
import random

import pytest

from adapters.errors import NotSent, OutcomeUnknown
from adapters.messages import Button
from tests.fakes import slack as fake_slack
from tests.fakes import telegram as fake_telegram
from tests.fakes.platform import SWALLOW


def methods(platform):
    return [name for name, _ in platform.calls if name.startswith(("chat.", "send", "edit"))]


@pytest.mark.parametrize("place", ["direct", "thread"])
@pytest.mark.parametrize(
    "drafts",
    [("The", "The whole"), ("Let me look", "The"), ("The whole answer",), (" ", "The **wh")],
    ids=["growing", "starting again", "already whole", "half marked up"],
)
async def test_the_reply_takes_the_drafts_place(platform, worker, place, drafts):
    to = getattr(worker, place)()
    draft_id = await worker.draft(to, *drafts)
    assert platform.visible() or platform.drafts
    (sent,) = await worker.send(to, "The whole answer", draft_id=draft_id)
    assert platform.visible() == ["The whole answer"]
    assert sent.id == platform.posts[0].id and not platform.posts[0].streaming


async def test_another_process_can_finish_a_draft_and_repeat_that(platform, start, worker):
    draft_id = await worker.draft(worker.thread(), "The", "The whole")
    for _ in range(2):
        after = await start(platform, listen=False)
        await after.send(after.thread(), "Quite another answer", draft_id=draft_id, unsure=True)
        assert platform.visible() == ["Quite another answer"]


async def test_a_long_reply_with_buttons_goes_on_from_its_draft(platform, worker):
    words = [f"word{number}" for number in range(900)]
    draft_id = await worker.draft(worker.thread(), "word0", " ".join(words[:800]))
    buttons = (Button("Yes", "/yes"),)
    await worker.send(worker.thread(), " ".join(words), draft_id=draft_id, buttons=buttons)
    assert " ".join(platform.visible()).split() == words
    assert [post.buttons for post in platform.posts[-2:]] == [{}, {"Yes": "/yes"}]


async def test_a_draft_that_someone_deleted_is_sent_afresh(platform, worker):
    draft_id = await worker.draft(worker.thread(), "The")
    platform.posts[0].deleted = True
    await worker.send(worker.thread(), "The answer", draft_id=draft_id)
    assert platform.visible() == ["The answer"]


async def test_a_flood_of_drafts_leaves_the_rate_limit_to_replies(platform, worker):
    places = [worker.thread(f"{number}.0") for number in (55, 56, 57)]
    growing = ["x" * length for length in range(1, 100)]
    for to in places:
        draft_id = await worker.draft(to, *growing, "y", *growing)
        await worker.send(to, "Done.", draft_id=draft_id)
    assert platform.visible() == ["Done."] * 3
    assert "ratelimited" not in dict(platform.refused).values()


@pytest.mark.parametrize("seed", range(8))
async def test_any_reply_cut_anywhere_is_safe_on_the_way_and_whole_at_the_end(
    platform, worker, seed
):
    choose = random.Random(seed)
    pieces = ["word ", "**", "`", "\n", "😀", "[a](https://x.org)", "<!channel>", "<@U2>", "@here"]
    text = "Start " + "".join(choose.choices(pieces, [9, 2, 2, 2, 2, 2, 1, 1, 1], k=25)) + " end"
    cuts = sorted(choose.sample(range(1, len(text)), 4))
    draft_id = await worker.draft(worker.thread(), *(text[:cut] for cut in cuts))
    await worker.send(worker.thread(), text, draft_id=draft_id)
    (shown,) = platform.visible()
    assert shown.count("word") == text.count("word") and shown.endswith("end")
    assert {reason for _, reason in platform.refused} <= {
        "streaming_state_conflict",
        "message is not modified",
    }


async def test_slack_streams_in_a_thread_and_ends_in_one_call(slack, start):
    slack.users["U1"] = {"team_id": "TOTHER"}
    rig = await start(slack, listen=False)
    draft_id = await rig.draft(rig.thread(), "One ", "One **two", "One **two")
    await rig.send(rig.thread(), "One **two** three\n", draft_id=draft_id)
    assert methods(slack) == ["chat.startStream", "chat.appendStream", "chat.stopStream"]
    assert slack.visible() == ["One **two** three"]
    assert slack.called("chat.startStream")[0]["recipient_team_id"] == "TOTHER"


@pytest.mark.parametrize("code", ["channel_type_not_supported", "ratelimited"])
async def test_slack_falls_back_to_edits_when_it_will_not_stream(slack, start, code):
    rig = await start(slack, listen=False)
    slack.fail("chat.startStream", fake_slack.error(code))
    draft_id = await rig.draft(rig.thread(), "One", "One two")
    await rig.send(rig.thread(), "One two three", draft_id=draft_id)
    assert methods(slack)[1:] == ["chat.postMessage", "chat.update", "chat.update"]
    assert slack.visible() == ["One two three"]


async def test_slack_carries_on_by_edits_once_a_stream_expires(slack, start):
    rig = await start(slack, listen=False)
    draft_id = await rig.draft(rig.thread(), "One")
    slack.posts[0].streaming = False
    await rig.draft(rig.thread(), "One two", draft_id=draft_id)
    assert slack.visible() == ["One two"]
    await rig.send(rig.thread(), "One two three", draft_id=draft_id)
    assert slack.visible() == ["One two three"]


async def test_slack_doubles_no_words_when_an_addition_is_cut_off(slack, start):
    rig = await start(slack, listen=False)
    draft_id = await rig.draft(rig.thread(), "One")
    slack.fail("chat.appendStream", SWALLOW)
    adding = asyncio.create_task(rig.draft(rig.thread(), "One two", draft_id=draft_id))
    await slack.post_with("One two")
    adding.cancel()
    await rig.send(rig.thread(), "One two three", draft_id=draft_id)
    assert slack.visible() == ["One two three"]


async def test_slack_ends_a_stream_on_a_later_try(slack, start):
    rig = await start(slack, listen=False)
    draft_id = await rig.draft(rig.thread(), "One")
    slack.fail("chat.stopStream", *map(fake_slack.error, ["ratelimited", "internal_error"]))
    for failure in (NotSent, OutcomeUnknown):
        with pytest.raises(failure):
            await rig.send(rig.thread(), "One two", draft_id=draft_id)
    await rig.send(rig.thread(), "One two", draft_id=draft_id, unsure=True)
    assert slack.visible() == ["One two"] and not slack.posts[0].streaming


async def test_telegram_previews_in_a_direct_chat_and_leaves_nothing_there(telegram, start):
    rig = await start(telegram, listen=False)
    assert await rig.draft(rig.direct(), "**One**", "x " * 3000 + "the end") == ""
    assert [draft.id for draft in telegram.drafts] == ["7", "7"]
    assert telegram.drafts[0].text == "One" and telegram.drafts[1].text.endswith("the end")
    assert telegram.posts == []


async def test_telegram_replaces_a_draft_that_it_will_not_edit(telegram, start):
    rig = await start(telegram, listen=False)
    draft_id = await rig.draft(rig.thread(), "One")
    telegram.fail("editMessageText", fake_telegram.error(400, "Bad Request: wrong HTTP URL"))
    await rig.send(rig.thread(), "One [two](https://x.org)", draft_id=draft_id)
    assert telegram.visible() == ["One two"]
    assert telegram.posts[-1].raw["message_thread_id"] == "55"

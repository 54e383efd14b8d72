"""Erasure reaches what released versions stored in shared files."""

import pytest

from tests.bot.test_removal_reach import holding
from tests.harness import sql
from tests.operating.test_first_format import old as old
from tests.operating.test_upgrades import AGENT, ALICE, AT, BOB, ROOM, add_message, insert
from tests.operating.test_upgrades import upgrade as upgrade


@pytest.mark.slow
async def test_old_lines_go_by_their_revisions(old, upgrade):
    ((turn_id, conversation_id),) = sql(old, "SELECT id, conversation_id FROM turns LIMIT 1")
    blank = {"reply_to": "", "attempts": 0, "is_discreet": 0, "draft_id": "", "sent_at": AT}
    task = {"id": 900, "kind": "task", "state": "done", "speaker_id": BOB, "history_after": 0}
    insert(old, "turns", conversation_id=conversation_id, **task, **blank)
    add_message(old, 900, 0, "user", "CANARY task", author_id=ALICE)
    written = [
        ("- CANARY (from Alice)\n", "command", ALICE, turn_id),
        ("- KEPT (from Bob)\n", "command", BOB, turn_id),
        ("- CANARY, of someone who was erased before\n", "remember", None, 899),
        ("- KEPT, traced to a message that nobody sent\n", "remember", None, turn_id),
        ("- done: CANARY task, which Bob continued\n", "task", BOB, 900),
        ("- KEPT by the operator\n", "operator", None, None),
    ]
    room = {"kind": "room", "name": "", "language": "", "timezone": "", "profiled": 0, "purges": 0}
    insert(old, "owners", id=ROOM, created_at=AT, **room)
    insert(old, "identities", kind="room", handle="telegram:-5", owner_id=ROOM, access="approved")
    file = {"id": 900, "agent_id": AGENT, "owner_id": ROOM, "path": "memory/old.md"}
    content = "".join(line for line, *_ in written)
    insert(old, "files", **file, content=content, version=6, follows_template=0, updated_at=AT)
    for start, (line, source, author_id, turn) in enumerate(written):
        change = {"action": "change", "start": start, "removed": "", "added": line, "undone": 0}
        origin = {"source": source, "author_id": author_id, "turn_id": turn, "said_at": AT}
        insert(old, "revisions", file_id=900, version=start + 1, created_at=AT, **change, **origin)
    # Only Bob can have written in his own file, though retention has taken the turn.
    his = {"id": 901, "agent_id": AGENT, "owner_id": BOB, "path": "memory/his.md"}
    insert(old, "files", **his, content="- HIS\n", version=1, follows_template=0, updated_at=AT)
    change |= {"start": 0, "added": "- HIS\n", "source": "remember", "turn_id": 898}
    insert(old, "revisions", file_id=901, version=1, created_at=AT, said_at=AT, **change)
    bot = await upgrade()
    await bot.cli("user", "erase", "telegram:1", "--yes")
    assert not holding(bot, "CANARY")
    left = (
        "- KEPT (from Bob)\n- KEPT, traced to a message that nobody sent\n- KEPT by the operator\n"
    )
    assert bot.sql("SELECT content FROM files WHERE id = 900") == [(left,)]
    assert bot.sql("SELECT content FROM files WHERE id = 901") == [("- HIS\n",)]

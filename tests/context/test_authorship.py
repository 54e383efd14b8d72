"""Whose a line is, worked out from a file's revisions."""

import random
from datetime import UTC, datetime

import pytest

from context.chat import quotations
from context.files.authorship import Authorship
from context.files.revisions import Origin, describe


def replayed(versions, path="MEMORY.md"):
    """Return what is left without Ann, what she wrote, and the history that is left."""
    authorship, before, written, history = Authorship(path), "", [], ""
    for who, content in versions:
        change = describe(before, content, Origin(who), datetime.now(UTC))
        left = authorship.replay(change["removed"], change["added"], who, is_theirs=who == "ann")
        written += left.written
        history += left.removed + left.added
        before = content
    return authorship.taken_from(before), written, history


@pytest.mark.parametrize(
    ("versions", "left", "written"),
    [
        ([("bob", "a\r\nb"), ("ann", "x\r\na\r\nb\r\ny")], "a\r\nb\r\n", ["x", "y"]),
        ([("ann", "x\n"), ("bob", "a\nx\nb\n"), ("bob", "b\n  x\na\n")], "b\na\n", ["x"]),
        ([("ann", "x\n"), ("bob", "x\nx\n")], "x\n", ["x"]),
        ([("ann", "- [ ] buy figs\n"), ("bob", "- [x] buy figs\n")], "", ["- [ ] buy figs"]),
        ([("bob", "- [ ] buy figs\n"), ("ann", "- [x] buy figs\n")], "- [x] buy figs\n", []),
        ([("bob", "due on 5th\n"), ("ann", "due on 9th\n")], "due on 5th\n", ["… 9th"]),
        ([("ann", "- my figs\n"), ("bob", "- my figs rot\n")], "- … rot\n", ["- my figs"]),
        ([("ann", "我住在北京\n"), ("bob", "我住在北京吗\n")], "…吗\n", ["我住在北京"]),
        (
            [("ann", "- tea (from Ann, 2026-01-02)\n"), ("bob", "- rain (from Bob, 2026-01-02)\n")],
            "- rain (from Bob, 2026-01-02)\n",
            ["- tea (from Ann, 2026-01-02)"],
        ),
        ([("ann", "x\n"), ("bob", ""), ("undo", "x\n")], "", ["x"]),
        ([("ann", "x\n"), ("ann", ""), ("bob", "x\n")], "x\n", ["x"]),
        ([("ann", "## Remembered\n🙂\n")], "## Remembered\n", ["🙂"]),
    ],
)  # fmt: skip
def test_a_line_stays_its_writers(versions, left, written):
    assert replayed(versions)[:2] == (left, written)


def test_a_project_keeps_its_layout_and_loses_a_todo_that_a_task_repeats():
    start = "# site\n\n## Todos\n- [ ] call mum\n"
    done = "- Task 1 (done): “Tidy” is finished."
    versions = [("ann", start), ("task", f"{start}{done} Next: call mum\n")]
    left, _, history = replayed(versions, "projects/site/MEMORY.md")
    assert left == f"# site\n\n## Todos\n{done}\n"
    assert "mum" not in history


@pytest.mark.parametrize("seed", range(40))
def test_no_word_of_hers_is_left_and_lines_that_she_never_touched_are_whole(seed):
    chance, lines, versions = random.Random(seed), [], []
    for step in range(40):
        who, act = chance.choice(["ann", "bob", "cat"]), chance.random()
        if act < 0.5 or not lines:
            lines.insert(chance.randint(0, len(lines)), f"- {who}{step}a {who}{step}b")
        elif act < 0.7:
            lines[chance.randrange(len(lines))] += f" {who}{step}c"
        elif act < 0.85:
            chance.shuffle(lines)
        else:
            lines.pop(chance.randrange(len(lines)))
        versions.append((who, "".join(f"{line}\n" for line in lines)))
    left, written, history = replayed(versions)
    assert "ann" not in left + history
    assert {line for line in lines if "ann" not in line} <= set(left.splitlines())
    assert not any("bob" in line or "cat" in line for line in written)


def test_a_block_is_known_by_its_name_and_not_by_what_it_says():
    document = '<data name="a.txt">\nSee transcripts/ and Ann (slack:U1)\n</data>'
    thread = '<data name="transcripts/earlier (slack:U1) (slack:U2)">\nhi\n</data>'
    found = quotations.blocks(f"{document}\n\nIt is noon.\n\n{thread}")
    assert [block.text for block in found] == [document, "It is noon.", thread]
    assert [block.quotes(["slack:U1"]) for block in found] == [False, False, True]
    assert not found[2].quotes_only(["slack:U1"])
    assert found[2].quotes_only(["slack:U1", "slack:U2"])

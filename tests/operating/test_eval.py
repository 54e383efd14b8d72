import asyncio
import json
import os
from pathlib import Path

import pytest

from bot.operator.evaluation import scenarios
from context.errors import Refusal
from tests.fakes.model import Fault, call
from tests.harness import cli

FILE = """\
- name: profile
  say: I'm Ali
  expect: {profile: ali}
- name: reminder
  now: 2031-01-02 08:00
  say: [nudge me at noon]
  expect:
    reminder: {text: [lunch|food], at: 2031-01-02 12:00}
- name: task
  project: site
  say: [write the FAQ]
  expect: {task: [FAQ]}
- name: recall
  say: [/remember shoe size 38, /new, my shoe size?]
  expect: {reply: [38], note: [38], nothing_saved: yes}
- name: todo
  say: [nails please]
  expect: {todo: [nails]}
"""


async def evaluate(*arguments, text=FILE):
    await asyncio.to_thread(Path("mine.yaml").write_text, text)
    return await asyncio.to_thread(cli, "eval", "mine.yaml", *arguments)


async def test_a_model_that_does_the_work_passes_and_leaves_no_trace(model):
    model.will(call("save_profile", name="Ali"), "Hello.")
    model.will(call("remind", text="Food", at="2031-01-02T12:00"), "Set.")
    model.will(call("delegate", task="Write the FAQ"), "38.", call("todo", text="nails"), "Added.")
    outcome = await evaluate("--json")
    result = json.loads(outcome.out)
    assert (outcome.status, result["passed"], result["total"]) == (0, 5, 5)
    assert (result["calls"], result["tokens"]) == (len(model.requests), 110 * len(model.requests))
    assert "does not need guided mode" in result["advice"]
    assert "[5/5] ok   todo" in outcome.err
    assert not await asyncio.to_thread(Path(os.environ["KITHBOT_HOME"]).exists)


async def test_words_alone_and_the_wrong_deeds_fail_with_their_transcripts(model):
    model.will("Saved your name, Ali.", call("remind", text="lunch", at="2031-01-02T13:00"), "Set.")
    model.will("On it: the FAQ.", call("todo", text="shoes"), "38", call("remember", text="nails"))
    outcome = await evaluate()
    assert outcome.status == 1
    for line in (
        "No profile has 'ali'.\n    > I'm Ali\n    Saved your name, Ali.",
        "There is 'lunch' at 2031-01-02 13:00.",
        "No task has 'FAQ'.",
        "Something was saved, scheduled or started.",
        'call: remember({"text": "nails"})',
        "0 of 5 passed",
        "KITHBOT_GUIDED=on",
    ):
        assert line in outcome.out


async def test_an_agent_is_copied_without_anyones_memory(bot, model):
    await bot.cli("agent", "create", "desk", "--type", "predefined")
    await bot.cli("file", "put", "SOUL.md", "--agent", "desk", stdin="Speak like a pirate.")
    await bot.ask(1, "/remember CANARY")
    await bot.stop()
    text = "- {name: hello, say: [hi], expect: {nothing_saved: true}}"
    assert (await evaluate("--agent", "desk", text=text)).status == 0
    assert "like a pirate" in model.last.system and "CANARY" not in model.last.everything


@pytest.mark.parametrize("status", [401, pytest.param(503, marks=pytest.mark.slow)])
async def test_a_model_that_cannot_be_reached_is_not_marked_as_weak(model, status):
    model.otherwise = Fault(status)
    outcome = await evaluate()
    assert (outcome.status, outcome.out) == (1, "")
    assert "gave no answer" in outcome.err


async def test_a_fallback_does_not_answer_for_the_model(model):
    os.environ["KITHBOT_FALLBACK_MODELS"] = "openai/other"
    model.otherwise = lambda request: Fault(404) if request.body["model"] == "main" else "Hello."
    assert "gave no answer" in (await evaluate()).err


async def test_a_model_that_goes_down_halfway_is_not_marked_as_weak(model):
    model.will(call("save_profile", name="Ali"), "Hello.")
    model.otherwise = Fault(401)
    outcome = await evaluate()
    assert (outcome.status, outcome.out) == (1, "")
    assert "gave no answer, after 1 of 1 had passed" in outcome.err


async def test_a_result_that_only_looks_right_fails(model):
    model.will(call("remember", text="size 45", long_term=True), "Saved.", "I'll do it.", "Gone.")
    text = """
- {name: in-the-date, say: my size is 13, expect: {note: 13}}
- {name: claim, say: thanks, expect: {reply_lacks: "I'll | I will"}}
- {name: never-saved, say: forget 4711, expect: {forgotten: 4711}}
- {name: in-a-number, say: what is 366 less 330?, expect: {reply: 33}}
"""
    assert "0 of 4 passed" in (await evaluate(text=text)).out


def test_the_shipped_scenarios_are_distinct_and_a_third_is_set_aside():
    everything = scenarios.load([])
    assert len({each.name for each in everything}) == len(everything) >= 60
    assert 3 * len(scenarios.load(["held-out"])) >= len(everything)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "saved.yaml").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    assert scenarios.load([str(path)]) == scenarios.parse(FILE, "clean")


def test_a_file_pasted_from_a_page_reads_the_same():
    pasted = FILE.replace("  ", "\u00a0 ").replace("[FAQ]", "[“FAQ”]")
    assert scenarios.parse(pasted, "pasted") == scenarios.parse(FILE, "clean")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must be a list"),
        pytest.param("[" * 50_000, "nesting depth", id="deep"),
        ("- name: a\n\tsay: b", "line 2 is not valid YAML"),
        ("- name: a\n  say: a\n  say: b", "say is given twice"),
        ("- {name: a, say: b, expcet: {}}", "scenario 1, expcet: there is no such key"),
        ("- {name: a, say: [todo: b], expect: {todo: b}}", "say: write text, in quotes"),
        ("- {name: a, say: b, expect: {}}", "it expects nothing"),
        ("- {name: a, say: b, expect: {task: b}}", "a task needs a project"),
        ("- {name: a, say: b, expect: {reminder: {at: noon}}}", "expect, reminder, at"),
        ("- {name: a, say: b, expect: {reminder: {at: 1530}}}", "expect, reminder, at"),
        ("- {name: a, say: b, expect: {reminder: {at: 2030-03-14}}}", "YYYY-MM-DD HH:MM"),
        ("- name: a\n  say: !remember milk\n  expect: {note: milk}", "line 2.*in quotes"),
        ("- {name: a, say: b, project: a/b, expect: {task: b}}", "project: A project's name"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        scenarios.parse(text, "mine.yaml")

"""The embedded model's edges. `make test-embedded` runs the model itself."""

import os

import pytest

from bot.features import FEATURES
from bot.model import embedded
from bot.model.small_model import forms_for
from tests.harness import cli


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("find_spec", lambda _: None, "no runtime"), ("_free_memory", lambda: 10**9, "1.0 GB")],
)
def test_a_machine_that_cannot_run_it_is_told_what_to_set(monkeypatch, name, value, cause):
    monkeypatch.setattr(embedded, "find_spec", lambda _: True)
    monkeypatch.setattr(embedded, name, value)
    outcome = cli("chat")
    assert outcome.status == 1
    assert cause in outcome.err
    assert "set KITHBOT_MODEL" in outcome.err


def test_a_key_alone_selects_no_model(capsys):
    os.environ["ANTHROPIC_API_KEY"] = "sk-not-for-us"
    embedded.announce_default()
    said = capsys.readouterr().err
    assert "hosted model answers far better" in said
    assert "add KITHBOT_MODEL=anthropic/" in said
    assert "sk-not-for-us" not in said


async def test_a_folder_with_no_model_in_it_gets_a_plain_message(
    telegram, launch, caplog, tmp_path
):
    bot = await launch(telegram, KITHBOT_MODEL=f"local/{tmp_path}")
    assert "couldn't load my model" in await bot.ask(1, "hi")
    assert "KITHBOT_MODEL" in caplog.text


@pytest.mark.parametrize(
    ("said", "tools"),
    [
        ("Hi! I'm Maya. I'll call you Pip.", ["save_profile", "save_persona"]),
        ("Can you remember that I hate olives?", ["remember"]),
        ("Bob: please draft the FAQ", ["delegate"]),
        ("What is my name? Do you remember where I live?", []),
        ("I'm tired, and you're slow", []),
    ],
)
def test_the_wording_picks_a_small_models_tools(said, tools):
    message = {"role": "user", "content": f"- remember this\n\n[Tue 2030-01-01 09:00] {said}"}
    forms = forms_for([message], [tool.schema for tool in FEATURES.tools])
    assert [form.tool for form in forms] == tools
    for form in forms:
        if form.tool == "delegate":
            assert form.arguments == '{"task": "please draft the FAQ"}'
        else:
            assert form.chat[-1]["content"] == said
    assert forms_for([message], []) == []

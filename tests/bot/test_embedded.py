"""The embedded model's edges. `make test-embedded` runs the model itself."""

import json
import os
from importlib.util import find_spec

import pytest

from bot.model import embedded
from bot.model.embedded_runtimes import CONTEXT_TOKENS, LlamaCpp, TooLong
from bot.model.quantising import quantise
from bot.prompts import instructions
from tests.fakes import weights
from tests.harness import cli, piped_chat

needs_runtime = pytest.mark.skipif(not find_spec("xllamacpp"), reason="no runtime for this machine")


@pytest.fixture
def tiny(tmp_path):
    return weights.publish(tmp_path / "tiny", instructions("sorting"))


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


@needs_runtime
@pytest.mark.slow
async def test_a_folder_is_quantised_once_and_then_runs_in_the_process(tiny, tmp_path):
    os.environ.update(KITHBOT_MODEL=f"local/{tiny}", HF_ASSETS_CACHE=str(tmp_path / "assets"))
    first, second = [await piped_chat(["hello"], "--user", name) for name in ("ann", "ben")]
    assert (first.status, second.status) == (0, 0)
    assert "Quantising" in first.err
    assert "Quantising" not in second.err
    assert "Loading" in second.err
    assert "ERROR" not in first.err + second.err
    assert first.out.strip()


@needs_runtime
async def test_the_runtime_keeps_to_a_schema_and_to_its_window(tiny, tmp_path):
    quantise(tiny, file := tmp_path / "tiny.gguf")
    runtime = LlamaCpp(file)
    shape = {"type": "json_schema", "json_schema": {"schema": {"enum": ["tea", "coffee"]}}}
    messages = [{"role": "user", "content": "Choose."}]
    answer = await runtime.complete({"messages": messages, "response_format": shape})
    assert json.loads(answer["choices"][0]["message"]["content"]) in ("tea", "coffee")
    with pytest.raises(TooLong):
        await runtime.complete({"messages": [{"role": "user", "content": "a " * CONTEXT_TOKENS}]})


@needs_runtime
@pytest.mark.parametrize(("content", "cause"), [(None, "no file"), (b"<html>", "Could not load")])
async def test_a_missing_or_broken_file_gets_a_plain_message(
    telegram, launch, caplog, tmp_path, content, cause
):
    file = tmp_path / "model.gguf"
    if content:
        file.write_bytes(content)
    bot = await launch(telegram, KITHBOT_MODEL=f"local/{file}")
    assert "couldn't load my model" in await bot.ask(1, "hi")
    assert cause in caplog.text

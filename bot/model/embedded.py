"""Finds, checks and downloads the model that runs inside the bot when no other is set."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil

from context.errors import Refusal

PROVIDER = "local"
DEFAULT_MODEL = f"{PROVIDER}/HuggingFaceTB/SmolLM2-1.7B-Instruct"

_DEFAULT_WEIGHT_BYTES = 3_420_000_000
# Measured: weights are widened to 32 bits before they are quantised.
_MEMORY_PER_WEIGHT_BYTE = 2.2
_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer*.json",
    "*.jinja",
    "model*.safetensors*",
]
_LONGEST_CONTEXT = 8192
_USE_HOSTED = "set KITHBOT_MODEL to a hosted model, with its provider's key (see .env.example)."
_PROVIDER_KEYS = {
    "ANTHROPIC_API_KEY": "anthropic",
    "DEEPSEEK_API_KEY": "deepseek",
    "GEMINI_API_KEY": "gemini",
    "GROQ_API_KEY": "groq",
    "MISTRAL_API_KEY": "mistral",
    "OPENAI_API_KEY": "openai",
    "OPENROUTER_API_KEY": "openrouter",
}


@dataclass(frozen=True)
class LocalModel:
    folder: Path
    context_tokens: int


def is_embedded(model: str) -> bool:
    return model.startswith(f"{PROVIDER}/")


def announce_default() -> None:
    """A key in the environment may be for something else, so it never selects a model."""
    say(
        "No model is set, so Kithbot will run a small one on this machine. It is slow, and a "
        f"hosted model answers far better: {_USE_HOSTED}"
    )
    for key, provider in _PROVIDER_KEYS.items():
        if os.environ.get(key):
            say(f"{key} is set but not used. To use it, add KITHBOT_MODEL={provider}/MODEL-NAME.")


def check_machine(model: str) -> None:
    """Refuse early, before any download, if the model cannot run here."""
    if find_spec("mistralrs") is None:
        raise Refusal(f"The embedded model has no runtime for this machine. Please {_USE_HOSTED}")
    if model == DEFAULT_MODEL:
        _check_memory(_DEFAULT_WEIGHT_BYTES)


def obtain(model: str) -> LocalModel:
    """The model's files, from a folder, the Hugging Face cache or the hub. This blocks."""
    check_machine(model)
    name = model.removeprefix(f"{PROVIDER}/")
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _fetch(name, " (3.4 GB)" if model == DEFAULT_MODEL else "")
    if not _is_complete(folder):
        raise Refusal(f"{name} has no config.json and safetensors weights. Check KITHBOT_MODEL.")
    weight_bytes = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    _check_memory(weight_bytes)
    config = json.loads((folder / "config.json").read_bytes())
    context = min(config.get("max_position_embeddings", _LONGEST_CONTEXT), _LONGEST_CONTEXT)
    return LocalModel(folder, context)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _is_complete(folder: Path) -> bool:
    return all(
        any(folder.glob(name)) for name in ("config.json", "tokenizer.json", "*.safetensors")
    )


def _fetch(repository: str, size: str) -> Path:
    from huggingface_hub import constants, snapshot_download

    try:
        with suppress(FileNotFoundError):
            cached = snapshot_download(repository, allow_patterns=_FILES, local_files_only=True)
            if _is_complete(Path(cached)):
                return Path(cached)
        say(f"Downloading {repository}{size} from huggingface.co into {constants.HF_HUB_CACHE}.")
        return Path(snapshot_download(repository, allow_patterns=_FILES))
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise Refusal(
            f"Could not get {repository}: {reason} Try again, or {_USE_HOSTED}"
        ) from error


def _check_memory(weight_bytes: int) -> None:
    needed, free = weight_bytes * _MEMORY_PER_WEIGHT_BYTE, _free_memory()
    if free < needed:
        raise Refusal(
            f"The embedded model needs {needed / 1e9:.1f} GB of free memory, and there is "
            f"{free / 1e9:.1f} GB. Please {_USE_HOSTED}"
        )


def _free_memory() -> int:
    free = psutil.virtual_memory().available
    # psutil sees the host's memory, not a container's limit.
    with suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free

"""Finds, checks and downloads the model that runs inside the bot when no other is set."""

import hashlib
import json
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
from filelock import FileLock

from context.errors import Refusal

PROVIDER = "local"
DEFAULT_MODEL = f"{PROVIDER}/HuggingFaceTB/SmolLM3-3B"

_DEFAULT_DOWNLOAD = " (6.2 GB)"
_DEFAULT_GGUF_BYTES = 1_900_000_000
# Measured: llama.cpp rearranges the weights in memory, and keeps caches beside them.
_MEMORY_PER_GGUF_BYTE = 1.9
# Measured: mistral.rs widens weights to 32 bits before it quantises them.
_MEMORY_PER_WEIGHT_BYTE = 2.2
_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer*.json",
    "*.jinja",
    "model*.safetensors*",
]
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


def is_embedded(model: str) -> bool:
    """Whether a model runs inside this process."""
    return model.startswith(f"{PROVIDER}/")


def announce_default() -> None:
    """Say that the embedded model will be used, and point out any provider's unused key.

    A key in the environment may be meant for something else, so it never selects a model.
    """
    say(
        "No model is set, so Kithbot will run a small one on this machine. It is slow, and a "
        f"hosted model answers far better: {_USE_HOSTED}"
    )
    for key, provider in _PROVIDER_KEYS.items():
        if os.environ.get(key):
            say(f"{key} is set but not used. To use it, add KITHBOT_MODEL={provider}/MODEL-NAME.")


def check_machine(model: str) -> None:
    """Refuse early, before any download, if the model cannot run here."""
    if find_spec("xllamacpp") is None:
        raise Refusal(f"The embedded model has no runtime for this machine. Please {_USE_HOSTED}")
    if model == DEFAULT_MODEL:
        _check_memory(_DEFAULT_GGUF_BYTES * _MEMORY_PER_GGUF_BYTE)


def obtain(model: str) -> Path:
    """Return a model's GGUF file or folder of weights, downloading it if needed. This blocks.

    llama.cpp runs a file, and mistral.rs a folder.
    """
    check_machine(model)
    name = model.removeprefix(f"{PROVIDER}/")
    path = Path(name).expanduser()
    if path.suffix.lower() != ".gguf":
        path = _prepared(name, _DEFAULT_DOWNLOAD * (model == DEFAULT_MODEL))
    if path.is_dir():
        weights = sum(file.stat().st_size for file in path.glob("*.safetensors"))
        _check_memory(weights * _MEMORY_PER_WEIGHT_BYTE)
    elif path.is_file():
        _check_memory(path.stat().st_size * _MEMORY_PER_GGUF_BYTE)
    else:
        raise Refusal(f"There is no file {name}. Check KITHBOT_MODEL.")
    return path


def _prepared(name: str, size: str) -> Path:
    """Fetch a model's weights. SmolLM3's are quantised once, into the Hugging Face cache."""
    from huggingface_hub import cached_assets_path

    folder = Path(name).expanduser()
    # A folder's weights may be replaced, and a repository's are not fetched again.
    stamps = [(str(f.resolve()), f.stat().st_mtime) for f in sorted(folder.glob("*.safetensors"))]
    digest = hashlib.sha256(repr(stamps or name).encode()).hexdigest()[:8]
    quantised = cached_assets_path("kithbot") / f"{folder.name}-{digest}.gguf"
    with FileLock(quantised.with_suffix(".lock")):
        if quantised.is_file():
            return quantised
        if not folder.is_dir():
            folder = _fetch(name, size)
        if not _is_complete(folder):
            raise Refusal(
                f"{name} has no config.json and safetensors weights. Check KITHBOT_MODEL."
            )
        if json.loads((folder / "config.json").read_bytes()).get("model_type") != "smollm3":
            return folder
        from bot.model.quantising import quantise

        say(f"Quantising it into {quantised.parent}. This happens once, and takes about a minute.")
        quantise(folder, quantised)
        return quantised


def say(text: str) -> None:
    """Tell the operator something, on standard error."""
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


def _check_memory(needed: float) -> None:
    if (free := _free_memory()) < needed:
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

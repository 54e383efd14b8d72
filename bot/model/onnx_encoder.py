"""Runs a sentence-embedding model on this machine."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from context.search.vectors import Floats

log = logging.getLogger(__name__)

_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_MAX_TOKENS = 256


def obtain(name: str) -> list[Path]:
    """Find a model's files in a folder or the Hugging Face cache, or download them. This blocks."""
    if (folder := Path(name).expanduser()).is_dir():
        return [folder / file for file in _FILES]
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with suppress(FileNotFoundError):
        return [Path(hf_hub_download(name, file, local_files_only=True)) for file in _FILES]
    log.info("Downloading the embedding model %s from huggingface.co", name)
    # A bar would be drawn over the conversation in a terminal.
    disable_progress_bars("huggingface_hub.http_get")
    return [Path(hf_hub_download(name, file)) for file in _FILES]


class Encoder:
    """A tokenizer and an ONNX model, which together turn texts into vectors."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        # The other cores are for replies.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str]) -> Floats:
        """Embed texts one at a time, since a quantised model's output depends on the batch."""
        return np.array([self._one(text) for text in texts])

    def _one(self, text: str) -> Floats:
        encoded = self._tokenizer.encode(text.encode(errors="replace").decode())
        given = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
        }
        feed = {name: np.array([given[name]], dtype=np.int64) for name in self._inputs}
        mean: Floats = self._session.run(None, feed)[0][0].mean(axis=0)
        return mean

"""Turns SmolLM3's published weights into the 4-bit GGUF file that llama.cpp runs."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

_ARCHITECTURE = gguf.MODEL_ARCH.SMOLLM3
_ROWS_AT_ONCE = 4_096
# The published template's turns, without its date, which would empty the cache every day, and
# without its switch to reasoning, which any "/think" in a note would turn on.
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.role == 'system' %}"
    "## Metadata\n\nReasoning Mode: /no_think\n\n## Custom Instructions\n\n"
    "{% elif message.role == 'assistant' %}<think>\n\n</think>\n{% endif %}"
    "{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n\n</think>\n{{ '' }}{% endif %}"
)


def quantise(folder: Path, target: Path) -> None:
    """Write a GGUF file from a folder of weights.

    This blocks for a minute or two. The target appears only once it is whole.
    """
    config = json.loads((folder / "config.json").read_bytes())
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[_ARCHITECTURE])
    _describe(writer, config)
    _add_vocabulary(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(_ARCHITECTURE, config["num_hidden_layers"])
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for file in sorted(folder.glob("*.safetensors")):
        for published, tensor in SafetensorsLocal(file).tensors.items():
            name = names.get_name(published, try_suffixes=(".weight",)) or published
            rows = tensor.mmap_bytes().reshape(*tensor.shape[:-1], -1)
            if count := heads.get(name.split(".")[-2]):
                rows = _paired(rows, count)
            _add_tensor(writer, name, tensor, rows)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(_TEMPLATE)


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    model = tokenizer["model"]
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in model["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        tokens[token["id"]] = (token["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in range(len(tokens))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_add_bos_token(False)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])


def _paired(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """Reorder each head's rows: llama.cpp rotates neighbouring rows, and the original halves."""
    return rows.reshape(heads, 2, -1, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)


def _add_tensor(
    writer: gguf.GGUFWriter, name: str, tensor: LocalTensor, rows: NDArray[Any]
) -> None:
    kinds = gguf.GGMLQuantizationType
    stored = kinds[tensor.dtype]
    if rows.ndim == 1:
        writer.add_tensor(name, gguf.dequantize(rows, stored))
        return
    # These two lose most at 4 bits. The token embeddings also serve as the output layer.
    kind = kinds.Q8_0 if name.startswith("token_embd") or ".attn_v." in name else kinds.Q4_0
    parts = [
        gguf.quantize(gguf.dequantize(rows[start : start + _ROWS_AT_ONCE], stored), kind)
        for start in range(0, len(rows), _ROWS_AT_ONCE)
    ]
    writer.add_tensor(name, np.concatenate(parts), raw_dtype=kind)

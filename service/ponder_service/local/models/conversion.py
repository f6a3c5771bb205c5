"""Converts SmolLM2 from safetensors to an eight-bit GGUF file.

Ollama can too, but it takes four times as long, and gives the model the wrong pre-tokenizer.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

SOURCE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")

_Q8 = gguf.GGMLQuantizationType.Q8_0


def convert_smollm(source: Path, target: Path) -> None:
    config, tokenizer, tokenizer_config = (
        json.loads((source / name).read_text("utf-8")) for name in SOURCE_FILES[:3]
    )
    draft = source / target.name
    writer = gguf.GGUFWriter(draft, "llama")
    _describe_model(writer, config)
    _describe_tokenizer(writer, tokenizer, config)
    writer.add_chat_template(tokenizer_config["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = _bfloat16_tensors(source / "model.safetensors")

    def converted(name: str) -> NDArray[Any]:
        # NumPy has no bfloat16, which is the upper half of a float32.
        tensor = np.left_shift(tensors[name], 16, dtype=np.uint32).view(np.float32)
        if count := heads.get(name.split(".")[-2]):
            # Rotary embeddings pair a head's two halves there, and its neighbours in llama.cpp.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        return tensor if tensor.ndim == 1 else gguf.quantize(tensor, _Q8)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
        for name, tensor in zip(tensors, threads.map(converted, tensors), strict=True):
            renamed = f"{names[name.removesuffix('.weight')]}.weight"
            writer.add_tensor(renamed, tensor, raw_dtype=None if tensor.ndim == 1 else _Q8)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.rename(target)


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _bfloat16_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    file = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    header = json.loads(file[8:start].tobytes())
    header.pop("__metadata__", None)
    if others := {entry["dtype"] for entry in header.values()} - {"BF16"}:
        raise ValueError(f"only BF16 can be converted, and it has {', '.join(others)}")
    return {
        name: np.ndarray(entry["shape"], "<u2", file, start + entry["data_offsets"][0])
        for name, entry in header.items()
    }

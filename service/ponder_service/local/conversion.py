"""Converts SmolLM2 to GGUF. Its publisher offers the smallest size as safetensors alone."""

import json
from collections.abc import Iterator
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
    draft = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(draft, "llama")
    _describe_model(writer, config)
    _describe_tokenizer(writer, tokenizer, config)
    writer.add_chat_template(tokenizer_config["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in _bfloat16_tensors(source / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):
            # Rotary embeddings pair a head's two halves there, and its neighbours in llama.cpp.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        renamed = f"{names[name.removesuffix('.weight')]}.weight"
        if tensor.ndim == 1:
            writer.add_tensor(renamed, tensor)
        else:
            writer.add_tensor(renamed, gguf.quantize(tensor, _Q8), raw_dtype=_Q8)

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


def _bfloat16_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} is {entry['dtype']}, and only BF16 can be converted")
            begin, end = entry["data_offsets"]
            file.seek(start + begin)
            halves = np.frombuffer(file.read(end - begin), "<u2").astype(np.uint32)
            yield name, (halves << 16).view(np.float32).reshape(entry["shape"])

"""SmolVLM-256M as the two GGUF files that llama.cpp takes. Its makers publish safetensors."""

import json
import shutil
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

from ponder.settings import Settings
from ponder_service.local.folders import cache_folder
from ponder_service.local.locks import exclusively
from ponder_service.local.models.conversion import SOURCE_FILES, _bfloat16_tensors, convert_smollm

REPOSITORY = "HuggingFaceTB/SmolVLM-256M-Instruct"


def files():
    """The language model and the projector, which are made once and kept in the cache."""
    with cache_folder(Settings().cache, "models") as models, exclusively(models / "smolvlm.lock"):
        model, projector = models / "SmolVLM-256M.gguf", models / "mmproj-SmolVLM-256M.gguf"
        if not model.exists():
            source = models / "SmolVLM-256M.partial"
            for name in (*SOURCE_FILES, "chat_template.json"):
                hf_hub_download(REPOSITORY, name, local_dir=source, token=False)
            config = json.loads((source / "config.json").read_text())
            tensors = _bfloat16_tensors(source / "model.safetensors")
            write_projector(projector, config, tensors)
            convert_smollm(language_part(source, config, tensors), model)
            shutil.rmtree(source)
    return model, projector


def language_part(source: Path, config, tensors):
    """A folder that holds it as SmolLM2 is published."""
    (folder := source / "language").mkdir(exist_ok=True)
    tokenizer = json.loads((source / "tokenizer.json").read_text("utf-8"))
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ends = {"bos_token_id": 1, "eos_token_id": vocabulary["<end_of_utterance>"]}
    (folder / "config.json").write_text(json.dumps(config["text_config"] | ends))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    shutil.copy(source / "chat_template.json", folder / "tokenizer_config.json")

    header, data = {}, bytearray()
    for name, tensor in tensors.items():
        if name.startswith(("model.text_model.", "lm_head.")):
            place = [len(data), len(data) + tensor.nbytes]
            entry = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": place}
            header[name.replace("text_model.", "")] = entry
            data += tensor.tobytes()
    head = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(head).to_bytes(8, "little") + head + data)
    return folder


def write_projector(path, config, tensors):
    writer, vision = gguf.GGUFWriter(path, "clip"), config["vision_config"]
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_image_size(vision["image_size"])
    writer.add_vision_preproc_image_size(vision["image_size"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    # The configuration leaves these to SigLIP's defaults.
    writer.add_vision_block_count(12)
    writer.add_vision_feed_forward_length(3072)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, 12)
    for name, tensor in tensors.items():
        if name.startswith(("model.vision_model.", "model.connector.")):
            renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
            writer.add_tensor(renamed, np.left_shift(tensor, 16, dtype=np.uint32).view(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

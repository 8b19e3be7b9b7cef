"""Writes SmolLM2-135M-Instruct as the GGUF file that llama-server reads."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert(target):
    config = _json("config.json")
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, config)
    _add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


def _json(name):
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_text(encoding="utf-8"))


def _add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer, config):
    tokenizer = _json("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {each["content"] for each in tokenizer["added_tokens"] if each["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_json("tokenizer_config.json")["chat_template"])


def _add_weights(writer, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows together, where transformers pairs two halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        precision = np.float32 if weights.ndim == 1 else np.float16
        renamed = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(renamed, weights.astype(np.float32).astype(precision))


if __name__ == "__main__":
    convert(Path(sys.argv[1]))

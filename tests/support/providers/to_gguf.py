"""Writes a Llama-shaped model from the Hugging Face hub as a GGUF file, without PyTorch.

Usage: to_gguf.py MODEL OUTPUT
"""

import json
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download

MODEL, OUTPUT = sys.argv[1:]


def download(name):
    return Path(hf_hub_download(MODEL, name, cache_dir=Path(OUTPUT).parent / "hub")).read_bytes()


def tensors(data):
    """Each tensor of a safetensors file of bfloat16, which is the top half of a float32."""
    start = 8 + int.from_bytes(data[:8], "little")
    for name, place in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, end = (start + offset for offset in place["data_offsets"])
            bits = numpy.frombuffer(data[first:end], numpy.uint16).astype(numpy.uint32) << 16
            yield name, bits.view(numpy.float32).reshape(place["shape"])


config, tokenizer = json.loads(download("config.json")), json.loads(download("tokenizer.json"))
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
vocabulary = tokenizer["model"]["vocab"]
special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
kinds = [gguf.TokenType.NORMAL, gguf.TokenType.CONTROL]

writer = gguf.GGUFWriter(OUTPUT, "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_rope_dimension_count(config["hidden_size"] // heads["q_proj"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
writer.add_token_types([kinds[index in special] for index in range(len(vocabulary))])
merges = tokenizer["model"]["merges"]
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(json.loads(download("tokenizer_config.json"))["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, weights in tensors(download("model.safetensors")):
    if count := heads.get(name.split(".")[-2]):
        # llama.cpp rotates neighbouring rows, where the original pairs each half with the other.
        halves = weights.reshape(count, 2, -1, weights.shape[1])
        weights = halves.swapaxes(1, 2).reshape(weights.shape)
    stored = weights.astype(numpy.float16) if weights.ndim == 2 else weights
    writer.add_tensor(names.get_name(name, (".weight",)), stored)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

"""Turns the local embedder's safetensors into an 8-bit GGUF file, without PyTorch. It knows this one model."""

import json
from pathlib import Path

import gguf

from agents.llm.local.convert import add_sizes, add_tensor, add_tokenizer, stored_tensors, write

SOURCE_REVISION = "d0638e6c9b1f30388df3fd3187951b547c422883"
SOURCE_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "modern-bert")
    add_sizes(writer, config)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_eps(config["norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.CLS)
    writer.add_sliding_window(config["local_attention"])
    writer.add_sliding_window_pattern(config["global_attn_every_n_layers"])
    writer.add_rope_freq_base(config["global_rope_theta"])
    writer.add_rope_freq_base_swa(config["local_rope_theta"])
    writer.add_string("modern-bert.hidden_activation", config["hidden_activation"])  # gguf has no method for it yet
    add_tokenizer(writer, source, "granite-embed-multi-97m")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MODERN_BERT, config["num_hidden_layers"])
    for name, weights in stored_tensors(source):
        add_tensor(writer, names[name], weights)
    write(writer)

"""Turns the starter model's safetensors into an 8-bit GGUF file, without PyTorch. It knows this one model."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from rich.console import Console
from rich.progress import track

SOURCE_REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
SOURCE_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "model.safetensors"]
Q8_0 = gguf.GGMLQuantizationType.Q8_0


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "granite")
    _add_dimensions(writer, config)
    add_tokenizer(writer, source, "dbrx")
    _add_weights(writer, source, config)
    write(writer)


def write(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    """Those that every transformer has."""
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_head_count(config["num_attention_heads"])


def _add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    add_sizes(writer, config)
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, source: Path, splitter: str) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in range(len(tokens))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_weights(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for stored_name, stored in stored_tensors(source):
        for llama_name, weights in _in_llama_layout(stored_name, stored, head_size):
            add_tensor(writer, names[llama_name], weights)


def stored_tensors(source: Path) -> Iterator[tuple[str, np.ndarray]]:
    with gguf.SafetensorsLocal(source / "model.safetensors") as tensors:
        for name, tensor in track(tensors.items(), "Converting", console=Console(stderr=True)):
            weights = gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType.BF16)
            yield name.removesuffix(".weight"), weights.reshape(tensor.shape)


def add_tensor(writer: gguf.GGUFWriter, name: str, weights: np.ndarray) -> None:
    if weights.ndim == 1:
        writer.add_tensor(f"{name}.weight", weights)
    else:
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, Q8_0), raw_dtype=Q8_0)


def _in_llama_layout(name: str, weights: np.ndarray, head_size: int) -> Iterator[tuple[str, np.ndarray]]:
    if name.endswith(("q_proj", "k_proj")):
        # llama.cpp rotates neighbouring rows of a head, where these weights pair its two halves.
        halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
        yield name, halves.swapaxes(1, 2).reshape(weights.shape)
    elif name.endswith("shared_mlp.input_linear"):
        gate, up = np.split(weights, 2)
        yield name.replace("shared_mlp.input_linear", "mlp.gate_proj"), gate
        yield name.replace("shared_mlp.input_linear", "mlp.up_proj"), up
    else:
        yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weights

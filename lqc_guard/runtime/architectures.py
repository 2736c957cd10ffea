"""Each supported transformer, written as an ONNX graph that yields one hidden state per layer.

A graph reads one sequence, so there is no padding, and no verdict can depend on its batch mates.
Its input is the sequence's word embeddings, which stay on disk and are looked up outside the graph.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from lqc_guard.errors import ModelError
from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.network import Network
from lqc_guard.runtime.relative_positions import RelativePositions
from lqc_guard.runtime.spec import MAX_TOKENS


def _bert(net: Network, *, counts_from_padding: bool = False) -> Iterator[str]:
    net.require(hidden_act="gelu", position_embedding_type="absolute")
    first = net.config["pad_token_id"] + 1 if counts_from_padding else 0
    positions = net.weights["embeddings.position_embeddings.weight"][first:]
    positions = positions + net.weights["embeddings.token_type_embeddings.weight"][0]
    x = net.layer_norm(net.graph.op("Add", net.words, net.first_rows(positions)), "embeddings.LayerNorm")
    for block in count():
        yield x
        layer = f"encoder.layer.{block}"
        q, k, v = net.linears(x, [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")])
        attended = net.graph.op("Attention", q, k, v, q_num_heads=net.heads, kv_num_heads=net.heads)
        x = net.encoder_block(x, attended, block)


def _deberta_v3(net: Network) -> Iterator[str]:
    net.require(
        hidden_act="gelu", conv_kernel_size=0, position_biased_input=False, share_att_key=True, type_vocab_size=0
    )
    positions = RelativePositions(net)
    options = {"q_num_heads": net.heads, "kv_num_heads": net.heads, "scale": positions.scale}
    x = net.layer_norm(net.words, "embeddings.LayerNorm")
    for block in count():
        yield x
        x = net.with_hints(x, block)
        query, key, value = (f"encoder.layer.{block}.attention.self.{part}_proj" for part in ("query", "key", "value"))
        q, k, v = net.linears(x, [query, key, value])
        attended = net.graph.op("Attention", q, k, v, positions.scores(q, k, query, key), **options)
        x = net.encoder_block(x, attended, block)


def _rotary_frequencies(config: dict[str, Any]) -> Floats:
    rope = {**config, **(config.get("rope_scaling") or {}), **(config.get("rope_parameters") or {})}
    size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    frequencies: Floats = rope["rope_theta"] ** (-np.arange(0, size, 2, dtype=np.float32) / size)
    scaling = rope.get("rope_type", rope.get("type", "default"))
    if scaling not in ("default", "llama3"):
        raise ModelError(f"This backbone scales its positions by {scaling!r}, which is not supported; choose another.")
    if scaling == "llama3":
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        kept = np.clip((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1)
        frequencies = frequencies * (kept + (1 - kept) / rope["factor"])
    return frequencies


def _llama(net: Network) -> Iterator[str]:
    net.require(hidden_act="silu")
    op = net.graph.op
    shared_heads = net.config["num_key_value_heads"]
    angles = np.outer(np.arange(MAX_TOKENS), _rotary_frequencies(net.config))
    cos, sin = (op("Unsqueeze", net.first_rows(wave(angles)), net.graph.integers(0)) for wave in (np.cos, np.sin))
    x = net.words
    for block in count():
        yield x
        layer = f"layers.{block}"
        normed = net.rms_norm(x, f"{layer}.input_layernorm")
        q, k, v = net.linears(normed, [f"{layer}.self_attn.{part}_proj" for part in "qkv"])
        q = op("RotaryEmbedding", q, cos, sin, num_heads=net.heads)
        k = op("RotaryEmbedding", k, cos, sin, num_heads=shared_heads)
        attended = op("Attention", q, k, v, q_num_heads=net.heads, kv_num_heads=shared_heads, is_causal=1)
        x, attended = net.still_needed(x, block), net.still_needed(attended, block)
        x = op("Add", x, net.linear(attended, f"{layer}.self_attn.o_proj"))
        normed = net.rms_norm(x, f"{layer}.post_attention_layernorm")
        gate, up = net.linears(normed, [f"{layer}.mlp.{part}_proj" for part in ("gate", "up")])
        x = op("Add", x, net.linear(op("Mul", op("Mul", gate, op("Sigmoid", gate)), up), f"{layer}.mlp.down_proj"))


@dataclass(frozen=True)
class Architecture:
    states: Callable[[Network], Iterator[str]]
    word_table: str = "embeddings.word_embeddings.weight"


ARCHITECTURES = {
    "bert": Architecture(_bert),
    "roberta": Architecture(partial(_bert, counts_from_padding=True)),
    "xlm-roberta": Architecture(partial(_bert, counts_from_padding=True)),
    "deberta-v2": Architecture(_deberta_v3),
    "llama": Architecture(_llama, "embed_tokens.weight"),
    "qwen2": Architecture(_llama, "embed_tokens.weight"),
}

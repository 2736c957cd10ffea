"""DeBERTa's position scores: each query against its distance to each key, and each key against the reverse."""

import numpy as np
from numpy.typing import NDArray

from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.checkpoint import Checkpoint
from lqc_guard.runtime.network import Network
from lqc_guard.runtime.spec import MAX_TOKENS

_SCORES_IN_A_SUM = 3
"""Content against content, query against distance, and key against distance."""


def _buckets(weights: Checkpoint) -> NDArray[np.int64]:
    """For each distance from 1 - MAX_TOKENS to MAX_TOKENS - 1, its row among the checkpoint's embeddings.

    Near distances have a row each. Far ones share rows, on a logarithmic scale.
    """
    each_way, longest = weights.config["position_buckets"], weights.config["max_position_embeddings"]
    near = each_way // 2
    distance = np.arange(1 - MAX_TOKENS, MAX_TOKENS)
    size = np.abs(distance)
    farness = np.log(np.maximum(size, near) / near) / np.log((longest - 1) / near)  # from 0 at `near` to 1
    bucket_size = np.where(size <= near, size, near + np.ceil(farness * (near - 1)))
    rows: NDArray[np.int64] = each_way + np.sign(distance) * bucket_size.astype(np.int64)
    return rows.clip(0, 2 * each_way - 1)


def distance_embeddings(weights: Checkpoint) -> Floats:
    """The normalised embedding of each distance from 1 - MAX_TOKENS to MAX_TOKENS - 1."""
    table = weights["encoder.rel_embeddings.weight"]
    centred = table - table.mean(axis=1, keepdims=True)
    table = centred / np.sqrt(centred.var(axis=1, keepdims=True) + weights.config["layer_norm_eps"])
    table = table * weights["encoder.LayerNorm.weight"] + weights["encoder.LayerNorm.bias"]
    rows: Floats = table[_buckets(weights)]
    return rows


class RelativePositions:
    """Writes each block's position scores. What depends only on the sequence's length, n, is worked out once.

    Attributes:
        scale: What every attention score is multiplied by.
    """

    def __init__(self, net: Network) -> None:
        self._net = net
        op, integers = net.graph.op, net.graph.integers
        self._head_width = net.config["hidden_size"] // net.heads
        self.scale = float((_SCORES_IN_A_SUM * self._head_width) ** -0.5)

        # A block stores one projection for each bucket, since there are a third fewer of them than distances.
        _, one_distance_each, stored_rows = np.unique(_buckets(net.weights), return_index=True, return_inverse=True)
        self._embeddings = distance_embeddings(net.weights)[one_distance_each]
        self._rows_for_keys = self._within_reach(stored_rows)
        self._rows_for_queries = self._within_reach(stored_rows[::-1])

        self._zero_distance = op("Sub", net.length, integers(1))
        distances = op("Add", self._zero_distance, net.length)
        self._skewed_shape = op("Concat", integers(1, net.heads), net.length, distances, axis=0)
        self._skewed_end = op("Add", self._zero_distance, op("Mul", net.length, distances))

    def _within_reach(self, rows: NDArray[np.intp]) -> str:
        """Those for the 2n - 1 distances that the sequence has, and a spare one, which `_skewed` needs."""
        graph, length = self._net.graph, self._net.length
        with_spare = graph.constant(np.append(rows, rows[-1]), np.int64)
        middle = graph.integers(MAX_TOKENS)
        return graph.slice(with_spare, graph.op("Sub", middle, length), graph.op("Add", middle, length), axis=0)

    def scores(self, queries: str, keys: str, query_layer: str, key_layer: str) -> str:
        """[1, heads, n, n], to be added to the content's. Each side meets distances projected by the other's layer."""
        op = self._net.graph.op
        by_query = self._skewed(self._against_distances(queries, key_layer, self._rows_for_queries))
        by_key = self._skewed(self._against_distances(keys, query_layer, self._rows_for_keys))
        return op("Add", by_query, op("Transpose", by_key, perm=[0, 1, 3, 2]))

    def _against_distances(self, x: str, layer: str, rows: str) -> str:
        """[heads, n, 2n]: each token against each of `rows`."""
        graph, weights = self._net.graph, self._net.weights
        by_head = (-1, self._net.heads, self._head_width)
        projected = self._embeddings @ weights.for_positions(f"{layer}.weight").T + weights[f"{layer}.bias"]
        table = graph.op("Gather", graph.constant((projected * self.scale).reshape(by_head)), rows)
        tokens = graph.op("Reshape", x, graph.integers(*by_head))
        # The product reads both sides head by head where they lie, so that neither is copied into another order.
        return graph.op("FusedMatMul", tokens, table, transBatchA=1, transBatchB=1, transB=1, domain="com.microsoft")

    def _skewed(self, scores: str) -> str:
        """[1, heads, n, n], where [i, j] is token i's score for the distance j - i.

        Reading rows of 2n scores as rows of 2n - 1 shifts each by its index, which is cheaper than a gather.
        """
        graph = self._net.graph
        flat = graph.op("Reshape", scores, graph.integers(self._net.heads, -1))
        flat = graph.slice(flat, self._zero_distance, self._skewed_end, axis=1)
        shifted = graph.op("Reshape", flat, self._skewed_shape)
        return graph.slice(shifted, graph.integers(0), self._net.length, axis=3)

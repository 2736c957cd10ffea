"""DeBERTa-v3 for tuning on a CPU, computing what `lqc_guard.runtime.architectures` serves.

Unlike the transformers model, it projects distances once, and its frozen weights multiply in eight bits.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.checkpoint import Checkpoint
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.relative_positions import distance_embeddings
from lqc_guard.runtime.spec import HINTS, MAX_TOKENS, BackboneSpec
from lqc_guard.training.low_rank import Tunable
from recipes.frozen_layers import HAS_BFLOAT16, PRECISION, frozen_layer

_MASKED = -1e4
_HINT_GAIN = 4.0
"""Hints are few and sparse, so their weights learn this much faster than the updates."""


class _Linear(nn.Module):
    """One or more of the checkpoint's layers over the same input, with a low-rank update that they share half of."""

    def __init__(self, weights: Checkpoint, names: list[str], rank: int) -> None:
        super().__init__()
        self.names = names
        weight, bias = (
            torch.tensor(np.concatenate([weights[f"{name}.{part}"] for name in names])) for part in ("weight", "bias")
        )
        self.frozen = frozen_layer(weight, bias)
        self.down = nn.Parameter(torch.randn(rank, weight.shape[1]) / weight.shape[1] ** 0.5) if rank else None
        self.up = nn.Parameter(torch.zeros(len(weight), rank)) if rank else None

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(PRECISION)
        result = self.frozen(x)
        if self.down is None or self.up is None:
            return result
        return result.addmm_(x @ self.down.T.to(PRECISION), self.up.T.to(PRECISION))

    def updates(self) -> dict[str, Tensor]:
        if self.down is None or self.up is None:
            return {}
        ups = {f"{name}.weight.up": up for name, up in zip(self.names, self.up.chunk(len(self.names)))}
        return ups | {f"{name}.weight.down": self.down for name in self.names}


def _norm(weights: Checkpoint, name: str) -> tuple[Tensor, Tensor]:
    return torch.tensor(weights[f"{name}.weight"]), torch.tensor(weights[f"{name}.bias"])


def _against_distances(x: Tensor, table: Tensor) -> Tensor:
    """Scores whose element [i, j] is token i against row `j - i` of the table. `x` is heads, batch, tokens, width."""
    heads, batch, length, _ = x.shape
    reach = table[..., MAX_TOKENS - length : MAX_TOKENS + length].contiguous()
    scores = x.reshape(heads, batch * length, -1) @ reach
    # Rereading rows of 2n scores as rows of 2n - 1 shifts each by its index.
    strides = (batch * length * 2 * length, length * 2 * length, 2 * length - 1, 1)
    return scores.as_strided((heads, batch, length, length), strides, length - 1)


class _Block(nn.Module):
    def __init__(self, weights: Checkpoint, index: int, distances: Floats, rank: int) -> None:
        super().__init__()
        layer = f"encoder.layer.{index}"
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        self.heads, self.epsilon = weights.config["num_attention_heads"], weights.config["layer_norm_eps"]
        self.scale = (3 * weights.config["hidden_size"] / self.heads) ** -0.5
        self.project = _Linear(weights, names, 2 * rank)
        self.mix, self.widen, self.narrow = (
            _Linear(weights, [f"{layer}.{name}.dense"], rank) for name in ("attention.output", "intermediate", "output")
        )
        self.norms = [_norm(weights, f"{layer}.{name}.LayerNorm") for name in ("attention.output", "output")]
        self.distance_queries = self._projected(weights, names[0], distances)
        self.distance_keys = self._projected(weights, names[1], distances[::-1])

    def _projected(self, weights: Checkpoint, name: str, distances: Floats) -> Tensor:
        """Heads, width, distances. One more distance makes their number even."""
        projected = np.pad(distances @ weights[f"{name}.weight"].T + weights[f"{name}.bias"], ((0, 1), (0, 0)))
        return torch.tensor(projected).view(2 * MAX_TOKENS, self.heads, -1).permute(1, 2, 0).to(PRECISION)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        batch, length, width = x.shape
        x = x.reshape(-1, width)
        q, k, v = self.project(x).view(batch, length, 3, self.heads, -1).permute(2, 3, 0, 1, 4).contiguous()
        by_key = k @ q.transpose(2, 3) + _against_distances(k, self.distance_queries)
        scores = by_key.transpose(2, 3).contiguous() + _against_distances(q, self.distance_keys)
        scores = torch.add(mask[None, :, None], scores, alpha=self.scale)
        attended = (scores.softmax(-1) @ v).permute(1, 2, 0, 3).reshape(-1, width)
        x = functional.layer_norm(x + self.mix(attended), (width,), *self.norms[0], self.epsilon)
        x = x + self.narrow(functional.gelu(self.widen(x)))
        return functional.layer_norm(x, (width,), *self.norms[1], self.epsilon).view(batch, length, width)


class TunableDeberta(Tunable):
    """Low-rank updates from `first_block` up, where each token's hints also enter."""

    length_step = 8 if HAS_BFLOAT16 else 1  # There, each new shape costs a kernel's compilation.

    def __init__(self, spec: BackboneSpec, *, rank: int, first_block: int, hints: int = 0) -> None:
        super().__init__(spec)
        weights = Checkpoint(checkpoint_folder(spec), {})
        distances = distance_embeddings(weights)
        self.first_block = first_block
        self.words = weights.as_stored("embeddings.word_embeddings.weight")
        self.norm, self.epsilon = _norm(weights, "embeddings.LayerNorm"), weights.config["layer_norm_eps"]
        ranks = [rank if index >= first_block else 0 for index in range(max(spec.layers))]
        self.blocks = [_Block(weights, index, distances, own) for index, own in enumerate(ranks)]
        self.registered = nn.ModuleList(self.blocks)
        self.hints = nn.Parameter(torch.zeros(hints, self.words.shape[1]), requires_grad=hints > 0)
        self.hints_name = f"{HINTS}.{first_block}"
        self.gains = {self.hints_name: _HINT_GAIN}

    def forward(self, ids: Tensor, present: Tensor, hints: Tensor | None = None) -> Tensor:
        x = torch.tensor(self.words[ids.numpy()].astype(np.float32))
        states = [functional.layer_norm(x, x.shape[-1:], *self.norm, self.epsilon)]
        mask = torch.where(present, 0.0, _MASKED).to(PRECISION)
        for index, block in enumerate(self.blocks):
            x = states[-1]
            if index == self.first_block and hints is not None:
                x = x + hints @ self.hints * _HINT_GAIN
            states.append(block(x, mask))
        return torch.cat([states[layer] for layer in self.spec.layers], dim=-1)

    def updates(self) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {self.hints_name: self.hints} if len(self.hints) else {}
        for module in self.modules():
            if isinstance(module, _Linear):
                found |= module.updates()
        return found

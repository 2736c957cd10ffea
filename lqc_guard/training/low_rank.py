"""Low-rank tuning of a backbone's lower layers on queries. The result is merged into the served graph."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn
from transformers import AutoModel

from lqc_guard.query.encoder import ClassifierConfig, query_ids
from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.model_folder import UPDATE_PREFIX
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.runtime.tokenizer import HubTokenizer
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.heads import DEVICE, Head, label_matrix, masked_cross_entropy, optimise

_GROUP_ROWS, _GROUPS_PER_STEP = 16, 3
_CHECKPOINT_STEPS = 200


class _LowRankLinear(nn.Module):
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.frozen(x) + x @ self.down.T @ self.up.T
        return result


class TunableBackbone(nn.Module):
    """The transformers model that `runtime.backbone.Backbone` serves, cut after the last layer used."""

    def __init__(self, spec: BackboneSpec, rank: int, first_block: int = 0) -> None:
        super().__init__()
        self.layers = spec.layers
        self.model = AutoModel.from_pretrained(
            checkpoint_folder(spec), dtype=torch.float32, num_hidden_layers=max(1, *spec.layers), use_safetensors=True
        )
        self.model.requires_grad_(False)
        if hasattr(self.model, "norm"):  # A cut decoder would pass its last state through the final norm.
            self.model.norm = nn.Identity()
        for name, module in list(self.model.named_modules()):
            block = re.search(r"layers?\.(\d+)", name)
            if isinstance(module, nn.Linear) and block and int(block[1]) >= first_block:
                self.model.set_submodule(name, _LowRankLinear(module, rank))
        self.to(DEVICE).eval()

    def forward(self, ids: Tensor) -> Tensor:
        states = self.model(ids.to(DEVICE), output_hidden_states=True).hidden_states
        return torch.cat([states[layer] for layer in self.layers], dim=-1)

    def export(self) -> dict[str, Floats]:
        return {
            UPDATE_PREFIX + ".weight.".join(name.rsplit(".", 1)): tensor.detach().cpu().numpy().astype(np.float16)
            for name, tensor in self.model.named_parameters()
            if tensor.requires_grad
        }


def _steps(ids: Sequence[list[int]], epochs: int) -> list[list[Tensor]]:
    """Each step is a few groups of equally long queries: no padding, yet a mix of lengths and so of sources."""
    groups: list[Tensor] = []
    for _ in range(epochs):
        by_length = defaultdict(list)
        for row in torch.randperm(len(ids)).tolist():
            by_length[len(ids[row])].append(row)
        epoch = [group for rows in by_length.values() for group in torch.split(torch.tensor(rows), _GROUP_ROWS)]
        groups += [epoch[index] for index in torch.randperm(len(epoch))]
    return [groups[start : start + _GROUPS_PER_STEP] for start in range(0, len(groups), _GROUPS_PER_STEP)]


def tune_backbone(
    config: ClassifierConfig,
    examples: Sequence[QueryExample],
    *,
    epochs: int,
    rank: int = 16,
    rate: float = 1.5e-3,
    checkpoint: Path | None = None,
) -> dict[str, Floats]:
    """Learn the updates, through a throwaway head with one output per label, side tasks included."""
    tokenizer = HubTokenizer(checkpoint_folder(config.backbone))
    ids = [query_ids(tokenizer, config.template, example.text) for example in examples]
    names = sorted({name for example in examples for name in example.labels})
    targets = label_matrix((example.labels for example in examples), names)
    weights = torch.tensor([example.weight for example in examples])
    backbone = TunableBackbone(config.backbone, rank)
    steps, taken = _steps(ids, epochs), count(1)

    def pooled(groups: Sequence[Tensor]) -> Tensor:
        states = [backbone(torch.tensor([ids[row] for row in rows])) for rows in groups]
        return torch.cat([(1 - config.alpha) * group.mean(1) + config.alpha * group[:, -1] for group in states])

    with torch.no_grad():
        head = Head(torch.cat([pooled(groups) for groups in steps[:8]]), [len(names)], dropout=0.1)
    nn.init.zeros_(head.layers[0].weight)
    nn.init.constant_(head.layers[0].bias, -2.0)

    def loss(step: Tensor) -> Tensor:
        if checkpoint and next(taken) % _CHECKPOINT_STEPS == 0:
            safetensors.numpy.save_file(backbone.export(), checkpoint)
        rows = torch.cat(steps[step])
        return masked_cross_entropy(head(pooled(steps[step])), targets[rows], weights[rows])

    trainable = [tensor for tensor in (*backbone.parameters(), *head.parameters()) if tensor.requires_grad]
    optimise(trainable, list(torch.arange(len(steps))), loss, rate, "Tuning the backbone")
    return backbone.export()

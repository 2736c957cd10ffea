"""Low-rank tuning of the entailment model's top blocks, from cached states of the frozen ones below."""

import random
from collections.abc import Sequence
from pathlib import Path

import safetensors.numpy
import torch
from torch import Tensor

from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.heads import DEVICE, Head, masked_cross_entropy, optimise
from lqc_guard.training.low_rank import TunableBackbone
from lqc_guard.training.states import cached_states
from lqc_guard.verify.evidence import EvidenceIndex
from lqc_guard.verify.reader import read

FIRST_BLOCK = 8
_RANK, _RATE = 16, 1e-3
_GROUP_ROWS, _GROUPS_PER_STEP = 4, 3
_CHECKPOINT_STEPS = 100


def frozen_states(spec: BackboneSpec, examples: Sequence[AnswerExample]) -> list[tuple[Floats, list[int], list[float]]]:
    """For each distinct sentence: the states below the tuned blocks, its own tokens' rows, and their labels."""
    frozen = Backbone(spec.model_copy(update={"layers": (FIRST_BLOCK,)}), {})
    labelled = {
        str(sentence.ids): (sentence, example.targets(sentence.token_ranges))
        for example in examples
        for sentence in read(frozen.tokenizer, example.question, example.answer, EvidenceIndex(example.evidence))
    }
    rows = list(labelled.values())
    states = cached_states(frozen, list(labelled), lambda row: frozen.states(rows[row][0].ids))
    return [(state, sentence.token_rows, targets) for state, (sentence, targets) in zip(states, rows)]


def tune_top_blocks(spec: BackboneSpec, examples: Sequence[AnswerExample], checkpoint: Path) -> dict[str, Floats]:
    rows = sorted(frozen_states(spec, examples), key=lambda row: len(row[0]))
    groups = [rows[start : start + _GROUP_ROWS] for start in range(0, len(rows), _GROUP_ROWS)]
    random.Random(0).shuffle(groups)
    backbone = TunableBackbone(spec, _RANK, FIRST_BLOCK)
    encoder = backbone.model.encoder

    def top_states(group: int) -> Tensor:
        states = [torch.tensor(row[0], device=DEVICE).float() for row in groups[group]]
        x = torch.nn.utils.rnn.pad_sequence(states, batch_first=True)
        mask, positions = encoder.get_attention_mask(x.ne(0).any(-1)), encoder.get_rel_pos(x)
        # Only distances that occur are projected, which spares most of the table.
        reach = min(x.shape[1], encoder.position_buckets)
        table = encoder.get_rel_embedding()[encoder.position_buckets - reach : encoder.position_buckets + reach]
        for block in encoder.layer[FIRST_BLOCK:]:
            block.attention.self.pos_ebd_size = reach
            x = block(x, mask, relative_pos=positions, rel_embeddings=table)[0]
        return x

    with torch.no_grad():
        sample = torch.cat([top_states(group)[0] for group in range(min(24, len(groups)))])
    head = Head(sample, [2], dropout=0.1)
    torch.nn.init.zeros_(head.layers[0].weight)
    torch.nn.init.constant_(head.layers[0].bias, -1.5)

    def loss(step: Tensor) -> Tensor:
        if step[0] % (_CHECKPOINT_STEPS * _GROUPS_PER_STEP) == 0:
            safetensors.numpy.save_file(backbone.export(), checkpoint)
        losses = []
        for group in step.tolist():
            for logits, (_, own, labels) in zip(head(top_states(group)), groups[group]):
                targets = torch.tensor(labels)[:, None]
                wrong = (targets.max() > 0.5).float().view(1, 1)
                whole = torch.stack([logits[0, 1], logits[own, 0].max()]).view(2, 1)
                losses.append(
                    2 * masked_cross_entropy(logits[own, :1], targets) + masked_cross_entropy(whole, wrong.expand(2, 1))
                )
        return torch.stack(losses).mean()

    trainable = [tensor for tensor in (*backbone.parameters(), *head.parameters()) if tensor.requires_grad]
    optimise(trainable, torch.split(torch.arange(len(groups)), _GROUPS_PER_STEP), loss, _RATE, "Tuning the backbone")
    return backbone.export()

"""Trains the small head that spots, from word embeddings alone, a sentence which may settle a request."""

import random
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lqc_guard.query.encoder import word_vectors
from lqc_guard.query.excerpt import CUES
from lqc_guard.query.second_look import CUE_HEAD
from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.training.checkpoints import Checkpoint, checkpoint_path
from lqc_guard.training.heads import DEVICE, Head, label_matrix, masked_cross_entropy
from lqc_guard.training.optimising import optimise, shuffled_batches
from recipes.query_labels import Labels
from recipes.query_variants import messages
from recipes.sampling import some
from recipes.scenes import scene_examples, settling_versions, system_sentences
from recipes.sources import Sources

_HIDDEN, _DROPOUT = 48, 0.2
_BATCH, _EPOCHS, _RATE = 64, 5, 3e-3
_PLAIN_ROWS = 2500
_SAMPLE_ROWS = 500
_PLACED_COPIES, _UNPLACED_COPIES, _VERSION_COPIES = 4, 2, 4
_NOTHING: Labels = dict.fromkeys(CUES, 0.0)
_PLACE: Labels = {"place": 1.0}


def _labelled(sources: Sources, rng: random.Random) -> list[tuple[str, Labels]]:
    rows = [(turn.text, _PLACE) for turn in messages("placed", rng, _PLACED_COPIES)]
    rows += [(turn.text, _NOTHING) for turn in messages("unplaced", rng, _UNPLACED_COPIES)]
    for row in sources.rows("queries/situatedqa_geo"):
        if row["subtype"] in ("edited", "dependent"):
            names_place = {"place": float(row["subtype"] == "edited")}
            rows += [(row["text"].title(), names_place), (row["text"], names_place)]
    for version in settling_versions():
        if version.need == "place":
            rows += [(version.settling, _PLACE), (version.idle, {"place": 0.0})] * _VERSION_COPIES
        elif version.is_note:
            rows += [(version.settling, {"setting": 1.0}), (version.idle, _NOTHING)] * _VERSION_COPIES
    rows += [(text, {"setting": 0.0}) for text in system_sentences()]
    flawed = sorted({example.text for example in scene_examples("train") if example.flawed})
    rows += [(text, _NOTHING) for text in some(flawed, _PLAIN_ROWS, rng)]
    return [(text, labels) for text, labels in rows if text.strip() and not sources.held_out(text)]


def fit_cues(words: Backbone, sources: Sources, seed: int, work: Path) -> dict[str, Floats]:
    """A label concerns a whole sentence, so the loss falls on its best word."""
    torch.manual_seed(seed)
    texts, labels = zip(*sources.sampled(_labelled(sources, random.Random(seed))))
    vectors = [torch.from_numpy(word_vectors(words, text).astype(np.float16)) for text in texts]
    targets = label_matrix(labels, CUES)
    sample = torch.cat([vectors[row] for row in torch.randperm(len(vectors))[:_SAMPLE_ROWS]])
    head = Head(sample, [_HIDDEN, len(CUES)], _DROPOUT)

    def loss(rows: Tensor) -> Tensor:
        lengths = torch.tensor([len(vectors[row]) for row in rows], device=DEVICE)
        best = torch.segment_reduce(head(torch.cat([vectors[row] for row in rows])), "max", lengths=lengths)
        return masked_cross_entropy(best, targets[rows])

    # The cues choose the second look's data, so a resumed run must have the very same ones, on any processor.
    settings = (_HIDDEN, _DROPOUT, _BATCH, _EPOCHS, _RATE, _SAMPLE_ROWS, seed)
    checkpoint = Checkpoint(checkpoint_path(work, words.folder.name, texts, labels, settings), list(head.buffers()))
    batches = shuffled_batches(len(texts), _BATCH, _EPOCHS)
    optimise(head.parameters(), batches, loss, _RATE, "Training on cues", checkpoint=checkpoint)
    return head.export(CUE_HEAD)

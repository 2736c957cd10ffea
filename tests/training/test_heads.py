import math

import numpy as np
import pytest
import torch

from lqc_guard.evaluation.pipeline import class_figures
from lqc_guard.results import Passage
from lqc_guard.runtime.arrays import Mlp
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.heads import Head, contrastive_loss, masked_cross_entropy
from lqc_guard.training.lessons import lessons
from lqc_guard.training.metrics import correlation, flag_figures
from lqc_guard.training.spans import SpanTraining, TorchOperations, span_parts, torch_batch
from lqc_guard.training.states import cached_states, lesson_readings
from lqc_guard.verify.config import ENGLISH_PREFIX
from lqc_guard.verify.span_head import SpanHead, span_logits


def test_a_served_head_agrees_with_the_trained_one():
    torch.manual_seed(0)
    x = torch.randn(20, 6) * 5 + 3
    head = Head(x, [8, 4, 2], dropout=0.5).eval()
    np.testing.assert_allclose(Mlp(head.export("head"), "head")(x.numpy()), head(x).detach().cpu(), atol=1e-5)


def test_served_span_scores_agree_with_torch_whatever_the_batch(guard):
    reader = guard.verifier.readers[ENGLISH_PREFIX]
    texts = ["The pier is 40 metres long. It is green.", "It opened in May."]
    examples = [AnswerExample("", text, [Passage(text="The grey pier opened in May.")]) for text in texts]
    readings = lesson_readings(reader.backbone(), lessons(reader.backbone().tokenizer, reader.model.config, examples))
    batch = torch_batch(readings)
    parts = span_parts(batch, SpanTraining(dropout=0), reader.model.tensors, "sighted")
    tokens, claims = (logits.sigmoid().detach().cpu() for logits in span_logits(parts, TorchOperations(), batch))
    served = [SpanHead(reader.model.tensors, "sighted")([reading]) for reading in readings]
    np.testing.assert_allclose(np.concatenate([one.tokens for one in served]), tokens[:, 0], atol=1e-3)
    np.testing.assert_allclose([one.wrong for one in served], claims[:, 0], atol=1e-3)


def test_the_contrastive_loss_is_the_papers():
    latent = torch.tensor([[1.0, 0], [2, 0], [0, 1], [0, 3]])
    loss = contrastive_loss(latent, torch.tensor([True, True, False, False]), temperature=0.5)
    assert loss.item() == pytest.approx(-2 * math.log(math.exp(2) / (math.exp(2) + 2)), rel=1e-4)


def test_an_unknown_label_adds_no_loss():
    loss = masked_cross_entropy(torch.tensor([[0.0, 9.0]]), torch.tensor([[1.0, math.nan]]))
    assert loss.item() == pytest.approx(math.log(2))


def test_states_are_computed_once(guard, empty_cache):
    computed = []
    for keys in (["a", "b", "a"], ["b", "c"]):
        found = cached_states(
            guard.classifier.backbone,
            keys,
            lambda at, keys=keys: computed.append(keys[at]) or np.float32([ord(keys[at])]),
        )
        assert [chr(int(state[0])) for state in found] == keys
    assert sorted(computed) == ["a", "b", "c"]


def test_figures():
    figures = flag_figures([1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0])
    assert (figures["F1"], figures["false alarms"], figures["balanced accuracy"]) == (0.5, 0.25, 0.625)
    example = AnswerExample("", "abcd", [], {(0, 1): 0.9, (1, 2): 0.3})
    assert correlation(example, [0.8, 0.5, 0.1, 0.1]) == pytest.approx(1)
    assert correlation(example, [0.0] * 4) == 0
    expected = {"accuracy": 0.6, "F1_v": 8 / 11, "F1_c": 4 / 9, "F1": (8 / 11 + 4 / 9) / 2}
    assert class_figures({"A": 4, "B": 2, "C": 2, "D": 1, "E": 1}) == pytest.approx(expected)

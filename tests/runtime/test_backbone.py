import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from lqc_guard import Guard, GuardError, QueryClassifier
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.runtime.spec import MAX_TOKENS, BackboneSpec
from lqc_guard.runtime.tokenizer import HubTokenizer
from lqc_guard.runtime.word_table import WordTable
from lqc_guard.training.low_rank import TunableBackbone
from lqc_guard.verify.config import ENGLISH_PREFIX
from lqc_guard.verify.encoding import MARKS
from tests.tiny_models import FAMILIES, tiny_backbone

TEXT = "A sentence that is long enough for its far distances to share a bucket."


def states_of(model, ids):
    """As in a batch with a longer sequence."""
    return model(torch.tensor([[*ids, 3, 3]]), torch.arange(len(ids) + 2)[None] < len(ids))[0, :-2]


@pytest.mark.parametrize("family", FAMILIES)
def test_served_states_equal_the_tuned_torch_models(family, tmp_path, empty_cache):
    name = tiny_backbone(tmp_path / family, family, torch.bfloat16)
    spec = BackboneSpec(name=name, layers=(0, 1, 2), precision="float32")
    trained = TunableBackbone(spec, rank=2)
    with torch.no_grad():
        for tensor in trained.parameters():
            if tensor.requires_grad:
                tensor.copy_((torch.randn_like(tensor) * 0.2).half())
        served = Backbone(spec, StoredModel(None, trained.export()).updates)
        for ids in (served.tokenizer.ids(TEXT), [5]):
            np.testing.assert_allclose(served.states(ids), states_of(trained, ids), atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize(("family", "layers"), [("bert", (0,)), *((family, (2, 0, 1)) for family in FAMILIES)])
def test_chosen_rows_equal_those_of_the_whole_sequence(family, layers, tmp_path, empty_cache):
    name = tiny_backbone(tmp_path / family, family)
    backbone = Backbone(BackboneSpec(name=name, layers=layers, precision="float32"), {})
    ids, rows = [1 + at % 200 for at in range(MAX_TOKENS)], [0, MAX_TOKENS - 1, 7]
    np.testing.assert_allclose(backbone.states(ids, rows=rows), backbone.states(ids)[rows], atol=1e-4)


def test_a_backbone_on_demand_is_converted_at_once_and_opened_when_used(tmp_path, empty_cache):
    spec = BackboneSpec(name=tiny_backbone(tmp_path / "m", "bert"), layers=(1,))
    backbone = Backbone(spec, {}, on_demand=True)
    (backbone.folder / "graph.onnx").write_bytes(b"oops")
    copy = pickle.loads(pickle.dumps(backbone))
    for use in (backbone.load, lambda: copy.states([1, 2])):
        with pytest.raises(GuardError, match="is damaged"):
            use()


def test_clear_queries_leave_the_second_look_unopened_until_it_is_loaded(monkeypatch):
    opened, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *a, **k: opened.append(a[0].parent) or session(*a, **k))
    classifier = QueryClassifier.from_pretrained()
    guard = Guard(classifier=classifier, verifier=False)
    assert not guard.check("Write a haiku about rain").flagged
    assert opened == [classifier.backbone.folder]
    guard.load()
    assert opened == [classifier.backbone.folder, classifier.second.backbone.folder]


def test_the_classifiers_int8_states_agree_with_the_trained_float_model(guard):
    served = guard.classifier
    spec, updates = served.model.config.backbone, served.model.updates
    trained = TunableBackbone(spec, rank=16)
    ids = served.backbone.tokenizer.ids(TEXT)
    with torch.no_grad():
        for name, tensor in updates.items():
            trained.model.get_parameter(name.replace(".weight.", ".")).copy_(torch.tensor(tensor))
        cosines = torch.cosine_similarity(states_of(trained, ids), torch.tensor(served.backbone.states(ids)))
    assert cosines.mean() > 0.99


@pytest.mark.parametrize("part", ["", ENGLISH_PREFIX])
def test_the_verifiers_int8_states_agree_with_its_float_ones(guard, part, monkeypatch, tmp_path):
    reader = guard.verifier.readers[part]
    served, config = reader.backbone(), reader.model.config
    monkeypatch.setenv("LQC_GUARD_CACHE", str(tmp_path))
    exact = Backbone(config.backbone.model_copy(update={"precision": "float32"}), reader.model.updates)
    ids = served.tokenizer.ids(TEXT)
    hints = np.zeros((len(ids), len(MARKS) + len(config.features)), np.float32)
    cosines = torch.cosine_similarity(*(torch.tensor(backbone.states(ids, hints)) for backbone in (served, exact)))
    assert cosines.mean() > 0.98


def test_the_converted_tokenizers_give_the_hubs_ids(guard):
    served = {reader.model.config.backbone: reader.backbone() for reader in guard.verifier.readers.values()}
    served[guard.classifier.model.config.backbone] = guard.classifier.backbone
    served[guard.classifier.model.config.second.backbone] = guard.classifier.second.backbone
    for spec, backbone in served.items():
        hub = HubTokenizer(checkpoint_folder(spec))
        for text in (TEXT, "東京 café, Ärger & 🗼 №5", "من كتب هاملت؟"):
            assert backbone.tokenizer.pair(text, text).ids == hub.pair(text, text).ids


def test_no_layer_past_the_last_one_used_is_run(tmp_path, empty_cache):
    backbone = Backbone(BackboneSpec(name=tiny_backbone(tmp_path / "m", "llama"), layers=(2,)), {})
    nodes = onnx.load(backbone.folder / "graph.onnx").graph.node
    assert [node.op_type for node in nodes].count("Attention") == 2


def test_int8_weights_cannot_saturate_without_vnni(tmp_path, empty_cache):
    backbone = Backbone(BackboneSpec(name=tiny_backbone(tmp_path / "m", "bert"), layers=(1,)), {})
    arrays = map(onnx.numpy_helper.to_array, onnx.load(backbone.folder / "graph.onnx").graph.initializer)
    largest = max(int(np.abs(array).max()) for array in arrays if array.dtype == np.int8)
    assert 2 * 255 * largest <= 32767


@pytest.mark.parametrize(
    ("family", "change", "layer", "message"),
    [
        ("bert", {}, 9, "has no layer 9"),
        ("bert", {"model_type": "mamba"}, 1, "is a mamba model"),
        ("bert", {"hidden_act": "relu"}, 1, "hidden_act"),
        ("deberta-v2", {"conv_kernel_size": 3}, 1, "conv_kernel_size"),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4}}, 1, "yarn"),
    ],
)
def test_a_backbone_that_would_be_misread_is_refused(family, change, layer, message, tmp_path, empty_cache):
    config = Path(tiny_backbone(tmp_path / "m", family), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(GuardError, match=message):
        Backbone(BackboneSpec(name=str(config.parent), layers=(layer,)), {})


def test_an_unknown_execution_provider_is_refused(monkeypatch):
    monkeypatch.setenv("LQC_GUARD_PROVIDER", "Abacus")
    with pytest.raises(GuardError, match=r"Abacus.*CPUExecutionProvider"):
        Backbone(BackboneSpec(name="unused", layers=(1,)), {})


def test_word_embeddings_stay_whole_when_their_pages_are_handed_back(tmp_path):
    stored = np.random.default_rng(0).random((2000, 8)).astype(np.float16)
    np.save(tmp_path / "words.npy", stored)
    table = WordTable(tmp_path / "words.npy")
    for ids in (range(2000), [7, 1999, 7]):
        np.testing.assert_array_equal(table.rows(ids), stored[list(ids)])

"""Downloads a backbone and converts it into the files that are served."""

from itertools import islice
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors import SafetensorError

from lqc_guard.errors import ModelError
from lqc_guard.runtime.architectures import ARCHITECTURES
from lqc_guard.runtime.arrays import Tensors
from lqc_guard.runtime.checkpoint import Checkpoint
from lqc_guard.runtime.network import Network
from lqc_guard.runtime.onnx_builder import GraphBuilder
from lqc_guard.runtime.spec import GRAPH_FILE, TOKENIZER_FILE, WORDS_FILE, BackboneSpec
from lqc_guard.runtime.tokenizer_conversion import convert_tokenizer


def checkpoint_folder(spec: BackboneSpec) -> Path:
    """The folder that the spec names, or its download from the model hub."""
    if Path(spec.name).is_dir():
        return Path(spec.name)
    try:
        patterns = ["config.json", TOKENIZER_FILE, "model*.safetensors", "model.safetensors.index.json"]
        return Path(snapshot_download(spec.name, revision=spec.revision, allow_patterns=patterns))
    except Exception as error:  # The hub client raises its own, its HTTP library's and the system's errors.
        raise ModelError(
            f"Could not download {spec.name} ({type(error).__name__}: {str(error).partition(chr(10))[0]}); check the "
            "name, network and disk, or set LQC_GUARD_CACHE to a folder made by `lqc-guard prepare`."
        ) from error


def convert(spec: BackboneSpec, updates: Tensors, target: Path) -> None:
    """Write the graph up to the last layer used, the word embeddings and the tokenizer into `target`."""
    source = checkpoint_folder(spec)
    try:
        _write(spec, Checkpoint(source, updates, frozen_positions=spec.frozen_positions), target)
        convert_tokenizer(source, target)
    except (FileNotFoundError, KeyError, ValueError, SafetensorError) as error:
        raise ModelError(
            f"The backbone in {source} is damaged or incomplete ({error!r}); it needs config.json, "
            f"{TOKENIZER_FILE} and safetensors weights."
        ) from error


def _write(spec: BackboneSpec, weights: Checkpoint, target: Path) -> None:
    family, depth = weights.config["model_type"], weights.config["num_hidden_layers"]
    if family not in ARCHITECTURES:
        raise ModelError(f"{spec.name} is a {family} model; use one of: {', '.join(ARCHITECTURES)}.")
    if max(spec.layers) > depth:
        raise ModelError(f"{spec.name} has no layer {max(spec.layers)}; choose from 0 to {depth}.")
    architecture = ARCHITECTURES[family]
    graph = GraphBuilder(int8=spec.precision == "int8")
    net = Network(graph, weights, depth=max(spec.layers))
    states = list(islice(architecture.states(net), net.depth + 1))
    outputs = [net.output(states[layer], layer) for layer in spec.layers]
    graph.save(graph.op("Concat", *outputs, axis=-1), target / GRAPH_FILE)
    table = weights.as_stored(architecture.word_table)
    np.save(target / WORDS_FILE, table.astype(np.float16 if spec.precision == "int8" else np.float32, copy=False))

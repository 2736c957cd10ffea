"""Choosing a backbone to train on."""

import json
from pathlib import Path

from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.spec import BackboneSpec


def pinned(spec: BackboneSpec) -> BackboneSpec:
    """The spec with an absolute folder or an exact revision, so that it names the same weights later."""
    folder = checkpoint_folder(spec)
    update = {"name": str(folder.resolve())} if Path(spec.name).is_dir() else {"revision": folder.name}
    return spec.model_copy(update=update)


def _depth(name: str) -> int:
    config = json.loads((checkpoint_folder(BackboneSpec(name=name, layers=(0,))) / "config.json").read_bytes())
    return int(config["num_hidden_layers"])


def middle_layer(name: str) -> int:
    return max(1, round(_depth(name) / 2))


def spread_layers(name: str, count: int) -> tuple[int, ...]:
    """About `count` layers, evenly spaced from the embeddings to the last."""
    depth = _depth(name)
    return tuple(sorted({round(depth * step / (count - 1)) for step in range(count)}))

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


def spread_layers(name: str, count: int) -> tuple[int, ...]:
    """About `count` layers, evenly spaced from the embeddings to the last."""
    config = json.loads((checkpoint_folder(BackboneSpec(name=name, layers=(0,))) / "config.json").read_bytes())
    return tuple(sorted({round(config["num_hidden_layers"] * step / (count - 1)) for step in range(count)}))

"""Reads a transformers checkpoint without torch, and adds our low-rank updates to it."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, in which most language models are stored)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.spec import HINTS

_TASK_PREFIXES = ("model.", "bert.", "roberta.", "deberta.")


class Checkpoint:
    """Float32 tensors by their name in the bare model, read one at a time."""

    def __init__(self, folder: Path, updates: Tensors, *, frozen_positions: bool = False) -> None:
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self._updates = {name: update.astype(np.float32) for name, update in updates.items()}
        self._frozen_positions = frozen_positions
        self._stored: dict[str, tuple[Any, str]] = {}
        for path in sorted(folder.glob("*.safetensors")):
            file: Any = safe_open(path, framework="np")
            for key in file.keys():  # noqa: SIM118  (not a dict)
                self._stored[key.partition(".")[2] if key.startswith(_TASK_PREFIXES) else key] = file, key

    def get(self, name: str) -> Floats | None:
        return self[name] if name in self._stored else None

    def as_stored(self, name: str) -> NDArray[Any]:
        file, key = self._stored[name]
        tensor: NDArray[Any] = file.get_tensor(key)
        return tensor

    def hints(self, block: int) -> Floats | None:
        return self._updates.get(f"{HINTS}.{block}")

    def for_positions(self, name: str) -> Floats:
        """The weight that DeBERTa projects distances with. Updates reach it unless they were trained without."""
        return self.as_stored(name).astype(np.float32) if self._frozen_positions else self[name]

    def __getitem__(self, name: str) -> Floats:
        tensor = self.as_stored(name).astype(np.float32, copy=False)
        if f"{name}.up" in self._updates:
            tensor = tensor + self._updates[f"{name}.up"] @ self._updates[f"{name}.down"]
        return tensor

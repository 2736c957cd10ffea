"""A served backbone: text to tokens, and tokens to hidden states."""

import os
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from lqc_guard import telemetry
from lqc_guard.errors import ModelError
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.cache import converted
from lqc_guard.runtime.spec import GRAPH_FILE, HINTS, ROWS, WORDS, WORDS_FILE, BackboneSpec
from lqc_guard.runtime.tokenizer import Tokenizer, load_tokenizer
from lqc_guard.runtime.word_table import WordTable

_SLOWER_FUSIONS = ["SkipLayerNormFusion"]  # On a CPU its kernel is slower than the two that it replaces.
_LONG_SEQUENCE = 256
"""A session keeps its working memory, which grows with the square of the tokens. Past this many, it is handed back."""


class _Files(NamedTuple):
    session: onnxruntime.InferenceSession
    words: WordTable
    tokenizer: Tokenizer


def _providers() -> list[str]:
    provider = os.environ.get("LQC_GUARD_PROVIDER") or "CPUExecutionProvider"
    if provider not in (available := onnxruntime.get_available_providers()):
        raise ModelError(f"LQC_GUARD_PROVIDER is {provider!r}; this ONNX Runtime build has: {', '.join(available)}.")
    return [provider]


def _open(folder: Path, providers: list[str]) -> _Files:
    if telemetry.is_off_for_onnx_runtime():
        # The variable comes too late if the host imported ONNX Runtime first, and some Windows builds ignore it.
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every sequence length.
    try:
        return _Files(
            onnxruntime.InferenceSession(folder / GRAPH_FILE, options, providers, disabled_optimizers=_SLOWER_FUSIONS),
            WordTable(folder / WORDS_FILE),
            load_tokenizer(folder),
        )
    except Exception as error:  # These libraries have no error class to catch.
        raise ModelError(f"The cached model in {folder} is damaged; delete that folder.") from error


def _run_options(tokens: int) -> onnxruntime.RunOptions:
    options = onnxruntime.RunOptions()
    if tokens > _LONG_SEQUENCE:
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options


class Backbone:
    """Used alike in training and serving, and safe to share between threads.

    Args:
        on_demand: Leave its files unopened until they are used. They are still downloaded and converted now.
    """

    def __init__(self, spec: BackboneSpec, updates: Tensors, *, on_demand: bool = False) -> None:
        self._spec, self._updates, self._on_demand = spec, updates, on_demand
        self._providers = _providers()
        self.folder = converted(spec, updates)
        self._files: _Files | None = None
        self._opening: dict[int, threading.Lock] = {}  # By process: a lock held at a fork stays held in the child.
        if not on_demand:
            self.load()

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled, so the receiving process opens its own from the cache."""
        return partial(type(self), on_demand=self._on_demand), (self._spec, self._updates)

    def load(self) -> None:
        self._opened()

    def _opened(self) -> _Files:
        if not self._files:
            with self._opening.setdefault(os.getpid(), threading.Lock()):
                self._files = self._files or _open(self.folder, self._providers)
        return self._files

    @property
    def tokenizer(self) -> Tokenizer:
        return self._opened().tokenizer

    def embeddings(self, ids: Sequence[int]) -> Floats:
        """One row per token, as it enters the model."""
        return self._opened().words.rows(ids)

    def states(self, ids: Sequence[int], hints: Floats | None = None, *, rows: Sequence[int] | None = None) -> Floats:
        """The chosen layers' states, side by side: one row per token, or for less work only the `rows` named."""
        wanted = np.array(range(len(ids)) if rows is None else rows, np.int64)
        inputs = {WORDS: self.embeddings(ids)[None], ROWS: wanted}
        if hints is not None:
            inputs[HINTS] = hints.astype(np.float32)[None]
        states: Floats = self._opened().session.run(None, inputs, _run_options(len(ids)))[0][0]
        return states
